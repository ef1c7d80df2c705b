//! The members of structs and arrays, and the lanes of vectors.

use heddle_components::limits;
use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::Builder;

impl Builder<'_> {
    /// The type of the member at `indices`, and the number of its first leaf.
    fn member(&self, aggregate: Type, indices: &[u64]) -> Result<(Type, u32)> {
        let types = self.types();
        if types.leaf_count(aggregate) > limits::VALUE_PARTS {
            return Err(Error::limit(format!("a value takes more than {} registers", limits::VALUE_PARTS)));
        }
        let missing = || Error::invalid(format!("{} has no member at {indices:?}", types.name(aggregate)));
        if indices.is_empty() {
            return Err(missing());
        }
        let mut ty = aggregate;
        let mut first_leaf = 0;
        for &index in indices {
            let field = types.field(ty, index).ok_or_else(missing)?;
            ty = field.ty;
            first_leaf += field.first_leaf as u32;
        }
        Ok((ty, first_leaf))
    }

    pub fn extract_value(&mut self, aggregate: Value, indices: &[u64]) -> Result<Value> {
        let (ty, leaf) = self.member(self.ty(aggregate), indices)?;
        Ok(self.emit(Inst::new(Op::ExtractValue, ty, [aggregate]).with_imm(leaf)))
    }

    pub fn insert_value(&mut self, aggregate: Value, member: Value, indices: &[u64]) -> Result<Value> {
        let (ty, leaf) = self.member(self.ty(aggregate), indices)?;
        if ty != self.ty(member) {
            let wanted = self.types().name(ty);
            let given = self.types().name(self.ty(member));
            return Err(Error::invalid(format!("`insertvalue` puts {given} where {wanted} belongs")));
        }
        Ok(self.emit(Inst::new(Op::InsertValue, self.ty(aggregate), [aggregate, member]).with_imm(leaf)))
    }

    pub fn extract_lane(&mut self, vector: Value, index: Value) -> Value {
        self.emit(Inst::new(Op::ExtractLane, self.ty(vector).scalar(), [vector, index]))
    }

    pub fn insert_lane(&mut self, vector: Value, lane: Value, index: Value) -> Value {
        self.emit(Inst::new(Op::InsertLane, self.ty(vector), [vector, lane, index]))
    }

    /// A lane of a vector, seen through constants. A scalar stands for each lane.
    pub(super) fn lane(&mut self, vector: Value, index: u32) -> Value {
        let inst = self.body[vector];
        match inst.op {
            _ if !inst.ty.is_vector() => vector,
            Op::Build => self.body.pool[inst.operand_span()][index as usize],
            Op::Undef => self.undef(inst.ty.scalar()),
            Op::Zero => self.zero(inst.ty.scalar()),
            _ => {
                let index = self.number(Type::I32, index.into());
                self.extract_lane(vector, index)
            }
        }
    }

    /// A vector of what `make` gives for each lane; for 0 lanes, the scalar that it gives.
    pub(super) fn by_lane(
        &mut self,
        lanes: u32,
        mut make: impl FnMut(&mut Self, u32) -> Result<Value>,
    ) -> Result<Value> {
        if lanes == 0 {
            return make(self, 0);
        }
        let mut members = SmallVec::<[Value; 16]>::new();
        for lane in 0..lanes {
            members.push(make(self, lane)?);
        }
        Ok(self.emit_list(Op::Build, self.ty(members[0]).vector(lanes), &members))
    }

    pub fn shuffle(&mut self, first: Value, second: Value, mask: Value) -> Result<Value> {
        let ty = self.ty(first);
        let mask_type = self.ty(mask);
        let invalid = || Error::invalid("`shufflevector` needs two vectors of one type, and a constant mask in range");
        if !ty.is_vector() || self.ty(second) != ty || !mask_type.is_vector() || mask_type.scalar() != Type::I32 {
            return Err(invalid());
        }
        self.by_lane(mask_type.lanes(), |this, lane| {
            let index = this.lane(mask, lane);
            match (this.body[index].op, this.body[index].bits() as u32) {
                (Op::Undef, _) => Ok(this.undef(ty.scalar())),
                (Op::Const, index) if index < ty.lanes() => Ok(this.lane(first, index)),
                (Op::Const, index) if index < ty.lanes() * 2 => Ok(this.lane(second, index - ty.lanes())),
                _ => Err(invalid()),
            }
        })
    }

    /// `None` unless `vector` is one.
    pub(super) fn lanes_of(&mut self, vector: Value) -> Option<Vec<Value>> {
        let count = self.ty(vector).lanes();
        (count != 0).then(|| (0..count).map(|index| self.lane(vector, index)).collect())
    }

    /// The lanes of a mask that has `count` of them.
    pub(super) fn mask_lanes(&mut self, mask: Value, count: usize) -> Option<Vec<Value>> {
        self.lanes_of(mask).filter(|lanes| lanes.len() == count)
    }

    /// `None` for too few or too many lanes.
    pub(super) fn vector_of(&mut self, lanes: &[Value]) -> Option<Value> {
        let ty = self.layout().vector(self.ty(*lanes.first()?), lanes.len() as u64).ok()?;
        Some(self.emit_list(Op::Build, ty, lanes))
    }
}
