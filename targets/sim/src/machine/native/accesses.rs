//! Loads, stores, atomics and asynchronous copies. Every access is checked and counted.

use super::super::access::{Access as Kind, read};
use super::super::caller::Caller;
use super::super::memory::UNWRITTEN;
use super::super::{Machine, Result, stop};
use super::{DESCRIPTOR, SHARED_START, STACK_TOP, Turn};
use crate::FailureKind;
use crate::address::{LARGEST_STACK, REGION_BITS, Space};
use crate::cubin::CONSTANT_REGION;
use crate::cubin::instruction::*;
use crate::program::lanes;
use crate::rounding::{Exact, Format, Rounding};
use crate::types::Type;

/// The space that an address is in, and the address there. That of shared memory is the lower word of its generic one.
fn locate(place: Place, address: u64) -> (Space, u64) {
    match (place, Space::of(address)) {
        (Place::Shared, _) | (Place::Generic, Space::Shared) => (Space::Shared, (address as u32).into()),
        (Place::Local, _) => (Space::Local, address),
        (Place::Generic, Space::Local) => (Space::Local, address.wrapping_sub(Space::Local.window())),
        _ => (Space::Global, address),
    }
}

fn number_from(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u128::from(byte))
}

fn put_number(bytes: &mut [u8], number: u128) {
    bytes.copy_from_slice(&number.to_le_bytes()[..bytes.len()]);
}

fn apply_atomic(operation: u8, ty: Type, old: u64, operand: u64) -> u64 {
    if let Some(format) = ty.format() {
        let flush = |bits| if format == Format::F32 { format.flush(bits) } else { bits };
        return ty.map([old, operand], |[a, b]| {
            let sum = Exact::fused(format.value(flush(a)), 1.0, format.value(flush(b)), Rounding::Nearest);
            flush(format.round(sum, Rounding::Nearest, false))
        });
    }
    match operation {
        0 => old.wrapping_add(operand),
        1 | 2 => {
            if (ty.rank(old) < ty.rank(operand)) == (operation == 1) {
                old
            } else {
                operand
            }
        }
        3 => {
            if old < operand {
                old + 1
            } else {
                0
            }
        }
        4 => {
            if old == 0 || old > operand {
                operand
            } else {
                old - 1
            }
        }
        5 => old & operand,
        6 => old | operand,
        7 => old ^ operand,
        _ => operand,
    }
}

impl<'p> Caller<'p> for Turn<'_, 'p> {
    fn machine(&mut self) -> &mut Machine<'p> {
        self.machine
    }

    fn peek(&mut self, address: u64, size: usize, lane: usize) -> Result<u64> {
        let (space, address) = locate(Place::Generic, address);
        self.bytes(space, address, size, Kind::Load, lane).map(|bytes| read(bytes))
    }
}

impl Turn<'_, '_> {
    fn bytes(&mut self, space: Space, address: u64, size: usize, kind: Kind, lane: usize) -> Result<&mut [u8]> {
        let stack_bytes = self.launch.code.stack_bytes.map_or(LARGEST_STACK, u64::from);
        let is_inside = match space {
            Space::Shared => address >= SHARED_START as u64 && address + size as u64 <= self.shared.len() as u64,
            Space::Local => (size as u64..=stack_bytes).contains(&u64::from(STACK_TOP).wrapping_sub(address)),
            _ => self.machine.memory.object(space, address).is_some_and(|object| {
                address.wrapping_sub(object.start).saturating_add(size as u64) <= object.size as u64
            }),
        };
        let region = (address >> REGION_BITS) as usize;
        let is_allowed = kind == Kind::Load || space != Space::Global || region != CONSTANT_REGION;
        if !is_inside || !is_allowed || !address.is_multiple_of(size as u64) {
            if space == Space::Local
                && self.launch.code.stack_bytes.is_none()
                && address < u64::from(STACK_TOP) - LARGEST_STACK
            {
                return stop(FailureKind::Limit, lane, format!("the stack is deeper than {LARGEST_STACK} bytes"));
            }
            return stop(FailureKind::Fault, lane, self.machine.explain(space, address, size, size, kind, is_inside));
        }
        let (bytes, offset) = match space {
            Space::Shared => (&mut *self.shared, address as usize),
            Space::Local => {
                let stack = &mut self.warp.stacks[lane];
                let piece = (u64::from(STACK_TOP) - address - 1) as usize / 16;
                stack.resize(stack.len().max(piece + 1), [UNWRITTEN; 16]);
                (&mut stack[piece][..], address as usize % 16)
            }
            _ => {
                let object = &mut self.machine.memory.regions[region];
                (&mut object.bytes[..], (address - object.start) as usize)
            }
        };
        Ok(&mut bytes[offset..offset + size])
    }

    /// The bytes at an address, counted as an access.
    pub(super) fn reach(
        &mut self,
        place: Place,
        address: u64,
        size: usize,
        kind: Kind,
        lane: usize,
    ) -> Result<&mut [u8]> {
        let (space, address) = locate(place, address);
        self.machine.counts.count(space, kind, size);
        self.bytes(space, address, size, kind, lane)
    }

    fn address(&self, operand: Operand, lane: usize) -> Result<u64> {
        match operand {
            Operand::Address { descriptor: Some(first @ ..62), .. }
                if self.warp.get(Operand::Uniform(first, 2, Marks::default()), lane) == DESCRIPTOR.into() => {}
            Operand::Address { descriptor: Some(first), .. } => {
                return stop(FailureKind::Fault, lane, format!("UR{first} holds no descriptor"));
            }
            _ => {}
        }
        Ok(self.warp.get(operand, lane) as u64)
    }

    fn load_constant(&mut self, operand: Operand, size: usize, lane: usize) -> Result<u128> {
        let Operand::Constant { bank, base, offset } = operand else { return Ok(0) };
        let bytes = match bank {
            0 => &self.launch.bank[..],
            2 => &self.launch.code.function_table,
            3 => &self.machine.memory.regions[CONSTANT_REGION].bytes,
            4 => &self.launch.cubin.addresses,
            _ => &[],
        };
        let at = if base == ZERO_REGISTER {
            offset.into()
        } else {
            self.warp.registers[usize::from(base)][lane].wrapping_add(offset as i16 as u32)
        } as usize;
        // A uniform pair is loaded whole, though the parameters may end in its first word.
        let end = if bank == 0 { (at + size).min(bytes.len()).max(at + 1) } else { at + size };
        let Some(bytes) = bytes.get(at..end).filter(|_| at.is_multiple_of(size)) else {
            return stop(
                FailureKind::Fault,
                lane,
                format!("a {size}-byte constant load at offset {at} of bank {bank} is out of bounds or misaligned"),
            );
        };
        let number = number_from(bytes);
        self.machine.counts.count(if bank == 3 { Space::Constant } else { Space::Parameter }, Kind::Load, size);
        Ok(number)
    }

    pub(super) fn access(
        &mut self,
        instruction: &Instruction,
        access: Access,
        place: Place,
        active: u32,
    ) -> Result<()> {
        for lane in lanes(active) {
            let operand =
                |index: usize| instruction.sources.get(index).map_or(0, |&operand| self.warp.get(operand, lane));
            let [first, second, third] = [0, 1, 2].map(operand);
            let address = instruction.sources.first().map_or(Ok(0), |&operand| self.address(operand, lane))?;
            let result = match access {
                Access::Load { bytes, is_signed } => {
                    let value = if place == Place::Constant {
                        self.load_constant(instruction.sources[0], bytes.into(), lane)?
                    } else {
                        number_from(self.reach(place, address, bytes.into(), Kind::Load, lane)?)
                    };
                    let spare = 128 - 8 * u32::from(bytes);
                    if is_signed { ((value << spare) as i128 >> spare) as u128 } else { value }
                }
                Access::Store { bytes } => self
                    .reach(place, address, bytes.into(), Kind::Store, lane)
                    .map(|bytes| put_number(bytes, second))
                    .map(|()| 0)?,
                Access::Atomic(operation, ty) => {
                    let needs_global = operation != 8 && (ty.bytes() == 8 || ty.format().is_some());
                    self.update(place, address, ty.bytes(), needs_global, lane, |old| {
                        apply_atomic(operation, ty, old as u64, second as u64).into()
                    })?
                }
                Access::Swap { bytes } => self
                    .update(place, address, bytes.into(), false, lane, |old| if old == second { third } else { old })?,
                Access::Copy { bytes, fills } => {
                    self.start_copy(instruction, bytes.into(), fills, third != 0, lane).map(|()| 0)?
                }
                Access::CommitCopies => {
                    let groups = &mut self.warp.copies[lane];
                    groups.resize_with(groups.len().max(1) + 1, Vec::new);
                    0
                }
                Access::AwaitCopies => {
                    self.land_copies(lane, first as usize + 1);
                    0
                }
                Access::IsIn => (locate(Place::Generic, address).0 == locate(place, 0).0).into(),
            };
            self.warp.give(instruction, lane, [result, 0]);
        }
        Ok(())
    }

    /// Replaces a value in memory, and returns the old one.
    fn update(
        &mut self,
        place: Place,
        address: u64,
        size: usize,
        needs_global: bool,
        lane: usize,
        new: impl Fn(u128) -> u128,
    ) -> Result<u128> {
        let (space, _) = locate(place, address);
        if space == Space::Local || (needs_global && space != Space::Global) {
            return stop(FailureKind::Fault, lane, format!("{} memory has no such atomic operation", space.name()));
        }
        let bytes = self.reach(place, address, size, Kind::Atomic, lane)?;
        let old = number_from(bytes);
        put_number(bytes, new(old));
        Ok(old)
    }

    fn start_copy(
        &mut self,
        instruction: &Instruction,
        size: usize,
        fills: bool,
        reads: bool,
        lane: usize,
    ) -> Result<()> {
        let (to, from) = (self.address(instruction.sources[0], lane)?, self.address(instruction.sources[1], lane)?);
        let mut bytes = vec![0; size];
        let missing = if fills { from % size as u64 } else { 0 };
        if reads && missing == 0 {
            bytes.copy_from_slice(self.reach(Place::Global, from, size, Kind::Load, lane)?);
        } else if reads {
            for (byte, address) in bytes[..size - missing as usize].iter_mut().zip(from - missing..) {
                *byte = self.bytes(Space::Global, address, 1, Kind::Load, lane)?[0];
            }
        }
        self.reach(Place::Shared, to, size, Kind::Store, lane)?;
        let groups = &mut self.warp.copies[lane];
        groups.resize_with(groups.len().max(1), Vec::new);
        groups.iter_mut().next_back().into_iter().for_each(|open| open.push((to as usize, bytes.clone())));
        Ok(())
    }

    /// Lands a lane's groups of copies until so many are left, counting the one that is open.
    pub(super) fn land_copies(&mut self, lane: usize, left: usize) {
        let groups = &mut self.warp.copies[lane];
        for (address, bytes) in groups.drain(..groups.len().saturating_sub(left)).flatten() {
            self.shared[address..][..bytes.len()].copy_from_slice(&bytes);
        }
    }
}
