//! Spilling: chooses the variables that live in memory, and rewrites the code so that the pressure keeps the limit.
//!
//! A spilled variable is stored after each write. It is loaded just before a read, unless the register that last
//! held it can be kept until then. One that holds a constant is recomputed instead, and never stored.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use heddle_components::prelude::*;

use super::code::{Code, Operand, Role, Statement, Variable};
use super::liveness::{Live, Liveness, Point};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Home {
    /// It must stay in a register.
    Pinned,
    Register,
    Memory,
    /// In memory, and loaded for every read.
    MemoryOnly,
}

#[derive(Clone, Copy)]
struct Entry {
    home: Home,
    cost: f32,
    /// How many statements it is live across, which stands for its degree before there is a graph.
    length: f32,
    /// Its only definition, where that is `Role::Constant`.
    recipe: Option<u32>,
    slot: u32,
}

pub struct Plan(Table<Variable, Entry>);

/// How much dearer a load from local memory is than recomputing a constant.
const MEMORY_LATENCY: f32 = 8.0;
/// For how many statements a register is kept for another read, and how many units that must leave free, so that
/// pairs of units still find a place.
const KEEP_STATEMENTS: usize = 128;
const KEEP_SLACK: u32 = 2;

impl Plan {
    pub fn new(code: &Code, liveness: &Liveness, loop_weight: f32) -> Self {
        // How often each variable is read and written, and how deep in loops.
        let mut counts = vec![([0u32; 2], 0); code.variable_count()];
        let mut entries = Table::default();
        entries.reset(
            code.variable_count(),
            Entry { home: Home::Register, cost: 0.0, length: 0.0, recipe: None, slot: 0 },
        );
        liveness.unfollowed.iter().for_each(|&variable| entries[variable].home = Home::Memory);
        for (statements, &depth) in code.blocks.iter().zip(&code.depths) {
            for statement in &code.statements[statements.clone()] {
                for &Operand { variable, writes, .. } in code.operands_of(statement) {
                    let (uses, deepest) = &mut counts[variable.index()];
                    uses[usize::from(writes)] += 1;
                    *deepest = depth.max(*deepest);
                    let entry: &mut Entry = &mut entries[variable];
                    if writes {
                        entry.recipe = (statement.role == Role::Constant && uses[1] == 1).then_some(statement.origin);
                    }
                    if statement.role == Role::Asynchronous && entry.home == Home::Register && entry.recipe.is_none() {
                        entry.home = Home::Pinned;
                    }
                }
            }
        }
        for ((entry, ([reads, writes], depth)), (first, last)) in
            entries.0.iter_mut().zip(counts).zip(&liveness.extents.0)
        {
            let latency = if entry.recipe.is_some() { 1.0 } else { MEMORY_LATENCY };
            entry.cost = writes.max(1) as f32 * reads.max(1) as f32 * latency * loop_weight.powi(depth.min(8) as i32);
            entry.length = (last - first + 1) as f32;
        }
        Self(entries)
    }

    fn is_spilled(&self, variable: Variable) -> bool {
        matches!(self.0[variable].home, Home::Memory | Home::MemoryOnly)
    }

    /// What spilling a variable of rewritten code would cost.
    pub fn cost(&self, code: &Code, variable: Variable) -> f32 {
        let entry = &self.0[code.owners[variable]];
        if entry.home == Home::Register { entry.cost } else { f32::MAX }
    }

    /// Spills variables of rewritten code that found no colour. Returns whether that changes anything.
    pub fn give_up_on(&mut self, code: &Code, failed: &[Variable]) -> bool {
        let mut changed = false;
        for &variable in failed {
            let home = &mut self.0[code.owners[variable]].home;
            let next = match *home {
                Home::Register => Home::Memory,
                Home::Memory => Home::MemoryOnly,
                other => other,
            };
            changed |= std::mem::replace(home, next) != next;
        }
        changed
    }

    /// The code with its spills, and its peak pressure. That is above `limit` only where nothing more can be spilled.
    pub fn apply(&mut self, code: &Code, liveness: &Liveness, limit: u32) -> (Code, u32) {
        let mut pressure = vec![0; code.statements.len() * 2];
        // The first walk chooses. The second finds nothing more to spill, and so counts what is left.
        for _ in 0..2 {
            self.relieve(code, liveness, limit, &mut pressure);
        }
        let spill_bytes = self.assign_slots(code, liveness);
        let rewritten = self.rewrite(code, limit, &mut pressure, spill_bytes);
        (rewritten, pressure.into_iter().max().unwrap_or(0))
    }

    /// Spills the cheapest variables wherever too many are live. Statement `n` reads at point `2n` of `pressure`, and
    /// writes at the next.
    fn relieve(&mut self, code: &Code, liveness: &Liveness, limit: u32, pressure: &mut [u32]) {
        let (mut live, mut needed_at, mut victims) =
            (Live::new(code), vec![usize::MAX; code.variable_count()], Vec::new());
        liveness.for_each_block(code, |statements, live_out| {
            live.start(live_out.iter().copied().filter(|&variable| !self.is_spilled(variable)));
            for at in statements.rev() {
                let statement = &code.statements[at];
                live.step(statement, |live, point| {
                    let index = 2 * at + usize::from(point == Point::Writing);
                    if live.units > limit {
                        let operands = code.operands_of(statement).iter();
                        let needed =
                            operands.filter(|it| it.writes == (point == Point::Writing) || statement.writes_early());
                        needed.for_each(|operand| needed_at[operand.variable.index()] = index);
                        let can_go =
                            |&&it: &&Variable| needed_at[it.index()] != index && self.0[it].home == Home::Register;
                        // The bits of positive floats sort as the floats do.
                        let rank = |&it: &Variable| Reverse(((self.0[it].cost / self.0[it].length).to_bits(), it));
                        victims.extend(live.members.iter().filter(can_go).map(rank));
                        let mut heap = BinaryHeap::from(std::mem::take(&mut victims));
                        while let Some(Reverse((_, victim))) = heap.pop().filter(|_| live.units > limit) {
                            self.0[victim].home = Home::Memory;
                            live.remove(victim);
                        }
                        victims = heap.into_vec();
                        victims.clear();
                    }
                    pressure[index] = live.units;
                });
                code.named(statement, false)
                    .filter(|&it| self.is_spilled(it))
                    .for_each(|variable| live.remove(variable));
            }
        });
    }

    /// Gives each stored variable an offset, shared with others of its size whose extents it does not meet.
    fn assign_slots(&mut self, code: &Code, liveness: &Liveness) -> u32 {
        let variables = (0..code.variable_count()).map(Variable::new);
        let mut stored: Vec<_> = variables.filter(|&it| self.is_spilled(it) && self.0[it].recipe.is_none()).collect();
        stored.sort_by_key(|&variable| (Reverse(code.width(variable)), liveness.extents[variable]));
        let mut size = 0;
        for group in stored.chunk_by(|&one, &other| code.width(one) == code.width(other)) {
            let mut taken = BinaryHeap::new();
            for &variable in group {
                let (first, last) = liveness.extents[variable];
                let slot = match taken.peek() {
                    Some(&Reverse((until, slot))) if until < first => {
                        taken.pop();
                        slot
                    }
                    _ => {
                        size += code.width(variable) * 4;
                        size - code.width(variable) * 4
                    }
                };
                taken.push(Reverse((last, slot)));
                self.0[variable].slot = slot;
            }
        }
        size
    }

    fn rewrite(&self, code: &Code, limit: u32, pressure: &mut [u32], spill_bytes: u32) -> Code {
        let mut out = Code { statements: Vec::new(), operands: Vec::new(), spill_bytes, ..code.clone() };
        // For each spilled variable, the last that carried it, and the first point at which that is not yet counted.
        let mut carriers: Vec<Option<(Variable, usize)>> = vec![None; code.variable_count()];
        for (block, statements) in code.blocks.iter().enumerate() {
            let start = out.statements.len();
            for at in statements.clone() {
                let statement = &code.statements[at];
                if statement.role == Role::Constant
                    && code.named(statement, true).any(|it| self.is_spilled(it) && self.0[it].recipe.is_some())
                {
                    push(&mut out, statement, Role::Dropped, []);
                    continue;
                }
                let counted_until = 2 * at + 1 + usize::from(statement.writes_early());
                for variable in code.named(statement, false).filter(|&it| self.is_spilled(it)) {
                    let (entry, width) = (&self.0[variable], code.width(variable));
                    let can_keep = |&(_, since): &(Variable, usize)| {
                        let is_near = since > 2 * statements.start && 2 * at <= since + 2 * KEEP_STATEMENTS;
                        let has_room = |units: &u32| units + width + KEEP_SLACK <= limit;
                        since > 2 * at
                            || (entry.home == Home::Memory && is_near && pressure[since..2 * at].iter().all(has_room))
                    };
                    let carrier = match carriers[variable.index()].filter(can_keep) {
                        Some((carrier, since)) => {
                            pressure[since.min(2 * at)..2 * at].iter_mut().for_each(|units| *units += width);
                            carrier
                        }
                        None => self.reload(code, &mut out, variable, statement),
                    };
                    carriers[variable.index()] = Some((carrier, counted_until));
                }
                // What it both reads and writes stays in one register, since one name can stand for both.
                let mut stores = smallvec::SmallVec::<[(Variable, u32); 4]>::new();
                for variable in code.named(statement, true).filter(|&it| self.is_spilled(it)) {
                    let carrier = match carriers[variable.index()].filter(|&(_, since)| since > 2 * at) {
                        Some((carrier, _)) => carrier,
                        None => out.add_variable(code.classes[variable], Some(variable)),
                    };
                    carriers[variable.index()] = Some((carrier, 2 * at + 2));
                    stores.push((carrier, self.0[variable].slot));
                }
                let carried = |operand: &Operand| match carriers[operand.variable.index()] {
                    Some((variable, _)) => Operand { variable, ..*operand },
                    None => *operand,
                };
                push(&mut out, statement, statement.role, code.operands_of(statement).iter().map(carried));
                stores.sort_unstable();
                stores.dedup();
                for (variable, slot) in stores {
                    push(
                        &mut out,
                        statement,
                        Role::Spill(slot),
                        [Operand { at: 0, length: 0, variable, writes: false }],
                    );
                }
            }
            out.blocks[block] = start..out.statements.len();
        }
        out
    }

    /// Brings a spilled variable into a new one, for `user`.
    fn reload(&self, code: &Code, out: &mut Code, spilled: Variable, user: &Statement) -> Variable {
        let variable = out.add_variable(code.classes[spilled], Some(spilled));
        match self.0[spilled].recipe.map(|at| &code.statements[at as usize]) {
            Some(recipe) => push(out, recipe, Role::Recompute, [Operand { variable, ..code.operands_of(recipe)[0] }]),
            None => push(
                out,
                user,
                Role::Reload(self.0[spilled].slot),
                [Operand { at: 0, length: 0, variable, writes: true }],
            ),
        }
        variable
    }
}

fn push(code: &mut Code, origin: &Statement, role: Role, operands: impl IntoIterator<Item = Operand>) {
    let first = code.operands.len() as u32;
    code.operands.extend(operands);
    code.statements.push(Statement { role, operands: first..code.operands.len() as u32, ..origin.clone() });
}
