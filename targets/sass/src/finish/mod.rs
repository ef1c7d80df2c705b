//! From allocated blocks to the final list of instructions, with labels among them and their control bits.

mod calls;
mod collectives;
mod scoreboard;
mod stalls;

use crate::code::*;
use crate::graph::Lists;
use crate::isa::abi::{self, driver};
use crate::isa::modifiers::{access, logic};
use crate::isa::{Op, Traits};
use crate::liveness::Liveness;

/// The bits by which the hardware knows when to issue an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Control {
    /// Cycles until the next instruction.
    pub stall: u8,
    /// The scoreboard barriers that it holds until it has written its results, and until it has read its operands.
    pub write_barrier: Option<u8>,
    pub read_barrier: Option<u8>,
    /// A set of barriers to wait for.
    pub waits: u8,
}

/// After allocation, the uniform registers follow the predicates in tables of all registers.
const FIRST_UNIFORM: usize = FIRST_PREDICATE as usize + 8;
const PLACES: usize = FIRST_UNIFORM + 64;

/// The places of an operand in such a table.
#[inline(always)]
fn places_of(operand: Operand) -> std::ops::Range<usize> {
    match operand.kind {
        Kind::Register | Kind::Predicate => operand.numbers(),
        Kind::Uniform => FIRST_UNIFORM + operand.value as usize..FIRST_UNIFORM + operand.numbers().end,
        _ => 0..0,
    }
}

/// The label that an instruction may go to within the function.
#[inline]
fn branch_target(inst: &Inst) -> Option<usize> {
    matches!(inst.op, Op::Bra | Op::BraDiv).then_some(inst.sources[0].value as usize)
}

/// Whether control may come back from code that this function knows nothing of.
#[inline]
fn leaves_function(inst: &Inst) -> bool {
    matches!(inst.op, Op::CallRel | Op::CallIndirect | Op::CallAbs | Op::Ret)
}

#[derive(Default)]
pub struct Finisher {
    /// One for each of `Code::insts`.
    pub controls: Vec<Control>,
    pub labels: u32,
    /// The most bytes that a call puts on the stack.
    pub call_bytes: u32,
    /// The rare paths, which follow the rest.
    cold: Vec<Inst>,
    heads: Lists,
    joins: Lists,
    saved: calls::SavedSets,
    scoreboard: scoreboard::Scoreboard,
    stalls: stalls::Stalls,
}

/// Writes the list.
struct Writer<'w> {
    code: &'w mut Code,
    cold: &'w mut Vec<Inst>,
    labels: u32,
    call_bytes: u32,
    location: u32,
    /// Where a function with a frame pointer keeps its caller's stack pointer.
    old_stack_slot: u32,
}

impl Finisher {
    /// Afterwards `code.insts` is that list, and the blocks mean nothing.
    pub fn run(&mut self, code: &mut Code, liveness: &mut Liveness) {
        self.saved.compute(code, liveness);
        self.heads.fill(code.blocks.len(), code.regions.iter().zip(0..).map(|(region, index)| (region.head, index)));
        self.joins.fill(code.blocks.len(), code.regions.iter().zip(0..).map(|(region, index)| (region.join, index)));
        let old = code.take_insts();
        let old_stack_slot = if code.frame.has_pointer() { code.frame.reserve(4, 4) } else { 0 };
        code.frame.bytes = code.frame.bytes.next_multiple_of(abi::STACK_ALIGNMENT);
        let labels = (code.blocks.len() + 2 * code.regions.len()) as u32;
        let location = old.iter().map(|inst| inst.location).find(|&location| location != 0).unwrap_or(0);
        let mut writer = Writer { code, cold: &mut self.cold, labels, call_bytes: 0, location, old_stack_slot };
        writer.prologue(&old);
        for block in 0..writer.code.blocks.len() {
            writer.joins(block, self.joins.of(block));
            writer.body(&old, block, &mut self.saved);
            for &region in self.heads.of(block) {
                let start = Inst::plain(Op::Bssy, &[label(writer.join_label(region) + 1)]);
                writer.push(start.with_extra(writer.code.regions[region as usize].barrier));
            }
            let following = (block + 1 < writer.code.blocks.len()).then(|| {
                self.joins.of(block + 1).first().map_or(block as u32 + 1, |&region| writer.join_label(region))
            });
            writer.ending(&old, block, following);
        }
        (self.labels, self.call_bytes) = (writer.labels, writer.call_bytes);
        code.insts.append(&mut self.cold);
        code.recycle(old);

        crate::balance::balance_pipes(&mut code.insts);
        self.scoreboard.run(code, self.labels, &mut self.controls);
        self.stalls.run(code, self.labels, &mut self.controls);
    }
}

fn label(number: u32) -> Operand {
    Operand::new(Kind::Label, number)
}

const STACK: Operand = Operand::register(abi::STACK_POINTER);

fn add_to_stack(bytes: i32) -> Inst {
    Inst::new(Op::Iadd3, 0, STACK, &[STACK, Operand::immediate(bytes as u32), Operand::ZERO])
}

impl Writer<'_> {
    #[inline]
    fn push(&mut self, inst: Inst) {
        self.code.insts.push(Inst { location: self.location, ..inst });
    }

    fn new_label(&mut self) -> Operand {
        self.labels += 1;
        label(self.labels - 1)
    }

    fn place(&mut self, label: Operand) {
        self.push(Inst::plain(Op::Label, &[label]));
    }

    /// Where a region's lanes wait for each other. The next label follows that.
    fn join_label(&self, region: u32) -> u32 {
        self.code.blocks.len() as u32 + 2 * region
    }

    /// Has `write` add its instructions to the rare paths.
    fn out_of_line(&mut self, write: impl FnOnce(&mut Self)) {
        std::mem::swap(&mut self.code.insts, self.cold);
        write(self);
        std::mem::swap(&mut self.code.insts, self.cold);
    }

    fn prologue(&mut self, body: &[Inst]) {
        if self.code.is_kernel {
            self.push(Inst::new(Op::Ldc, access::WORD, STACK, &[Operand::ZERO, Operand::immediate(driver::STACK_TOP)]));
            if self.code.features.calls || body.iter().any(|inst| inst.op.is(Traits::GLOBAL)) {
                let descriptor = Operand::new(Kind::Uniform, abi::DESCRIPTOR_REGISTER).wide(2);
                self.push(Inst::new(
                    Op::Uldc,
                    access::PAIR,
                    descriptor,
                    &[Operand::ABSENT, Operand::immediate(driver::DESCRIPTOR)],
                ));
            }
        }
        let frame = self.code.frame;
        let old_stack = Operand::register(abi::CALL_TARGET);
        if frame.has_pointer() {
            self.push(Inst::copy(old_stack, STACK));
        }
        if frame.bytes != 0 {
            self.push(add_to_stack(-(frame.bytes as i32)));
        }
        if frame.has_pointer() {
            let mask = Operand::immediate(frame.alignment.max(abi::STACK_ALIGNMENT).wrapping_neg());
            self.push(Inst::new(Op::Lop3, logic::A & logic::B, STACK, &[STACK, mask, Operand::ZERO]));
            self.push(Inst::copy(Operand::register(abi::FRAME_POINTER), STACK));
            self.push(Inst::new(
                Op::Stl,
                access::WORD,
                Operand::ABSENT,
                &[STACK, Operand::immediate(self.old_stack_slot), old_stack],
            ));
        }
    }

    fn epilogue(&mut self) {
        let frame = self.code.frame;
        if frame.has_pointer() {
            let slot = [Operand::register(abi::FRAME_POINTER), Operand::immediate(self.old_stack_slot)];
            self.push(Inst::new(Op::Ldl, access::WORD, STACK, &slot));
        } else if frame.bytes != 0 {
            self.push(add_to_stack(frame.bytes as i32));
        }
    }

    /// Writes the barriers of the regions that end at a block, and then its label.
    fn joins(&mut self, block: usize, regions: &[u32]) {
        for (index, &region) in regions.iter().enumerate() {
            self.place(label(self.join_label(region)));
            self.push(Inst::plain(Op::Bsync, &[]).with_extra(self.code.regions[region as usize].barrier));
            self.place(label(self.join_label(region) + 1));
            if index + 1 != regions.len() {
                self.push(Inst::plain(Op::Bra, &[label(block as u32)]));
            }
        }
        self.place(label(block as u32));
    }

    fn body(&mut self, old: &[Inst], block: usize, saved: &mut calls::SavedSets) {
        let block = self.code.blocks[block];
        let mut rest = &old[block.start as usize..block.last()];
        let mut have_met = block.is_converged;
        // ptxas puts three loads that no lane runs between an access to shared memory and a copy into it.
        let mut may_have_accessed_shared = true;
        while let [inst, following @ ..] = rest {
            if inst.location != 0 {
                self.location = inst.location;
            }
            if inst.op.is(Traits::COLLECTIVE) {
                may_have_accessed_shared |= inst.op.is(Traits::SHARED | Traits::ORDERED);
                rest = &rest[self.collective(rest, &mut have_met)..];
                continue;
            }
            rest = following;
            match inst.op {
                Op::Call | Op::CallRoutine => {
                    self.call(inst, saved.next());
                    have_met &= inst.op == Op::CallRoutine;
                    may_have_accessed_shared = true;
                }
                Op::Receive => self.receive(inst),
                Op::Ldgsts => {
                    let idle_load =
                        Inst::new(Op::Lds, access::WORD, Operand::ABSENT, &[Operand::ZERO; 2]).guarded(Operand::FALSE);
                    (0..if std::mem::take(&mut may_have_accessed_shared) { 3 } else { 0 })
                        .for_each(|_| self.push(idle_load));
                    self.push(*inst);
                }
                _ => {
                    may_have_accessed_shared |= inst.op.is(Traits::SHARED);
                    self.plain(inst);
                }
            }
        }
    }

    /// Writes an instruction that needs no label.
    #[inline]
    fn plain(&mut self, inst: &Inst) {
        match inst.op {
            Op::Removed | Op::Undefined => {}
            Op::GetStackPointer => self.push(Inst::copy(inst.results[0], STACK)),
            Op::SetStackPointer => self.push(Inst::copy(STACK, inst.sources[0])),
            _ if inst.is_copy() && inst.results[0] == inst.sources[0] => {}
            _ => self.push(*inst),
        }
    }

    /// `following` is the label that comes next.
    fn ending(&mut self, old: &[Inst], index: usize, following: Option<u32>) {
        let block = self.code.blocks[index];
        let ending = old[block.last()];
        if ending.location != 0 {
            self.location = ending.location;
        }
        match ending.op {
            Op::Return => return self.leave(&ending),
            Op::Exit => return self.push(Inst::plain(Op::Exit, &[])),
            Op::Bpt => {
                self.push(ending);
                return self.push(Inst::plain(Op::Exit, &[]));
            }
            _ => {}
        }
        let jump = |side: usize| {
            let target = self.code.blocks[block.next[side] as usize];
            match block.joins[side] {
                NONE if old[target.start as usize].op == Op::Exit => Inst::plain(Op::Exit, &[]),
                NONE => Inst::plain(Op::Bra, &[label(block.next[side])]),
                region => Inst::plain(Op::Bra, &[label(self.join_label(region))]),
            }
        };
        let falls_through = |jump: &Inst| jump.op == Op::Bra && Some(jump.sources[0].value) == following;
        let mut last = jump(0);
        if block.next[1] != NONE {
            let mut first = jump(1).guarded(ending.guard().negated());
            // The guard goes on an exit or on a jump back, which leaves the common path the shortest.
            let goes_on = |jump: &Inst| jump.op == Op::Bra && jump.sources[0].value as usize > index;
            if falls_through(&first) || (!falls_through(&last) && goes_on(&first) && !goes_on(&last)) {
                (first, last) = (last.guarded(ending.guard()), jump(1));
            }
            self.push(first);
        }
        if !falls_through(&last) {
            self.push(last);
        }
    }
}
