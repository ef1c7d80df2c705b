//! Operations on vectors, part by part where they can be and otherwise lane by lane.

use heddle_components::prelude::*;

use super::{Parts, Splitter, is_scalar, wide};

/// Whether a pair of 16-bit floats can do this in one instruction.
fn has_packed_form(op: Op) -> bool {
    use Op::*;
    matches!(op, FAdd | FSub | FMul | Fma | FNeg | FAbs | FMin | FMax | FMinimum | FMaximum)
}

fn is_in_pairs(ty: Type) -> bool {
    ty.is_vector() && ty.lanes().is_multiple_of(2) && ty.scalar().vector(2).is_packed()
}

impl Splitter<'_, '_, '_> {
    /// Whether this is an instruction on values that fit a register, that scalar form allows.
    pub(super) fn stays_packed(&self, inst: &Inst) -> bool {
        let f = &*self.b.f;
        inst.ty.fits_register()
            && inst.operands(&f.state.pool).iter().all(|&operand| f.ty(operand).fits_register())
            && match inst.op {
                Op::ExtractLane => f.constant(inst.args[1]).is_some_and(|index| index < 2),
                Op::Select | Op::Phi | Op::Freeze | Op::Load | Op::Store | Op::Bitcast | Op::Build | Op::Rmw => true,
                op => has_packed_form(op),
            }
    }

    pub(super) fn works_on_parts(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::Freeze | Op::And | Op::Or | Op::Xor => true,
            Op::Select => self.b.f.ty(inst.args[0]) == Type::I1,
            op => has_packed_form(op),
        }
    }

    pub(super) fn part_by_part(&mut self, inst: &Inst) -> Parts {
        let mut result = Parts::new();
        for (index, ty) in self.part_types(inst.ty).into_iter().enumerate() {
            let mut part = Inst { ty, ..*inst };
            for operand in part.operands_mut(&mut []) {
                *operand = self.some_parts(*operand, index, 1)[0];
            }
            result.push(self.b.emit(part));
        }
        result
    }

    /// Also for a wide integer, which is one lane.
    pub(super) fn lane_by_lane(&mut self, inst: &Inst) -> Result<Parts> {
        let mut lanes = Parts::new();
        for index in 0..inst.ty.lanes().max(1) {
            let mut scalar = Inst { ty: inst.ty.scalar(), ..*inst };
            let mut operands = <[Parts; 3]>::default();
            let mut is_wide = !is_scalar(scalar.ty);
            for (operand, parts) in scalar.operands_mut(&mut []).iter_mut().zip(&mut operands) {
                *parts = self.lane(*operand, index);
                is_wide |= parts.len() > 1;
                *operand = parts[0];
            }
            if !is_wide {
                lanes.push(self.b.emit(scalar));
            } else if matches!(inst.op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem) {
                lanes.extend(self.divide(&scalar, &operands[0], &operands[1]));
            } else {
                lanes.extend(wide::operate(&mut self.b, &scalar, &operands)?);
            }
            self.check_growth()?;
        }
        Ok(self.join_lanes(inst.ty, lanes))
    }

    /// The parts of one lane. A scalar is every lane of itself.
    fn lane(&mut self, vector: Value, index: u32) -> Parts {
        let ty = self.b.f.ty(vector);
        if !ty.is_vector() {
            return self.parts(vector);
        }
        if is_in_pairs(ty) {
            let pair = self.some_parts(vector, index as usize / 2, 1)[0];
            return Parts::from_slice(&[self.half_of(pair, index % 2)]);
        }
        let count = ty.bits().div_ceil(64) as usize;
        self.some_parts(vector, index as usize * count, count)
    }

    fn half_of(&mut self, pair: Value, index: u32) -> Value {
        let inst = self.b.f[pair];
        let ty = self.b.f.ty(pair).scalar();
        match inst.op {
            Op::Build => self.b.f.operands(pair)[index as usize],
            Op::Const => self.b.constant(ty, inst.bits() >> (16 * index)),
            Op::Undef => self.b.f.add_undef(ty),
            _ => {
                let index = self.b.constant(Type::I32, index.into());
                self.b.emit(Inst::new(Op::ExtractLane, ty, [pair, index]))
            }
        }
    }

    /// The parts of a vector, from those of its lanes.
    fn join_lanes(&mut self, ty: Type, lanes: Parts) -> Parts {
        if !is_in_pairs(ty) {
            return lanes;
        }
        let build = |pair| {
            let inst = self.b.f.list(Op::Build, ty.scalar().vector(2), pair, &[]);
            self.b.emit(inst)
        };
        lanes.chunks(2).map(build).collect()
    }

    pub(super) fn build_vector(&mut self, build: Value) -> Parts {
        let lanes = self.operand_parts(build);
        self.join_lanes(self.b.f.ty(build), lanes)
    }

    /// Whether a variable index names this lane.
    fn is_lane(&mut self, index: Value, lane: u32) -> Value {
        if u64::from(lane) > self.b.f.ty(index).mask() {
            return self.b.constant(Type::I1, 0);
        }
        self.b.icmp_with(Cond::Eq, index, lane.into())
    }

    // An index past the last lane gives poison, so any lane will do for it.
    fn constant_lane(&self, vector: Value, index: Value) -> Option<u32> {
        self.b.f.constant(index).map(|index| (index % u64::from(self.b.f.ty(vector).lanes())) as u32)
    }

    pub(super) fn extract_lane(&mut self, vector: Value, index: Value) -> Parts {
        let index = self.parts(index)[0];
        if let Some(lane) = self.constant_lane(vector, index) {
            return self.lane(vector, lane);
        }
        let mut chosen = self.lane(vector, 0);
        for lane in 1..self.b.f.ty(vector).lanes() {
            let matches = self.is_lane(index, lane);
            let parts = self.lane(vector, lane);
            chosen = wide::select(&mut self.b, matches, &parts, &chosen);
        }
        chosen
    }

    pub(super) fn insert_lane(&mut self, value: Value, vector: Value, new: Value, index: Value) {
        let ty = self.b.f.ty(vector);
        let index = self.parts(index)[0];
        let parts = self.parts(new);
        match self.constant_lane(vector, index) {
            Some(lane) if is_in_pairs(ty) => {
                let mut halves = self.lane(vector, lane ^ 1);
                halves.insert(lane as usize % 2, new);
                let pair = self.join_lanes(ty, halves);
                self.define_as_update(value, vector, lane as usize / 2, &pair);
            }
            Some(lane) => self.define_as_update(value, vector, lane as usize * parts.len(), &parts),
            None => {
                let mut lanes = Parts::new();
                for lane in 0..ty.lanes() {
                    let matches = self.is_lane(index, lane);
                    let old = self.lane(vector, lane);
                    lanes.extend(wide::select(&mut self.b, matches, &parts, &old));
                }
                let parts = self.join_lanes(ty, lanes);
                self.define(value, &parts);
            }
        }
    }
}
