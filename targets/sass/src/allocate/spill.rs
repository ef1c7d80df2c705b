//! Chooses groups to keep out of registers, and rewrites the instructions that name them.
//!
//! A register goes to the frame, and a predicate to a register. A constant is computed again instead.

use super::File;
use crate::code::*;
use crate::isa::modifiers::{self, access, compare};
use crate::isa::{Op, Traits};
use crate::liveness::Intervals;

/// A reloaded value serves the readers within so many instructions.
const REUSE_DISTANCE: usize = 6;
/// What an access to the frame costs, beside an instruction that makes a constant.
const ACCESS_COST: f32 = 8.0;
const LOOP_WEIGHT: f32 = 6.0;

#[derive(Clone, Copy, PartialEq)]
enum Home {
    /// It is not being spilled.
    Register,
    /// It has been chosen.
    Chosen,
    /// Its offset there.
    Frame(u32),
    /// The register that holds a predicate.
    Word(u32),
    /// The one instruction that writes it, which reads no register.
    Recomputed(u32),
}

#[derive(Default)]
pub struct Spiller {
    /// At each position.
    pressure: Vec<i32>,
    /// How many positions ahead of each have too much.
    crowded: Vec<u32>,
    homes: Vec<Home>,
    /// By the first register of a group.
    costs: Vec<f32>,
    /// The instruction that can compute each register again, or `NONE`, or `IRREPLACEABLE`.
    recipes: Vec<u32>,
    candidates: Vec<(f32, u32)>,
    /// The registers from this one on were made by spilling.
    first_temporary: Option<usize>,
    /// What each spilled register was last loaded into or written as, and where.
    recent: Vec<(Operand, usize)>,
}

const IRREPLACEABLE: u32 = NONE - 1;

impl Spiller {
    pub fn start(&mut self) {
        self.first_temporary = None;
    }

    /// Returns the highest pressure.
    pub fn measure(&mut self, code: &Code, intervals: &Intervals, file: File) -> u32 {
        reset(&mut self.pressure, 2 * code.insts.len() + 1, 0);
        for register in (0..code.registers.len()).filter(|&register| file.holds(code.registers[register])) {
            for segment in intervals.of(register) {
                self.pressure[segment.start as usize] += 1;
                self.pressure[segment.end as usize] -= 1;
            }
        }
        let mut live = 0;
        for pressure in &mut self.pressure {
            live += *pressure;
            *pressure = live;
        }
        self.peak()
    }

    pub fn peak(&self) -> u32 {
        self.pressure.iter().copied().max().unwrap_or(0) as u32
    }

    fn weigh(&mut self, code: &Code) {
        reset(&mut self.homes, code.registers.len(), Home::Register);
        reset(&mut self.costs, code.registers.len(), 0.0);
        reset(&mut self.recipes, code.registers.len(), NONE);
        for block in &code.blocks {
            let weight = LOOP_WEIGHT.powi(block.depth.min(8).into());
            for at in block.span() {
                let inst = &code.insts[at];
                for operand in inst.results.iter().chain(&inst.sources).filter(|operand| operand.is_allocated()) {
                    self.costs[code.group_of(operand.value as usize).start] += weight;
                }
                let is_constant =
                    inst.op.is(Traits::PURE) && !inst.op.is(Traits::PSEUDO) && !inst.results[1].is_present();
                let is_constant = is_constant && !inst.sources.iter().any(|source| source.is_allocated());
                inst.for_each_write(|register| {
                    self.recipes[register] =
                        if is_constant && self.recipes[register] == NONE { at as u32 } else { IRREPLACEABLE };
                });
            }
        }
    }

    fn can_be_recomputed(&self, code: &Code, first: usize) -> bool {
        code.group_of(first).all(|member| self.recipes[member] != IRREPLACEABLE)
    }

    /// Whether spilling a group would shorten its life.
    fn is_worth_spilling(&self, code: &Code, intervals: &Intervals, first: usize) -> bool {
        let least = if self.first_temporary.is_some_and(|temporary| first >= temporary) { 12 } else { 3 };
        let length = |member| intervals.of(member).map(|segment| segment.end - segment.start).sum::<u32>();
        code.group_of(first).any(|member| length(member) > least)
    }

    /// Chooses the cheapest groups that bring the measured pressure down to `most`. Returns whether it found any.
    pub fn choose(&mut self, code: &Code, intervals: &Intervals, file: File, most: u32) -> bool {
        self.weigh(code);
        self.crowded.clear();
        self.crowded.push(0);
        let mut count = 0;
        self.crowded.extend(self.pressure.iter().map(|&pressure| {
            count += u32::from(pressure > most as i32);
            count
        }));

        let segments_of = |first: usize| code.group_of(first).flat_map(|member| intervals.of(member));
        self.candidates.clear();
        for first in (0..code.registers.len())
            .filter(|&first| code.registers[first].place == 0 && file.holds(code.registers[first]))
        {
            let relief: u32 = segments_of(first)
                .map(|segment| self.crowded[segment.end as usize] - self.crowded[segment.start as usize])
                .sum();
            let is_constant = self.can_be_recomputed(code, first);
            if relief != 0 && self.is_worth_spilling(code, intervals, first) {
                let cost = self.costs[first] * if is_constant { 1.0 } else { ACCESS_COST };
                self.candidates.push((cost / relief as f32, first as u32));
            }
        }
        self.candidates.sort_unstable_by(|left, right| left.0.total_cmp(&right.0).then(left.1.cmp(&right.1)));

        let mut has_chosen = false;
        for &(_, first) in &self.candidates {
            if count == 0 {
                break;
            }
            // It is still needed at the instructions at either end.
            let spans = || {
                segments_of(first as usize).map(|segment| {
                    segment.start as usize + 1..(segment.end as usize - 1).max(segment.start as usize + 1)
                })
            };
            if spans()
                .any(|span| self.pressure[span].iter().fold(0, |peak, &pressure| pressure.max(peak)) > most as i32)
            {
                for span in spans() {
                    for pressure in &mut self.pressure[span] {
                        *pressure -= 1;
                        count -= u32::from(*pressure == most as i32);
                    }
                }
                self.homes[first as usize] = Home::Chosen;
                has_chosen = true;
            }
        }
        has_chosen
    }

    /// Chooses those of these groups that are worth it. Returns whether there are any.
    pub fn choose_these(&mut self, code: &Code, intervals: &Intervals, firsts: &[u32]) -> bool {
        self.weigh(code);
        let mut has_chosen = false;
        for first in firsts.iter().map(|&first| first as usize) {
            if self.first_temporary.is_none_or(|temporary| first < temporary)
                && self.is_worth_spilling(code, intervals, first)
            {
                self.homes[first] = Home::Chosen;
                has_chosen = true;
            }
        }
        has_chosen
    }

    pub fn rewrite(&mut self, code: &mut Code) {
        let count = code.registers.len();
        for first in 0..count {
            if self.homes[first] == Home::Chosen {
                self.give_home(code, first);
            }
        }
        self.first_temporary.get_or_insert(code.registers.len());
        reset(&mut self.recent, count, (Operand::ABSENT, 0));
        let old = code.take_insts();
        for block in 0..code.blocks.len() {
            let span = code.blocks[block].span();
            code.blocks[block].start = code.insts.len() as u32;
            for at in span.clone() {
                self.rewrite_inst(code, &old, at, span.start);
            }
            code.blocks[block].end = code.insts.len() as u32;
        }
        code.recycle(old);
    }

    fn give_home(&mut self, code: &mut Code, first: usize) {
        let members = code.group_of(first);
        if self.can_be_recomputed(code, first) {
            members.for_each(|member| self.homes[member] = Home::Recomputed(self.recipes[member]));
        } else if code.registers[first].is_predicate {
            self.homes[first] = Home::Word(code.new_registers(1).value);
        } else {
            let bytes = 4 * members.len().next_power_of_two() as u32;
            let offset = code.frame.reserve(bytes, bytes);
            members.zip((offset..).step_by(4)).for_each(|(member, offset)| self.homes[member] = Home::Frame(offset));
        }
    }

    fn home_of(&self, operand: Operand) -> Home {
        if operand.is_allocated() { self.homes[operand.value as usize] } else { Home::Register }
    }

    fn rewrite_inst(&mut self, code: &mut Code, old: &[Inst], at: usize, block_start: usize) {
        let mut inst = old[at];
        let (location, merges) = (inst.location, inst.merges());
        let homes = inst.results.map(|result| self.home_of(result));
        if matches!(homes[0], Home::Recomputed(_)) || (inst.op == Op::Undefined && homes[0] != Home::Register) {
            return;
        }
        let first_added = code.insts.len();
        for source in inst.sources.iter_mut().filter(|source| source.is_allocated()) {
            if self.home_of(*source) == Home::Register {
                continue;
            }
            let (recent, loaded_at) = self.recent[source.value as usize];
            let may_reuse = source.value < self.first_temporary.unwrap_or(0) as u32 && loaded_at + REUSE_DISTANCE >= at;
            let register = if recent.width == source.width && loaded_at >= block_start && (may_reuse || loaded_at == at)
            {
                recent
            } else {
                let register = self.reload(code, old, *source);
                self.recent[source.value as usize] = (register, at);
                register
            };
            source.value = register.value;
        }
        for (result, _) in inst.results.iter_mut().zip(homes).filter(|&(_, home)| home != Home::Register) {
            for member in code.group_of(result.value as usize) {
                self.recent[member] = (Operand::ABSENT, 0);
            }
            *result = if merges { self.reload(code, old, *result) } else { temporary_like(code, *result) };
        }
        code.insts.push(inst);
        for (result, home) in inst.results.into_iter().zip(homes) {
            match home {
                Home::Frame(offset) => {
                    code.spills += 1;
                    for (part, offset) in parts_of(result, offset) {
                        let operands = [code.frame.base(), Operand::immediate(offset), part];
                        code.insts.push(Inst::new(
                            Op::Stl,
                            access::of_words(part.width.into()),
                            Operand::ABSENT,
                            &operands,
                        ));
                    }
                }
                Home::Word(word) => {
                    code.insts.push(Inst::new(
                        Op::Sel,
                        0,
                        Operand::register(word),
                        &[Operand::ZERO, Operand::immediate(1), result.negated()],
                    ));
                }
                _ => {}
            }
        }
        for added in &mut code.insts[first_added..] {
            added.location = location;
        }
    }

    /// Adds what brings a spilled operand into new registers, and returns those.
    fn reload(&mut self, code: &mut Code, old: &[Inst], operand: Operand) -> Operand {
        let register = temporary_like(code, operand);
        match self.home_of(operand) {
            Home::Frame(offset) => {
                code.reloads += 1;
                for (part, offset) in parts_of(register, offset) {
                    let address = [code.frame.base(), Operand::immediate(offset)];
                    code.insts.push(Inst::new(Op::Ldl, access::of_words(part.width.into()), part, &address));
                }
            }
            Home::Word(word) => {
                let modifiers = compare::LESS | compare::GREATER | modifiers::SIGNED;
                code.insts.push(Inst::new(
                    Op::Isetp,
                    modifiers,
                    register,
                    &[Operand::register(word), Operand::ZERO, Operand::TRUE],
                ));
            }
            _ => return self.recompute(code, old, operand),
        }
        register
    }

    /// Makes a new group like the operand's, and computes the members that the operand has.
    fn recompute(&self, code: &mut Code, old: &[Inst], operand: Operand) -> Operand {
        let members = code.group_of(operand.value as usize);
        let is_alone = operand.width == 1
            && old.get(self.recipes[operand.value as usize] as usize).is_none_or(|recipe| recipe.results[0].width == 1);
        let (first, group) = if is_alone {
            (operand.value, temporary_like(code, operand))
        } else {
            (members.start as u32, code.new_registers(members.len()))
        };
        let mut last = NONE;
        for member in operand.numbers() {
            let recipe = self.recipes[member];
            let mut inst = old.get(recipe as usize).copied().unwrap_or(Inst::new(
                Op::Undefined,
                0,
                Operand::new(operand.kind, member as u32),
                &[],
            ));
            inst.results[0].value = inst.results[0].value - first + group.value;
            if recipe == NONE || std::mem::replace(&mut last, recipe) != recipe {
                code.insts.push(inst);
            }
        }
        Operand { value: operand.value - first + group.value, ..operand.unmarked() }
    }
}

fn temporary_like(code: &mut Code, operand: Operand) -> Operand {
    if operand.kind == Kind::Predicate { code.new_predicate() } else { code.new_registers(operand.width.into()) }
}

/// The accesses that move some registers, each with its offset. There is none for three words.
fn parts_of(registers: Operand, offset: u32) -> impl Iterator<Item = (Operand, u32)> {
    let is_split = registers.width == 3;
    let first = if is_split { registers.wide(2) } else { registers };
    [(first, offset), (registers.word(2), offset + 8)].into_iter().take(1 + usize::from(is_split))
}
