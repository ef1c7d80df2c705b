//! Phis that are trivial, equal to another, or of another width than their values.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::Gvn;
use crate::analysis::speculation::is_never_poison;

/// What the entries of a phi hold, besides the phi itself.
#[derive(Default)]
struct Entries {
    /// The last value that is not `undef`.
    value: Value,
    has_several_values: bool,
    has_undef: bool,
    has_back_edge: bool,
}

impl Gvn<'_> {
    pub(super) fn visit_phi(&mut self, phi: Value) {
        let cfg = self.b.cfg;
        let block = self.b.block;
        if cfg.epoch != self.b.f.state.cfg_epoch {
            let tables = &*self.tables;
            self.b.f.retain_entries(phi, |_, from| cfg.is_retreating(from, block) || tables.takes_edge(from, block));
        }
        self.number_operands(phi);
        let entries = self.survey_entries(phi);
        let inst = self.b.f[phi];
        if entries.value.is_none() {
            let undef = self.b.floating(Inst::undef(inst.ty));
            return self.replace(phi, undef);
        }
        if self.is_trivial(&entries) {
            return self.replace(phi, entries.value);
        }
        if self.memory.is_some()
            && let Some(cast) = self.common_cast(phi)
        {
            let resized = self.resize_phi(phi, cast);
            return self.replace(phi, resized);
        }
        let probe = self.b.expressions.find(&self.b.f, &inst);
        if self.b.f.block_of(probe.leader) == block {
            return self.replace(phi, probe.leader);
        }
        self.b.expressions.insert(probe, phi);
        if entries.has_back_edge {
            self.tables.open_phis.push(phi);
        }
        if inst.ty.is_int() || inst.ty.is_ptr() {
            self.b.ranges.set(phi, self.b.ranges.of_phi(&self.b.f, cfg, phi));
        }
    }

    #[inline]
    fn survey_entries(&self, phi: Value) -> Entries {
        let mut entries = Entries::default();
        for (operand, from) in self.b.f.entries_of(phi) {
            entries.has_back_edge |= self.b.cfg.is_retreating(from, self.b.block);
            if self.b.f[operand].op == Op::Undef {
                entries.has_undef = true;
            } else if operand != phi {
                entries.has_several_values |= entries.value.is_some() && entries.value != operand;
                entries.value = operand;
            }
        }
        entries
    }

    /// The cast from `i32` that gives every operand of a phi, if there is one.
    fn common_cast(&self, phi: Value) -> Option<Op> {
        let f = &self.b.f;
        if !matches!(f.ty(phi), Type::I64 | Type::I16 | Type::I8) {
            return None;
        }
        let mut operands = f.operands(phi).iter().map(|&operand| &f[operand]);
        let cast = operands.clone().map(|operand| operand.op).find(|&op| op != Op::Const)?;
        let is_cast = |operand: &Inst| match operand.op {
            Op::Const if cast == Op::SExt => i32::try_from(operand.bits() as i64).is_ok(),
            Op::Const => u32::try_from(operand.bits()).is_ok(),
            op => op == cast && f.ty(operand.args[0]) == Type::I32,
        };
        (matches!(cast, Op::ZExt | Op::SExt | Op::Trunc) && operands.all(is_cast)).then_some(cast)
    }

    /// phi(cast a, cast b) = cast phi(a, b). That takes one register, and the cast may fold into its uses.
    fn resize_phi(&mut self, phi: Value, cast: Op) -> Value {
        let blocks = SmallVec::<[Block; 4]>::from_slice(self.b.f.blocks_of(phi));
        let mut operands = SmallVec::<[Value; 4]>::from_slice(self.b.f.operands(phi));
        for operand in &mut operands {
            let inst = self.b.f[*operand];
            *operand = if inst.op == Op::Const { self.b.constant(Type::I32, inst.bits()) } else { inst.args[0] };
        }
        self.b.ranges.push(ValueRange::default());
        let resized = self.b.f.add_phi(self.b.block, Type::I32, &operands, &blocks);
        self.visit_phi(resized);
        if self.after_phis.is_none() {
            self.after_phis = self.b.f.first_after_phis(self.b.block);
        }
        self.b.next = self.after_phis;
        self.b.f.count("gvn.resized-phis", 1);
        self.b.cast(cast, self.b.f.resolve(resized), self.b.f.ty(phi))
    }

    /// Whether the phi's one value can take its place.
    fn is_trivial(&self, entries: &Entries) -> bool {
        // Poison is worse than `undef`, so it cannot stand for that.
        if entries.has_several_values || entries.has_undef && !is_never_poison(&self.b.f, entries.value) {
            return false;
        }
        let is_on_every_edge = !entries.has_undef && !entries.has_back_edge;
        is_on_every_edge || self.b.f.block_of(entries.value) != self.b.block && self.b.is_available(entries.value)
    }
}
