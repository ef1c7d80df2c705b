//! The way from an address to its bytes. Every access is checked and counted here.

use super::memory::{Object, UNWRITTEN};
use super::{Machine, Result, Turn, stop};
use crate::address::{DYNAMIC_SLOT, REGION_BITS, SLOT_BITS, STACK, Space, slot_start};
use crate::{Counts, FailureKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    Atomic,
}

/// The space that an address really points into, and the address in that space.
#[inline(always)]
pub fn locate(space: Space, address: u64) -> (Space, u64) {
    match space {
        Space::Global => (space, address),
        Space::Generic => (Space::of(address), address.wrapping_sub(Space::of(address).window())),
        // The address of a function's own parameter is local.
        Space::Parameter if u64::from(address as u32) >= STACK => (Space::Local, (address as u32).into()),
        // Halide names no variable, and counts on the dynamic shared memory starting at 0.
        Space::Shared if address >> SLOT_BITS == 0 => (space, address + slot_start(DYNAMIC_SLOT, 0)),
        _ => (space, (address as u32).into()),
    }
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

impl Counts {
    #[inline(always)]
    pub(super) fn count(&mut self, space: Space, access: Access, size: usize) {
        let counts = match space {
            Space::Global => Some(&mut self.global),
            Space::Shared => Some(&mut self.shared),
            Space::Local => Some(&mut self.local),
            Space::Constant => Some(&mut self.constant),
            _ => None,
        };
        if let Some(counts) = counts {
            counts.bytes += size as u64;
            match access {
                Access::Load => counts.loads += 1,
                Access::Store => counts.stores += 1,
                Access::Atomic => counts.atomics += 1,
            }
        }
    }
}

impl Turn<'_, '_> {
    /// The bytes that one thread's access touches, whose `size` is a power of two. It is counted.
    #[inline(always)]
    pub fn access(
        &mut self,
        space: Space,
        address: u64,
        size: usize,
        access: Access,
        lane: usize,
    ) -> Result<&mut [u8]> {
        let (space, address) = locate(space, address);
        self.machine.counts.count(space, access, size);
        self.bytes(space, address, size, size, access, lane)
    }

    /// The same for an address that is located, and without counting.
    #[inline(always)]
    pub fn bytes(
        &mut self,
        space: Space,
        address: u64,
        size: usize,
        alignment: usize,
        access: Access,
        lane: usize,
    ) -> Result<&mut [u8]> {
        let offset = match space {
            Space::Local => self.warp.threads[lane].offset_in_object(address, size),
            Space::Frame => self.warp.threads[lane].offset_in_stack(address, size),
            _ => self.machine.memory.object(space, address).and_then(|object| {
                let offset = address.wrapping_sub(object.start);
                (offset <= (object.size as u64).checked_sub(size as u64)?).then_some(offset as usize)
            }),
        };
        let is_trusted = || space == Space::Shared && alignment <= self.machine.grid.shared_alignment as usize;
        let is_aligned =
            |offset: usize| address & (alignment as u64 - 1) == 0 || (is_trusted() && offset.is_multiple_of(alignment));
        let is_allowed = access == Access::Load || !matches!(space, Space::Constant | Space::Parameter);
        let Some(offset) = offset.filter(|&offset| is_allowed && is_aligned(offset)) else {
            let message = self.machine.explain(space, address, size, alignment, access, offset.is_some());
            return stop(FailureKind::Fault, lane, message);
        };
        let memory = &mut self.machine.memory;
        let slot = (address >> SLOT_BITS) as usize;
        let bytes = match space {
            Space::Global => &mut memory.regions[(address >> REGION_BITS) as usize].bytes,
            Space::Local | Space::Frame => &mut self.warp.threads[lane].stack,
            Space::Shared => {
                if self.shared[slot].is_empty() {
                    self.shared[slot].resize(memory.slots[slot].size, UNWRITTEN);
                }
                &mut self.shared[slot]
            }
            _ => &mut memory.slots[slot].bytes,
        };
        Ok(&mut bytes[offset..offset + size])
    }
}

impl Machine<'_> {
    /// Says what is wrong with an access.
    #[cold]
    #[inline(never)]
    pub(super) fn explain(
        &self,
        space: Space,
        address: u64,
        size: usize,
        alignment: usize,
        access: Access,
        is_inside: bool,
    ) -> String {
        let verb = match access {
            Access::Load => "load",
            Access::Store => "store",
            Access::Atomic => "atomic access",
        };
        let problem = if !is_inside {
            "is out of bounds".to_owned()
        } else if !address.is_multiple_of(alignment as u64) {
            format!("is misaligned: it needs a multiple of {alignment}")
        } else {
            "writes to what is read-only".to_owned()
        };
        let place = match self.memory.object(space, address) {
            Some(object) if object.is_freed => "in a block that was freed".to_owned(),
            Some(Object { name, start, size, .. }) => {
                let name = if name.is_empty() { "a block of the heap" } else { name };
                let note =
                    if is_inside { format!(", aligned to {}", 1u64 << start.trailing_zeros()) } else { String::new() };
                format!("at offset {} of {name} ({size} bytes{note})", address.wrapping_sub(*start) as i64)
            }
            None if space == Space::Local && address >= STACK => format!("at offset {} of the stack", address - STACK),
            None => format!("at address {address:#x}"),
        };
        format!("a {size}-byte {} {verb} {place} {problem}", space.name())
    }
}
