//! The last steps of reading a body, which need all of it.

use heddle_components::prelude::*;

use super::Builder;
use super::flow::{blocks_in_cycles, successors};

impl Builder<'_> {
    /// `numbers` gives the true number of each block that instructions name, unless they are right already.
    pub fn finish(&mut self, numbers: Option<&[Block]>) -> Result<()> {
        if self.open || self.body.blocks.is_empty() {
            return Err(Error::invalid("the function's last block has no terminator"));
        }
        if let Some(numbers) = numbers {
            self.renumber_blocks(numbers);
        }
        self.replace_placeholders();
        self.place_loop_hints();
        self.place_variables();
        self.place_alias_scopes();
        self.fix_late_allocas();
        self.correct_cuda_atomics();
        self.mark_unsafe_math();
        self.copy_shared_tables()?;
        self.place_hoisted();
        self.complete_locations();
        Ok(())
    }

    /// Puts the instructions that constants need at the start of the entry block.
    fn place_hoisted(&mut self) {
        let hoisted = &self.buffers.hoisted;
        if hoisted.is_empty() {
            return;
        }
        self.body.order.splice(0..0, hoisted.iter().copied());
        for block in &mut self.body.blocks {
            block.start += hoisted.len() as u32;
            block.end += hoisted.len() as u32;
        }
        self.body.blocks[0].start = 0;
    }

    /// Gives every value a location, or none any.
    fn complete_locations(&mut self) {
        let body = &mut *self.body;
        if body.locations.is_empty() {
            body.locs.clear();
            return;
        }
        body.locs.resize(body.insts.len(), Loc(0));
        if self.keeps_variables {
            // They would carry the scopes of their users into the prologue.
            for value in &self.buffers.hoisted {
                body.locs[value.index()] = Loc(0);
            }
        }
    }

    /// Moves what `"unsafe-fp-math"` allows on to the function's own instructions, so that inlining neither loses it
    /// nor extends it to a callee.
    fn mark_unsafe_math(&mut self) {
        if self.info.unsafe_math {
            for inst in self.body.insts.iter_mut().filter(|inst| matches!(inst.op, Op::FDiv | Op::Sqrt)) {
                inst.flags |= Flags::AFN;
            }
        }
    }

    fn renumber_blocks(&mut self, numbers: &[Block]) {
        let Body { insts, pool, .. } = &mut *self.body;
        for inst in insts.iter_mut().filter(|inst| inst.op == Op::Phi || inst.op.is_terminator()) {
            for block in inst.blocks_mut(pool) {
                *block = numbers[block.index()];
            }
        }
    }

    fn replace_placeholders(&mut self) {
        let Some(&first) = self.buffers.placeholders.first() else { return };
        let Body { insts, pool, .. } = &mut *self.body;
        for at in first.index()..insts.len() {
            let mut inst = insts[at];
            if inst.op != Op::Forward {
                for operand in inst.operands_mut(pool) {
                    if insts[operand.index()].op == Op::Forward {
                        *operand = insts[operand.index()].args[0];
                    }
                }
                insts[at] = inst;
            }
        }
        for placeholder in &self.buffers.placeholders {
            insts[placeholder.index()] = Inst::default();
        }
    }

    /// Moves hints from each latch to the target that heads its loop.
    fn place_loop_hints(&mut self) {
        if self.buffers.latches.is_empty() {
            return;
        }
        let mut conditional = FastMap::default();
        for &(branch, hints) in &self.buffers.latches {
            match self.body[branch].blocks(&self.body.pool) {
                &[header] => self.body.blocks[header.index()].hints = hints,
                _ => _ = conditional.insert(branch, hints),
            }
        }
        if !conditional.is_empty() {
            self.place_conditional_loop_hints(&conditional);
        }
    }

    /// In a depth-first walk, the header is the deepest target of a latch that is still on the path.
    fn place_conditional_loop_hints(&mut self, conditional: &FastMap<Value, LoopHints>) {
        const DONE: u32 = u32::MAX;
        // By block: 0 before its visit, and its depth from 1 while it is on the path.
        let mut depths = vec![0; self.body.blocks.len()];
        let mut path = vec![(Block::ENTRY, 0)];
        depths[0] = 1;
        while let Some((block, next)) = path.pop() {
            if let Some(&target) = successors(self.body, block).get(next) {
                path.push((block, next + 1));
                if depths[target.index()] == 0 {
                    path.push((target, 0));
                    depths[target.index()] = path.len() as u32;
                }
                continue;
            }
            let on_path = successors(self.body, block).iter().filter(|target| depths[target.index()] != DONE);
            if let Some(&hints) = self.body.values_of(block).last().and_then(|branch| conditional.get(branch))
                && let Some(&header) = on_path.max_by_key(|target| depths[target.index()])
            {
                self.body.blocks[header.index()].hints = hints;
            }
            depths[block.index()] = DONE;
        }
    }

    /// An alloca that runs at most once is as good as one in the entry block.
    fn fix_late_allocas(&mut self) {
        if self.buffers.late_allocas.is_empty() {
            return;
        }
        let body = &mut *self.body;
        let repeating = blocks_in_cycles(body);
        for &(value, block) in &self.buffers.late_allocas {
            if repeating.binary_search(&block).is_err() {
                let inst = body[value];
                let bytes = body[inst.args[0]].bits() as u32;
                body.insts[value.index()] = Inst::alloca(inst.ty, bytes, inst.aux);
            }
        }
        // A fixed alloca is in no block.
        let mut kept = 0;
        for block in &mut body.blocks {
            let old_span = block.start as usize..block.end as usize;
            block.start = kept as u32;
            for index in old_span {
                let value = body.order[index];
                if body.insts[value.index()].op != Op::Alloca {
                    body.order[kept] = value;
                    kept += 1;
                }
            }
            block.end = kept as u32;
        }
        body.order.truncate(kept);
    }
}
