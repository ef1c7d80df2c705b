//! Loads, stores, atomics and asynchronous copies.

use super::access::{Access, locate, read, write};
use super::thread::PendingCopy;
use super::{Result, Turn, stop};
use crate::FailureKind;
use crate::address::Space;
use crate::program::{Flags, Instruction, Op, lanes};
use crate::types::Type;

/// How many copies a thread may have under way.
const MAX_COPIES: usize = 1 << 12;

impl Turn<'_, '_> {
    pub fn address(&self, instruction: &Instruction, lane: usize) -> u64 {
        self.warp.get(lane, instruction.sources[0]).wrapping_add(instruction.offset)
    }

    pub fn load(&mut self, instruction: &Instruction, window: usize, mask: u32) -> Result<()> {
        let mode = instruction.mode;
        let size = instruction.mode.ty.bytes();
        let rows = self.machine.program.list(instruction, mode.count.into());
        let ty = Type::scalar(mode.ty.kind, 8 * size as u8);
        let base = window + instruction.sources[0] as usize;
        for lane in lanes(mask) {
            let address = self.warp.rows[base][lane].wrapping_add(instruction.offset);
            let bytes = self.access(mode.space, address, size * rows.len(), Access::Load, lane)?;
            if let [row] = *rows {
                let value = ty.extend(read(bytes));
                self.warp.rows[window + row as usize][lane] = value;
                continue;
            }
            let mut values = [0; 8];
            for (value, bytes) in values.iter_mut().zip(bytes.chunks(size)) {
                *value = ty.extend(read(bytes));
            }
            for (&row, value) in rows.iter().zip(values) {
                self.warp.rows[window + row as usize][lane] = value;
            }
        }
        Ok(())
    }

    pub fn store(&mut self, instruction: &Instruction, window: usize, mask: u32) -> Result<()> {
        let mode = instruction.mode;
        let size = instruction.mode.ty.bytes();
        let rows = self.machine.program.list(instruction, mode.count.into());
        let base = window + instruction.sources[0] as usize;
        let mut values = [0; 8];
        for lane in lanes(mask) {
            let address = self.warp.rows[base][lane].wrapping_add(instruction.offset);
            for (value, &row) in values.iter_mut().zip(rows) {
                *value = self.warp.rows[window + row as usize][lane];
            }
            let bytes = self.access(mode.space, address, size * rows.len(), Access::Store, lane)?;
            if rows.len() == 1 {
                write(bytes, values[0]);
                continue;
            }
            for (bytes, value) in bytes.chunks_mut(size).zip(values) {
                write(bytes, value);
            }
        }
        Ok(())
    }

    pub fn atomic(&mut self, instruction: &Instruction, lane: usize) -> Result<()> {
        let mut mode = instruction.mode;
        let size = instruction.mode.ty.bytes();
        let count = usize::from(instruction.mode.count);
        let vectors = if matches!(instruction.op, Op::CompareAndSwap) { 3 } else { 2 };
        let (results, sources) = self.machine.program.list(instruction, vectors * count).split_at(count);
        let address = self.address(instruction, lane);
        let mut operands = [0; 16];
        let mut old = [0; 8];
        for (value, &row) in operands.iter_mut().zip(sources) {
            *value = self.warp.get(lane, row);
        }
        let (space, _) = locate(mode.space, address);
        if space == Space::Local {
            return stop(FailureKind::Fault, lane, "an atomic operation cannot work on local memory");
        }
        // The ISA has `atom.add.f32` flush subnormals in global memory, and keep them in shared memory.
        mode.flags.set(Flags::FLUSH, mode.ty == Type::F32 && space == Space::Global);
        let bytes = self.access(mode.space, address, size * count, Access::Atomic, lane)?;
        for (value, bytes) in old.iter_mut().zip(bytes.chunks(size)) {
            *value = read(bytes);
        }
        let is_expected = (0..count).all(|index| old[index] == operands[index] & mode.ty.mask());
        for (index, bytes) in bytes.chunks_mut(size).enumerate() {
            match instruction.op {
                Op::Atomic(operation) => write(bytes, operation(&mode, [old[index], operands[index], 0, 0])),
                _ if is_expected => write(bytes, operands[count + index]),
                _ => {}
            }
        }
        for (&row, value) in results.iter().zip(old) {
            self.warp.set(lane, row, value);
        }
        Ok(())
    }

    pub fn start_copy(&mut self, instruction: &Instruction, lane: usize) -> Result<()> {
        let [_, source, size, last] = instruction.sources.map(|row| self.warp.get(lane, row));
        let size = size as u32 as usize;
        // A fourth operand says how many bytes the source has, or as a predicate that it has none.
        let present = if instruction.mode.source_count < 4 {
            size
        } else if !instruction.mode.has(Flags::PREDICATE) {
            last as u32 as usize
        } else if last & 1 == 0 {
            size
        } else {
            0
        };
        if !matches!(size, 4 | 8 | 16) || present > size {
            return stop(FailureKind::Fault, lane, format!("`cp.async` cannot copy {present} bytes of {size}"));
        }
        let (_, destination) = locate(Space::Shared, self.address(instruction, lane));
        let mut bytes = [0; 16];
        self.access(Space::Shared, destination, size, Access::Store, lane)?;
        if present > 0 {
            bytes[..present].copy_from_slice(self.bytes(Space::Global, source, present, size, Access::Load, lane)?);
            self.machine.counts.global.loads += 1;
            self.machine.counts.global.bytes += present as u64;
        }
        if self.warp.threads[lane].copies.len() == MAX_COPIES {
            self.finish_copies(lane, None)?;
        }
        let thread = &mut self.warp.threads[lane];
        thread.copies.push_back(PendingCopy { group: thread.committed, destination, size, bytes });
        Ok(())
    }

    /// Finishes all but the latest `pending` groups that are committed. Without a number, finishes every copy.
    pub fn finish_copies(&mut self, lane: usize, pending: Option<u64>) -> Result<()> {
        let first_kept = pending.map_or(u64::MAX, |pending| self.warp.threads[lane].committed.saturating_sub(pending));
        while let Some(copy) = self.warp.threads[lane].copies.pop_front_if(|copy| copy.group < first_kept) {
            let bytes = self.bytes(Space::Shared, copy.destination, copy.size, 1, Access::Store, lane)?;
            bytes.copy_from_slice(&copy.bytes[..copy.size]);
        }
        Ok(())
    }
}
