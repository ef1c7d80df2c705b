//! The objects in memory, and the way from an address to their bytes. Every access is checked here.

use std::collections::VecDeque;
use std::ops::Range;

use super::warp::Turn;
use super::{Result, stop};
use crate::FailureKind;
use crate::address::*;
use crate::program::{Program, Variable};

/// What shared memory, the stack and the heap hold before they are written.
pub const UNWRITTEN: u8 = 0xCD;
/// CUDA's default.
const HEAP_BYTES: u64 = 8 << 20;
/// How many freed blocks keep their addresses, so that a use of one is seen.
const QUARANTINE: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Load,
    Store,
    Atomic,
}

#[derive(Default)]
struct Object {
    /// Empty for a block of the heap.
    name: String,
    space: Space,
    start: u64,
    size: usize,
    /// Empty for shared memory, which each block has for itself.
    bytes: Vec<u8>,
    is_freed: bool,
}

pub struct Memory {
    regions: Vec<Object>,
    slots: Vec<Object>,
    heap_bytes: u64,
    freed: VecDeque<usize>,
}

impl From<&Variable> for Object {
    fn from(&Variable { ref name, space, start, size, ref initial }: &Variable) -> Self {
        let mut bytes = Vec::new();
        if space != Space::Shared {
            bytes = vec![0; size];
            bytes[..initial.len()].copy_from_slice(initial);
        }
        Self { name: format!("`{name}`"), space, start, size, bytes, is_freed: false }
    }
}

impl Memory {
    pub fn new(program: &Program, shared_bytes: u32) -> Self {
        let [regions, mut slots] =
            [&program.globals, &program.slots].map(|all| all.iter().map(Object::from).collect::<Vec<_>>());
        let (name, start) = ("the dynamic shared memory".to_owned(), slot_start(DYNAMIC_SLOT, 0));
        slots[DYNAMIC_SLOT] =
            Object { name, space: Space::Shared, start, size: shared_bytes as usize, ..Object::default() };
        Self { regions, slots, heap_bytes: 0, freed: VecDeque::new() }
    }

    pub fn set_parameters(&mut self, places: &[Range<u32>], values: &[Vec<u8>]) {
        let size = places.last().map_or(0, |place| place.end as usize);
        let (name, start, mut bytes) = ("the parameters".to_owned(), slot_start(PARAMETER_SLOT, 0), vec![0; size]);
        for (place, value) in places.iter().zip(values) {
            bytes[place.start as usize..place.end as usize].iter_mut().zip(value).for_each(|(to, from)| *to = *from);
        }
        self.slots[PARAMETER_SLOT] = Object { name, space: Space::Parameter, start, size, bytes, is_freed: false };
    }

    /// Aligned as `cudaMalloc` aligns.
    pub fn add_buffer(&mut self, name: String, bytes: &[u8]) -> u64 {
        self.regions.push(Object::default());
        self.fill_region(self.regions.len() - 1, name, 256, bytes.to_vec())
    }

    fn fill_region(&mut self, region: usize, name: String, alignment: u64, bytes: Vec<u8>) -> u64 {
        let start = region_start(region, alignment);
        self.regions[region] = Object { name, space: Space::Global, start, size: bytes.len(), bytes, is_freed: false };
        start
    }

    pub fn buffer(&self, address: u64) -> &[u8] {
        self.regions.get((address >> REGION_BITS) as usize).map_or(&[], |object| &object.bytes)
    }

    /// Returns null where the heap is full.
    pub fn allocate(&mut self, size: u64) -> u64 {
        if size > HEAP_BYTES || self.heap_bytes + size.max(16) > HEAP_BYTES {
            return 0;
        }
        self.heap_bytes += size.max(16);
        let reused = if self.freed.len() > QUARANTINE { self.freed.pop_front() } else { None };
        let region = reused.unwrap_or_else(|| {
            self.regions.push(Object::default());
            self.regions.len() - 1
        });
        self.fill_region(region, String::new(), 16, vec![UNWRITTEN; size as usize])
    }

    /// Returns whether `address` is that of a live block.
    pub fn free(&mut self, address: u64) -> bool {
        let region = (address >> REGION_BITS) as usize;
        let is_block = |object: &&mut Object| object.start == address && object.name.is_empty() && !object.is_freed;
        let Some(block) = self.regions.get_mut(region).filter(is_block) else { return false };
        self.heap_bytes -= (block.size as u64).max(16);
        (block.size, block.bytes, block.is_freed) = (0, Vec::new(), true);
        self.freed.push_back(region);
        true
    }

    #[inline(always)]
    fn object(&self, space: Space, address: u64) -> Option<&Object> {
        match space {
            Space::Global => self.regions.get((address >> REGION_BITS) as usize),
            _ => self.slots.get((address >> SLOT_BITS) as usize),
        }
        .filter(|object| object.space == space)
    }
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
        let counts = &mut self.machine.counts;
        let counts = match space {
            Space::Global => Some(&mut counts.global),
            Space::Shared => Some(&mut counts.shared),
            Space::Local => Some(&mut counts.local),
            Space::Constant => Some(&mut counts.constant),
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
            return stop(
                FailureKind::Fault,
                lane,
                self.explain(space, address, size, alignment, access, offset.is_some()),
            );
        };
        let (memory, slot) = (&mut self.machine.memory, (address >> SLOT_BITS) as usize);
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

    #[cold]
    #[inline(never)]
    fn explain(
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
        let problem = match is_inside {
            false => "is out of bounds".to_owned(),
            true if !address.is_multiple_of(alignment as u64) => {
                format!("is misaligned: it needs a multiple of {alignment}")
            }
            true => "writes to what is read-only".to_owned(),
        };
        let place = match self.machine.memory.object(space, address) {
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
