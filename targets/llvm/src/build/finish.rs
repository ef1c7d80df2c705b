//! The last steps of reading a body, which need all of it.

use heddle_components::prelude::*;

use super::Builder;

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
        self.place_scopes();
        self.fix_late_allocas();
        self.correct_cuda_atomics();
        self.mark_unsafe_math();
        self.copy_shared_tables()?;
        let (body, hoisted) = (&mut *self.body, &self.buffers.hoisted);
        if !hoisted.is_empty() {
            body.order.splice(0..0, hoisted.iter().copied());
            for block in &mut body.blocks {
                (block.start, block.end) = (block.start + hoisted.len() as u32, block.end + hoisted.len() as u32);
            }
            body.blocks[0].start = 0;
        }
        body.locs.resize(if body.locations.is_empty() { 0 } else { body.insts.len() }, Loc(0));
        if self.describes && !body.locs.is_empty() {
            // They would carry the scopes of their users into the prologue.
            hoisted.iter().for_each(|value| body.locs[value.index()] = Loc(0));
        }
        Ok(())
    }

    /// Moves what `"unsafe-fp-math"` allows on to the function's own instructions, so that inlining neither loses it
    /// nor extends it to a callee.
    fn mark_unsafe_math(&mut self) {
        if self.info.unsafe_math {
            let approximable = self.body.insts.iter_mut().filter(|inst| matches!(inst.op, Op::FDiv | Op::Sqrt));
            approximable.for_each(|inst| inst.flags |= Flags::AFN);
        }
    }

    fn renumber_blocks(&mut self, numbers: &[Block]) {
        let Body { insts, pool, .. } = &mut *self.body;
        for inst in insts.iter_mut().filter(|inst| inst.op == Op::Phi || inst.op.is_terminator()) {
            inst.blocks_mut(pool).iter_mut().for_each(|block| *block = numbers[block.index()]);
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
        self.buffers.placeholders.iter().for_each(|placeholder| insts[placeholder.index()] = Inst::default());
    }

    pub(super) fn successors(&self, block: Block) -> &[Block] {
        self.body[self.body.order[self.body.blocks[block.index()].end as usize - 1]].blocks(&self.body.pool)
    }

    /// Moves hints from each latch to the target that heads its loop.
    fn place_loop_hints(&mut self) {
        let mut conditional = FastMap::default();
        for &(branch, hints) in &self.buffers.latches {
            match self.body[branch].blocks(&self.body.pool) {
                &[header] => self.body.blocks[header.index()].hints = hints,
                _ => _ = conditional.insert(branch, hints),
            }
        }
        if conditional.is_empty() {
            return;
        }
        // In a depth-first walk, the header is the deepest target that is still on the path.
        const DONE: u32 = u32::MAX;
        let mut depths = vec![0; self.body.blocks.len()];
        let mut path = vec![(Block::ENTRY, 0)];
        depths[0] = 1;
        while let Some((block, next)) = path.pop() {
            if let Some(&target) = self.successors(block).get(next) {
                path.push((block, next + 1));
                if depths[target.index()] == 0 {
                    path.push((target, 0));
                    depths[target.index()] = path.len() as u32;
                }
                continue;
            }
            let on_path = self.successors(block).iter().filter(|target| depths[target.index()] != DONE);
            if let Some(&hints) = self.body.values_of(block).last().and_then(|branch| conditional.get(branch))
                && let Some(&header) = on_path.max_by_key(|target| depths[target.index()])
            {
                self.body.blocks[header.index()].hints = hints;
            }
            depths[block.index()] = DONE;
        }
    }

    /// In order, with some that are in none: a block can be in a cycle only if an edge leads from it or a later one to
    /// it or an earlier one.
    pub(super) fn blocks_in_cycles(&self) -> Vec<Block> {
        let (mut earliest, mut blocks) = (Block::NONE, Vec::new());
        for block in (0..self.body.blocks.len()).rev().map(Block::new) {
            earliest = self.successors(block).iter().copied().fold(earliest, Block::min);
            blocks.extend((earliest <= block).then_some(block));
        }
        blocks.reverse();
        blocks
    }

    /// An alloca that runs at most once is as good as one in the entry block.
    fn fix_late_allocas(&mut self) {
        if self.buffers.late_allocas.is_empty() {
            return;
        }
        let (repeating, body) = (self.blocks_in_cycles(), &mut *self.body);
        for &(value, _) in self.buffers.late_allocas.iter().filter(|(_, block)| repeating.binary_search(block).is_err())
        {
            let inst = body[value];
            body.insts[value.index()] = Inst::alloca(inst.ty, body[inst.args[0]].bits() as u32, inst.aux);
        }
        let mut kept = 0;
        for block in &mut body.blocks {
            for at in std::mem::replace(&mut block.start, kept)..block.end {
                let value = body.order[at as usize];
                body.order[kept as usize] = value;
                kept += u32::from(body.insts[value.index()].op != Op::Alloca);
            }
            block.end = kept;
        }
        body.order.truncate(kept as usize);
    }
}
