//! The objects in global, shared, constant and parameter memory, and the heap.

use std::collections::VecDeque;
use std::ops::Range;

use crate::address::*;
use crate::program::{Program, Variable};

/// What shared memory, the stack and the heap hold before they are written.
pub const UNWRITTEN: u8 = 0xCD;
/// CUDA's default.
const HEAP_BYTES: u64 = 8 << 20;
/// How many freed blocks keep their addresses, so that a use of one is seen.
const QUARANTINE: usize = 1 << 16;

#[derive(Default)]
pub struct Object {
    /// Empty for a block of the heap.
    pub name: String,
    space: Space,
    pub start: u64,
    pub size: usize,
    /// Empty for shared memory, which each block has for itself.
    pub bytes: Vec<u8>,
    pub is_freed: bool,
}

pub struct Memory {
    pub regions: Vec<Object>,
    pub slots: Vec<Object>,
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
        let regions = program.globals.iter().map(Object::from).collect();
        let mut slots: Vec<_> = program.slots.iter().map(Object::from).collect();
        let name = "the dynamic shared memory".to_owned();
        let start = slot_start(DYNAMIC_SLOT, 0);
        slots[DYNAMIC_SLOT] =
            Object { name, space: Space::Shared, start, size: shared_bytes as usize, ..Object::default() };
        Self { regions, slots, heap_bytes: 0, freed: VecDeque::new() }
    }

    pub fn set_parameters(&mut self, places: &[Range<u32>], values: &[Vec<u8>]) {
        let size = places.last().map_or(0, |place| place.end as usize);
        let name = "the parameters".to_owned();
        let start = slot_start(PARAMETER_SLOT, 0);
        let mut bytes = vec![0; size];
        for (place, value) in places.iter().zip(values) {
            let length = place.len().min(value.len());
            bytes[place.start as usize..][..length].copy_from_slice(&value[..length]);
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
        block.size = 0;
        block.bytes = Vec::new();
        block.is_freed = true;
        self.freed.push_back(region);
        true
    }

    #[inline(always)]
    pub fn object(&self, space: Space, address: u64) -> Option<&Object> {
        let object = match space {
            Space::Global => self.regions.get((address >> REGION_BITS) as usize),
            _ => self.slots.get((address >> SLOT_BITS) as usize),
        };
        object.filter(|object| object.space == space)
    }
}
