//! Makes the lanes of a collective meet, in a block where the warp may be split.
//!
//! | The instruction | Is written as |
//! | --- | --- |
//! | Must be the same one in all lanes, as `BAR` and `HMMA` | `WARPSYNC.ALL`, once in the block, and then itself |
//! | Has the whole warp for its mask | Itself, after a branch that is taken unless all lanes are here |
//! | Has another mask; or is the target of that branch | Itself, inside `WARPSYNC.COLLECTIVE` |
//! | Would count lanes that have another mask | Itself, after `WARPSYNC.EXCLUSIVE` |

use super::Writer;
use crate::code::*;
use crate::convergence::must_run_alone;
use crate::isa::modifiers::warp;
use crate::isa::{Op, Traits, abi};

/// One test serves a run of collectives with up to so many other instructions between each two.
const LONGEST_GAP: usize = 32;
const SCRATCH: Operand = Operand::new(Kind::Uniform, abi::UNIFORM_SCRATCH);
const WHOLE_WARP: Operand = Operand::immediate(u32::MAX);

impl Writer<'_> {
    /// Writes the collective that starts `insts`, perhaps with some that follow, and returns how many it took.
    pub(super) fn collective(&mut self, insts: &[Inst], have_met: &mut bool) -> usize {
        let inst = &insts[0];
        let mask = inst.sources[MASK];
        let is_whole = inst.flags.contains(InstFlags::WHOLE_WARP);
        let is_aligned = !mask.is_present() && inst.op != Op::Vote;
        if (is_aligned || (is_whole && inst.op == Op::Meet)) && !std::mem::replace(have_met, true) {
            self.push(Inst::plain(Op::WarpsyncAll, &[]));
        }
        if !mask.is_present() || (is_whole && *have_met) {
            self.bare(inst, false);
        } else if is_whole {
            return self.tested_run(insts);
        } else if inst.op == Op::Meet {
            self.push(Inst::plain(Op::Warpsync, &[mask]));
        } else if must_run_alone(inst) {
            let after = self.new_label();
            self.push(Inst::plain(Op::Bssy, &[after]).with_extra(abi::INNERMOST_BARRIER));
            self.push(Inst::new(Op::Warpsync, warp::EXCLUSIVE, Operand::ABSENT, &[mask]));
            self.bare(inst, false);
            self.push(Inst::plain(Op::Bsync, &[]).with_extra(abi::INNERMOST_BARRIER));
            self.place(after);
        } else {
            self.bare(inst, true);
            *have_met = false;
        }
        1
    }

    /// Writes the instruction itself. If it `gathers`, the lanes of its mask first come to it from wherever they are.
    fn bare(&mut self, inst: &Inst, gathers: bool) {
        let mut plain = *inst;
        plain.sources[MASK] = Operand::ABSENT;
        if inst.op == Op::Redux {
            plain.results[0] = SCRATCH;
        }
        if gathers {
            let after = self.new_label();
            self.push(Inst::plain(Op::WarpsyncCollective, &[after, inst.sources[MASK]]));
            self.push(plain);
            self.push(Inst::plain(Op::Endcollective, &[]));
            self.place(after);
        } else if inst.op != Op::Meet {
            self.push(plain);
        }
        if inst.op == Op::Redux {
            self.push(Inst::copy(inst.results[0], SCRATCH));
        }
    }

    /// Writes a run of instructions twice: for a warp that is all here, and out of line for one that is not.
    fn tested_run(&mut self, insts: &[Inst]) -> usize {
        let is_member = |inst: &Inst| inst.flags.contains(InstFlags::WHOLE_WARP) && inst.op != Op::Meet;
        let mut length = 1;
        for (at, inst) in insts.iter().enumerate().skip(1) {
            let is_plain =
                inst.op == Op::Undefined || !(inst.op.is(Traits::PSEUDO | Traits::COLLECTIVE) || inst.op == Op::Ldgsts);
            if is_member(inst) {
                length = at + 1;
            } else if !is_plain || at - length == LONGEST_GAP {
                break;
            }
        }
        let write = |writer: &mut Self, gathers: bool| {
            for inst in &insts[..length] {
                if !is_member(inst) {
                    writer.plain(inst);
                    continue;
                }
                if gathers {
                    writer.push(Inst::copy(inst.sources[MASK], WHOLE_WARP));
                }
                writer.bare(inst, gathers);
            }
        };
        let (start, after) = (self.new_label(), self.new_label());
        self.push(Inst::new(Op::Umov, 0, SCRATCH, &[WHOLE_WARP]));
        self.push(Inst::plain(Op::BraDiv, &[start, SCRATCH]));
        write(self, false);
        self.place(after);
        self.out_of_line(|writer| {
            writer.place(start);
            write(writer, true);
            writer.push(Inst::plain(Op::Bra, &[after]));
        });
        length
    }
}
