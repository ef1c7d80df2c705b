//! What DWARF needs of a function: labels where the source scope changes, and the places of variables.

use heddle_components::debug::DebugId;
use heddle_components::machine::{Label, LabelKind};
use heddle_components::prelude::*;

use super::Expander;
use crate::emitted::{Declared, Scopes};

fn scope_label(number: usize) -> Label {
    Label { kind: LabelKind::Scope, number: number as u32 }
}

impl Expander<'_> {
    pub(super) fn open_scopes(&mut self) {
        let locations = &self.f.state.locations;
        if self.f.settings().level == Level::O0 && locations.iter().any(|location| location.scope.0 != 0) {
            self.emitted.scopes = Some(Box::new(Scopes { locations: locations.clone(), ..Scopes::default() }));
            self.locate_entry();
            self.place_label(scope_label(0));
        }
    }

    #[inline]
    pub(super) fn enter_scope(&mut self, loc: Loc) {
        let Some(scopes) = &mut self.emitted.scopes else { return };
        let location = &scopes.locations[loc.index()];
        let is_same_scope = |last: &Loc| {
            let last = &scopes.locations[last.index()];
            last.scope == location.scope && last.inlined_at == location.inlined_at
        };
        if loc.0 != 0 && !scopes.runs.last().is_some_and(is_same_scope) {
            scopes.runs.push(loc);
            let label = scope_label(scopes.runs.len());
            self.place_label(label);
        }
    }

    pub(super) fn close_scopes(&mut self) {
        let f = self.f;
        let Some(scopes) = &mut self.emitted.scopes else { return };
        let values = self.cfg.order.iter().flat_map(|&block| f.values_of(block));
        for declare in values.filter(|&value| f[value].op == Op::Declare) {
            let inst = &f[declare];
            let mut object = inst.args[0];
            while f[object].op == Op::SpaceCast {
                object = f[object].args[0];
            }
            let is_in_frame = f[object].op == Op::Alloca && self.selection.uses[object] != 0;
            scopes.variables.push(Declared {
                variable: DebugId(inst.imm),
                call: scopes.locations[f.loc(declare).index()].inlined_at,
                offset: is_in_frame.then(|| self.scratch.frame.offsets[object]),
                indirect: inst.aux != 0,
            });
        }
        let end = scope_label(scopes.runs.len() + 1);
        self.place_label(end);
    }
}
