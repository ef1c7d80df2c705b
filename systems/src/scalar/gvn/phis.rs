//! Phis that are trivial, or equal to another.

use heddle_components::prelude::*;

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
