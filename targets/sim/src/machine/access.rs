//! Loads, stores, atomics and asynchronous copies.

use super::memory::{Access, locate};
use super::warp::Turn;
use super::{Result, stop};
use crate::FailureKind;
use crate::address::Space;
use crate::program::{Flags, Instruction, Op, lanes};
use crate::types::Type;

/// How many copies a thread may have under way.
const MOST_COPIES: usize = 1 << 12;

/// A `cp.async`. Its bytes reach shared memory only when the thread waits for it, so that a missing wait shows.
pub struct Copy {
    group: u64,
    destination: u64,
    size: usize,
    bytes: [u8; 16],
}

/// Up to 8 little-endian bytes.
#[inline(always)]
pub fn read(bytes: &[u8]) -> u64 {
    match *bytes {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

#[inline(always)]
pub fn write(bytes: &mut [u8], value: u64) {
    match bytes.len() {
        4 => bytes.copy_from_slice(&(value as u32).to_le_bytes()),
        8 => bytes.copy_from_slice(&value.to_le_bytes()),
        _ => bytes.iter_mut().zip(value.to_le_bytes()).for_each(|(to, from)| *to = from),
    }
}

impl Turn<'_, '_> {
    pub fn address(&self, instruction: &Instruction, lane: usize) -> u64 {
        self.warp.get(lane, instruction.sources[0]).wrapping_add(instruction.offset)
    }

    pub fn load(&mut self, instruction: &Instruction, window: usize, mask: u32) -> Result<()> {
        let (mode, size) = (instruction.mode, instruction.mode.ty.bytes());
        let (rows, ty) =
            (self.machine.program.list(instruction, mode.count.into()), Type::scalar(mode.ty.kind, 8 * size as u8));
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
            values.iter_mut().zip(bytes.chunks(size)).for_each(|(value, bytes)| *value = ty.extend(read(bytes)));
            rows.iter().zip(values).for_each(|(&row, value)| self.warp.rows[window + row as usize][lane] = value);
        }
        Ok(())
    }

    pub fn store(&mut self, instruction: &Instruction, window: usize, mask: u32) -> Result<()> {
        let (mode, size) = (instruction.mode, instruction.mode.ty.bytes());
        let rows = self.machine.program.list(instruction, mode.count.into());
        let (base, mut values) = (window + instruction.sources[0] as usize, [0; 8]);
        for lane in lanes(mask) {
            let address = self.warp.rows[base][lane].wrapping_add(instruction.offset);
            values.iter_mut().zip(rows).for_each(|(value, &row)| *value = self.warp.rows[window + row as usize][lane]);
            let bytes = self.access(mode.space, address, size * rows.len(), Access::Store, lane)?;
            match rows.len() {
                1 => write(bytes, values[0]),
                _ => bytes.chunks_mut(size).zip(values).for_each(|(bytes, value)| write(bytes, value)),
            }
        }
        Ok(())
    }

    pub fn atomic(&mut self, instruction: &Instruction, lane: usize) -> Result<()> {
        let (mut mode, size, count) =
            (instruction.mode, instruction.mode.ty.bytes(), usize::from(instruction.mode.count));
        let vectors = if matches!(instruction.op, Op::CompareAndSwap) { 3 } else { 2 };
        let (results, sources) = self.machine.program.list(instruction, vectors * count).split_at(count);
        let (address, mut operands, mut old) = (self.address(instruction, lane), [0; 16], [0; 8]);
        operands.iter_mut().zip(sources).for_each(|(value, &row)| *value = self.warp.get(lane, row));
        let space = locate(mode.space, address).0;
        if space == Space::Local {
            return stop(FailureKind::Fault, lane, "an atomic operation cannot work on local memory");
        }
        // The ISA has `atom.add.f32` flush subnormals in global memory, and keep them in shared memory.
        mode.flags.set(Flags::FLUSH, mode.ty == Type::F32 && space == Space::Global);
        let bytes = self.access(mode.space, address, size * count, Access::Atomic, lane)?;
        old.iter_mut().zip(bytes.chunks(size)).for_each(|(value, bytes)| *value = read(bytes));
        let is_expected = (0..count).all(|index| old[index] == operands[index] & mode.ty.mask());
        for (index, bytes) in bytes.chunks_mut(size).enumerate() {
            match instruction.op {
                Op::Atomic(operation) => write(bytes, operation(&mode, [old[index], operands[index], 0, 0])),
                _ if is_expected => write(bytes, operands[count + index]),
                _ => {}
            }
        }
        results.iter().zip(old).for_each(|(&row, value)| self.warp.set(lane, row, value));
        Ok(())
    }

    pub fn start_copy(&mut self, instruction: &Instruction, lane: usize) -> Result<()> {
        let [_, source, size, last] = instruction.sources.map(|row| self.warp.get(lane, row));
        let size = size as u32 as usize;
        let present = match instruction.mode.given {
            4 if instruction.mode.has(Flags::PREDICATE) => size * usize::from(last & 1 == 0),
            4 => last as u32 as usize,
            _ => size,
        };
        if !matches!(size, 4 | 8 | 16) || present > size {
            return stop(FailureKind::Fault, lane, format!("`cp.async` cannot copy {present} bytes of {size}"));
        }
        let (destination, mut bytes) = (locate(Space::Shared, self.address(instruction, lane)).1, [0; 16]);
        self.access(Space::Shared, destination, size, Access::Store, lane)?;
        if present > 0 {
            bytes[..present].copy_from_slice(self.bytes(Space::Global, source, present, size, Access::Load, lane)?);
            self.machine.counts.global.loads += 1;
            self.machine.counts.global.bytes += present as u64;
        }
        if self.warp.threads[lane].copies.len() == MOST_COPIES {
            self.finish_copies(lane, None)?;
        }
        let thread = &mut self.warp.threads[lane];
        thread.copies.push_back(Copy { group: thread.committed, destination, size, bytes });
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
