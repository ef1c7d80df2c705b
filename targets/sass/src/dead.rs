//! Removes the instructions and the results that nothing needs. Selection makes many, such as the upper half of an
//! address in shared memory.

use crate::code::*;
use crate::isa::modifiers::atomic;
use crate::isa::{Op, Traits};

/// A chain of variables around a loop takes a sweep for each link. After so many, all variables count as needed.
const MOST_SWEEPS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Unknown,
    /// The sweep has passed an instruction that writes it.
    Passed,
    Needed,
}

#[derive(Default)]
pub struct DeadCode {
    registers: Vec<Need>,
    /// Whether all that each instruction reads is known to be needed.
    is_settled: Vec<bool>,
}

impl DeadCode {
    pub fn run(&mut self, code: &mut Code) {
        reset(&mut self.registers, code.registers.len(), Need::Unknown);
        reset(&mut self.is_settled, code.insts.len(), false);
        let mut sweeps = 1;
        while self.sweep(&code.insts) {
            sweeps += 1;
            if sweeps == MOST_SWEEPS {
                for (need, _) in
                    self.registers.iter_mut().zip(&code.registers).filter(|(_, register)| register.is_variable)
                {
                    *need = Need::Needed;
                }
            }
        }

        let mut kept = 0;
        for block in &mut code.blocks {
            let span = std::mem::replace(&mut block.start, kept as u32) as usize..block.end as usize;
            for at in span {
                if self.is_settled[at] || self.is_narrow_product(&code.insts[at]) {
                    code.insts[kept] = code.insts[at];
                    self.trim(&mut code.insts[kept]);
                    kept += 1;
                }
            }
            block.end = kept as u32;
        }
        code.insts.truncate(kept);
    }

    #[inline(always)]
    fn is_needed(&self, operand: Operand) -> bool {
        operand.is_allocated() && operand.numbers().any(|number| self.registers[number] == Need::Needed)
    }

    /// Whether it is a wide product of which just the lower word is needed.
    #[inline(always)]
    fn is_narrow_product(&self, inst: &Inst) -> bool {
        let [product, carry] = inst.results;
        inst.op == Op::ImadWide
            && self.is_needed(product.word(0))
            && !self.is_needed(product.word(1))
            && !self.is_needed(carry)
    }

    /// Returns whether it found a need for something that it had passed.
    fn sweep(&mut self, insts: &[Inst]) -> bool {
        let mut must_repeat = false;
        for (at, inst) in insts.iter().enumerate().rev() {
            if self.is_settled[at] {
                continue;
            }
            // Lanes elsewhere may wait for a collective that has a mask.
            let must_run = inst.op.is(Traits::EFFECT)
                || inst.flags.contains(InstFlags::STRONG)
                || (inst.op.is(Traits::COLLECTIVE) && inst.sources[MASK].is_present());
            let is_needed = must_run || self.is_needed(inst.results[0]) || self.is_needed(inst.results[1]);
            let is_narrow = self.is_narrow_product(inst);
            if !is_needed || is_narrow {
                inst.for_each_write(|number| {
                    if self.registers[number] == Need::Unknown {
                        self.registers[number] = Need::Passed;
                    }
                });
            }
            if is_needed {
                self.is_settled[at] = !is_narrow;
                let mut read = *inst;
                read.sources[2].width = if is_narrow { 1 } else { read.sources[2].width };
                read.for_each_read(|number| {
                    must_repeat |= std::mem::replace(&mut self.registers[number], Need::Needed) == Need::Passed
                });
            }
        }
        must_repeat
    }

    #[inline]
    fn trim(&self, inst: &mut Inst) {
        if self.is_narrow_product(inst) {
            inst.op = Op::Imad;
            inst.results[0].width = 1;
            inst.sources[2].width = 1;
        }
        // A volatile load keeps its register, so that it is waited for.
        let keeps_result = inst.op.is(Traits::LOADS) || matches!(inst.op, Op::Redux | Op::Cs2r);
        for result in &mut inst.results {
            if result.is_allocated() && !self.is_needed(*result) && !keeps_result {
                *result = Operand::ABSENT;
            }
        }
        if matches!(inst.op, Op::Atomg | Op::AtomgFloat)
            && !inst.results[0].is_present()
            && inst.modifiers & atomic::EXCHANGE == 0
        {
            inst.op = if inst.op == Op::Atomg { Op::Redg } else { Op::RedgFloat };
        }
    }
}
