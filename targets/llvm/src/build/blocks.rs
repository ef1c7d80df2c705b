//! Blocks, their terminators and phis, and the values that are used before they are defined.

use heddle_components::prelude::*;

use super::Builder;

/// The last phi that had an entry for a block, and that entry's value.
#[derive(Clone, Copy, Default)]
pub struct PhiEntry {
    phi: Value,
    value: Value,
}

impl Builder<'_> {
    #[inline(always)]
    pub fn in_block(&self) -> bool {
        self.open
    }

    /// Blocks are numbered in the order in which they start.
    #[inline]
    pub fn start_block(&mut self) -> Block {
        let start = self.body.order.len() as u32;
        self.body.blocks.push(BlockSpan { start, end: start, hints: LoopHints::default() });
        self.open = true;
        Block::new(self.body.blocks.len() - 1)
    }

    #[inline]
    pub fn terminate(&mut self, inst: Inst) -> Value {
        self.emit(inst);
        if let Some(block) = self.body.blocks.last_mut() {
            block.end = self.body.order.len() as u32;
        }
        self.open = false;
        Value::NONE
    }

    /// `value` is none in a function that returns nothing.
    pub fn ret(&mut self, value: Value) -> Result<Value> {
        let given = self.ty(value);
        let declared = self.input.program.signatures[self.info.signature].result.ty;
        if given != declared {
            let given = self.types().name(given);
            let declared = self.types().name(declared);
            return Err(Error::invalid(format!("`ret` gives {given}, but the function returns {declared}")));
        }
        let op = if value.is_none() { Op::RetVoid } else { Op::Ret };
        Ok(self.terminate(Inst::new(op, Type::VOID, [value])))
    }

    /// The operands are the value and then each case; the targets are the default and then each case's.
    pub fn switch(&mut self, operands: &[Value], targets: &[Block]) -> Value {
        let inst = Inst::list(Op::Switch, Type::VOID, operands, targets, &mut self.body.pool);
        self.terminate(inst)
    }

    pub fn unreachable(&mut self) -> Value {
        self.terminate(Inst::new(Op::Unreachable, Type::VOID, []))
    }

    /// `landingpad` and its kin. Nothing unwinds on a GPU, so each `invoke` has lost its edge to this block,
    /// which never runs.
    pub fn landing_pad(&mut self, ty: Type) -> Value {
        let start = self.body.blocks.last().map_or(0, |block| block.start as usize);
        for &value in &self.body.order[start..] {
            let inst = &mut self.body.insts[value.index()];
            if inst.op == Op::Phi {
                *inst = Inst::list(Op::Phi, inst.ty, &[], &[], &mut self.body.pool);
            }
        }
        self.undef(ty)
    }

    /// Keeps one entry for each predecessor, where LLVM has one for each edge.
    pub fn phi(&mut self, ty: Type, values: &mut [Value], blocks: &mut [Block]) -> Result<Value> {
        let phi = self.next_value();
        let mut kept = 0;
        for index in 0..values.len() {
            let value = values[index];
            let block = blocks[index];
            let entries = &mut self.buffers.last_phi_entries;
            if entries.len() <= block.index() {
                entries.resize(block.index() + 1, PhiEntry::default());
            }
            let earlier = std::mem::replace(&mut entries[block.index()], PhiEntry { phi, value });
            if earlier.phi != phi {
                values[kept] = value;
                blocks[kept] = block;
                kept += 1;
            } else if !self.may_be_same(earlier.value, value) {
                return Err(Error::invalid("a phi has different values for one predecessor"));
            }
        }
        let inst = Inst::list(Op::Phi, ty, &values[..kept], &blocks[..kept], &mut self.body.pool);
        Ok(self.emit(inst))
    }

    /// One constant may have been made twice.
    fn may_be_same(&self, one: Value, other: Value) -> bool {
        let is_constant = |value| matches!(self.body[value].op, Op::Const | Op::Undef | Op::Zero | Op::Global);
        let is_hoisted = |value| self.buffers.hoisted.binary_search(&value).is_ok();
        let is_same_constant = is_constant(one) && self.body[one] == self.body[other];
        one == other || is_same_constant || (is_hoisted(one) && is_hoisted(other))
    }

    /// A stand-in for a value that is not defined yet.
    pub fn placeholder(&mut self, ty: Type) -> Value {
        let value = self.add_floating(Inst::new(Op::Forward, ty, []));
        self.buffers.placeholders.push(value);
        value
    }

    /// Gives a placeholder its definition, which has its type. Returns the value to use from here on.
    pub fn define_placeholder(&mut self, placeholder: Value, mut value: Value) -> Value {
        // An instruction that was dropped, such as a pointer cast, may stand for another placeholder or for this
        // one. A copy keeps the chain one step long, and leaves a cycle for the verifier to judge.
        if self.body[value].op == Op::Forward {
            value = self.unary(Op::Freeze, value);
        }
        self.body.insts[placeholder.index()].args[0] = value;
        value
    }
}
