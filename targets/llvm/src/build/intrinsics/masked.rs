//! The intrinsics that load and store vectors lane by lane.
//!
//! They take no branch: a lane that is masked off goes to a spare stack object instead.

use heddle_components::prelude::*;

use super::overflow::Signedness;
use crate::build::{Builder, CallSite};
use crate::model::attributes::alignment;

#[derive(Clone, Copy)]
pub enum MaskedIntrinsic {
    /// From one pointer, or from a vector of them.
    Load,
    Store,
    /// The active lanes lie side by side in memory.
    ExpandLoad,
    CompressStore,
    /// Updates the number that each lane points to.
    Histogram(Op),
    SaturatingHistogram,
    MatrixLoad,
    MatrixStore,
}

impl MaskedIntrinsic {
    /// `name` lacks `llvm.` and its types.
    pub fn of(name: &str) -> Option<Self> {
        Some(match name {
            "masked.load" | "masked.gather" => Self::Load,
            "masked.store" | "masked.scatter" => Self::Store,
            "masked.expandload" => Self::ExpandLoad,
            "masked.compressstore" => Self::CompressStore,
            "experimental.vector.histogram.add" => Self::Histogram(Op::Add),
            "experimental.vector.histogram.umax" => Self::Histogram(Op::UMax),
            "experimental.vector.histogram.umin" => Self::Histogram(Op::UMin),
            "experimental.vector.histogram.uadd.sat" => Self::SaturatingHistogram,
            "matrix.column.major.load" => Self::MatrixLoad,
            "matrix.column.major.store" => Self::MatrixStore,
            _ => return None,
        })
    }
}

/// Where the lanes of a vector lie.
#[derive(Clone, Copy)]
pub enum Placement {
    /// At a vector of pointers, or side by side from one pointer.
    At(Value),
    /// Side by side from this pointer, with no room for those that are masked off.
    Packed(Value),
    /// From this pointer, so many bytes apart.
    Strided(Value, Value),
}

impl Builder<'_> {
    /// `None` where the arguments do not suit the intrinsic.
    pub(super) fn expand_masked(&mut self, kind: MaskedIntrinsic, site: &CallSite) -> Option<Value> {
        use MaskedIntrinsic::*;
        // Until LLVM 22, the alignment was an argument.
        let stated = |at: usize| site.arguments.params[at].align;
        let given = |bytes: Value| alignment(self.constant_bits(bytes)?).ok();
        let (data, placement, mask, align) = match (kind, &site.arguments.values[..]) {
            (Load, &[pointers, mask, data]) => (data, Placement::At(pointers), mask, stated(0)),
            (Load, &[pointers, align, mask, data]) => (data, Placement::At(pointers), mask, given(align)),
            (Store, &[data, pointers, mask]) => (data, Placement::At(pointers), mask, stated(1)),
            (Store, &[data, pointers, align, mask]) => (data, Placement::At(pointers), mask, given(align)),
            (ExpandLoad, &[pointer, mask, data]) => (data, Placement::Packed(pointer), mask, stated(0)),
            (CompressStore, &[data, pointer, mask]) => (data, Placement::Packed(pointer), mask, stated(1)),
            (Histogram(_) | SaturatingHistogram, &[pointers, step, mask]) => {
                return self.histogram(kind, pointers, step, mask);
            }
            (MatrixLoad | MatrixStore, _) => return self.access_matrix(kind, site),
            _ => return None,
        };
        let active = self.mask_lanes(mask, self.ty(data).lanes() as usize)?;
        match kind {
            Load | ExpandLoad => self.load_lanes(placement, align.unwrap_or(0), &active, data),
            _ => self.store_lanes(placement, align.unwrap_or(0), &active, data),
        }
    }

    /// The lanes that are not `active` come from `rest`.
    pub(super) fn load_lanes(
        &mut self,
        placement: Placement,
        align: u8,
        active: &[Value],
        rest: Value,
    ) -> Option<Value> {
        let ty = self.ty(rest).scalar();
        let mut lanes = self.mask_lanes(rest, active.len())?;
        let (addresses, align) = self.guarded_addresses(placement, align, active, ty)?;
        for ((lane, address), &is_active) in lanes.iter_mut().zip(addresses).zip(active) {
            let loaded = self.load(ty, address, Some(align), Flags::empty());
            *lane = self.select(Flags::empty(), is_active, loaded, *lane);
        }
        self.vector_of(&lanes)
    }

    pub(super) fn store_lanes(
        &mut self,
        placement: Placement,
        align: u8,
        active: &[Value],
        data: Value,
    ) -> Option<Value> {
        let lanes = self.mask_lanes(data, active.len())?;
        let (addresses, align) = self.guarded_addresses(placement, align, active, self.ty(data).scalar())?;
        for (lane, address) in lanes.into_iter().zip(addresses) {
            self.store(address, lane, Some(align), Flags::empty());
        }
        Some(Value::NONE)
    }

    /// A generic address for each lane of type `lane`, and the alignment that they all have.
    fn guarded_addresses(
        &mut self,
        placement: Placement,
        align: u8,
        active: &[Value],
        lane: Type,
    ) -> Option<(Vec<Value>, u8)> {
        let (Placement::At(base) | Placement::Packed(base) | Placement::Strided(base, _)) = placement;
        if self.ty(base).kind() != TypeKind::Ptr {
            return None;
        }
        let mut align = align.min(self.types().align(lane));
        let mut addresses = Vec::new();
        match placement {
            Placement::At(pointers) if self.ty(pointers).is_vector() => {
                addresses = self.mask_lanes(pointers, active.len())?;
            }
            _ if self.ty(base).is_vector() => return None,
            Placement::Strided(_, stride) if self.ty(stride).is_int() => {
                let stride = self.resize(Op::SExt, stride, self.ty(base).as_int());
                for index in 0..active.len() {
                    let bytes = self.binary_imm(Op::Mul, stride, index as i64);
                    addresses.push(self.binary(Op::PtrAdd, base, bytes));
                }
            }
            Placement::At(_) if lane.bits().is_multiple_of(8) => {
                let size = u64::from(lane.bytes());
                addresses.extend((0..active.len() as u64).map(|index| self.offset(base, index * size, Flags::empty())));
                align = align_at(align, size as i64);
            }
            Placement::Packed(mut next) => {
                let size = self.layout().size(lane);
                for &is_active in active {
                    addresses.push(next);
                    let after = self.offset(next, size, Flags::empty());
                    next = self.select(Flags::empty(), is_active, after, next);
                }
                align = align_at(align, size as i64);
            }
            _ => return None,
        }
        let spare = self.stack_object(lane.bytes(), align);
        for (address, &is_active) in addresses.iter_mut().zip(active) {
            let generic = self.generic_pointer(*address);
            *address = self.select(Flags::empty(), is_active, generic, spare);
        }
        Some((addresses, align))
    }

    fn histogram(&mut self, kind: MaskedIntrinsic, pointers: Value, step: Value, mask: Value) -> Option<Value> {
        let ty = Some(self.ty(step)).filter(|ty| ty.is_int())?;
        let active = self.mask_lanes(mask, self.ty(pointers).lanes() as usize)?;
        let (addresses, align) =
            self.guarded_addresses(Placement::At(pointers), self.layout().align(ty), &active, ty)?;
        for address in addresses {
            let old = self.load(ty, address, Some(align), Flags::empty());
            let new = match kind {
                MaskedIntrinsic::Histogram(op) => self.binary(op, old, step),
                _ => self.saturate(Op::Add, Signedness::Unsigned, old, step),
            };
            self.store(address, new, Some(align), Flags::empty());
        }
        Some(Value::NONE)
    }

    fn access_matrix(&mut self, kind: MaskedIntrinsic, site: &CallSite) -> Option<Value> {
        let is_store = matches!(kind, MaskedIntrinsic::MatrixStore);
        let (stored, rest) = site.arguments.values.split_at_checked(if is_store { 1 } else { 0 })?;
        let &[base, stride, volatile, rows, columns] = rest else { return None };
        let ty = stored.first().map_or(site.result.ty, |&matrix| self.ty(matrix));
        let rows = self.constant_bits(rows)?;
        let columns = self.constant_bits(columns)?;
        if !ty.is_vector() || !self.ty(stride).is_int() || rows.checked_mul(columns)? != ty.lanes().into() {
            return None;
        }
        let flags = self.volatility(volatile)?;
        let element_align = self.layout().align(ty.scalar());
        let align = site.arguments.params[stored.len()].align.unwrap_or(element_align).min(element_align);
        let mut loaded = Vec::new();
        for column in 0..columns {
            let skipped = self.binary_imm(Op::Mul, stride, column as i64);
            let start = self.index(ty.scalar(), Flags::empty(), base, &[skipped]).ok()?;
            for row in 0..rows {
                let address = self.offset(start, row * self.layout().size(ty.scalar()), Flags::empty());
                if let Some(&matrix) = stored.first() {
                    let element = self.lane(matrix, (column * rows + row) as u32);
                    self.store(address, element, Some(align), flags);
                } else {
                    loaded.push(self.load(ty.scalar(), address, Some(align), flags));
                }
            }
        }
        if is_store { Some(Value::NONE) } else { self.vector_of(&loaded) }
    }
}
