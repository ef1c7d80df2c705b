//! What DWARF needs from a function's text: labels where the source scope changes, and the places of variables.

use heddle_components::debug::DebugId;
use heddle_components::prelude::*;
use slotmap::Key;

use super::Emitter;
use crate::text::{Put, put};

#[derive(Debug, Default)]
pub struct Scopes {
    pub locations: Vec<Location>,
    /// A location in each stretch of code that has one scope. Stretch `n` starts at label `n + 1`; label 0 starts
    /// the function, and the label after the last stretch's ends it.
    pub stretches: Vec<Loc>,
    pub variables: Vec<Declared>,
}

#[derive(Clone, Copy, Debug)]
pub struct Declared {
    pub variable: DebugId,
    /// The call that the variable's function was inlined into.
    pub call: Loc,
    /// In the frame.
    pub offset: Option<u64>,
    /// Whether that place holds the variable's address.
    pub indirect: bool,
}

/// A label of a function. The debug sections name it, so it is unique in the module.
#[derive(Clone, Copy)]
pub struct ScopeLabel(pub SymbolId, pub usize);

impl Put for ScopeLabel {
    fn put(self, out: &mut Vec<u8>) {
        put!(out, "$L__scope", self.0.data().as_ffi() as u32, "_", self.1);
    }
}

impl Emitter<'_, '_> {
    pub(super) fn open_scopes(&mut self) {
        let locations = &self.f.state.locations;
        if self.f.settings().level == Level::O0 && locations.iter().any(|location| location.scope.0 != 0) {
            self.emitted.scopes = Some(Box::new(Scopes { locations: locations.clone(), ..Scopes::default() }));
            self.locate_entry();
            put!(&mut self.out, ScopeLabel(self.f.symbol, 0), ":\n");
        }
    }

    #[inline]
    pub(super) fn enter_scope(&mut self, loc: Loc) {
        let Some(scopes) = &mut self.emitted.scopes else { return };
        let key = |loc: Loc| (scopes.locations[loc.index()].scope, scopes.locations[loc.index()].inlined_at);
        if loc.0 != 0 && scopes.stretches.last().is_none_or(|&last| key(last) != key(loc)) {
            scopes.stretches.push(loc);
            put!(&mut self.out, ScopeLabel(self.f.symbol, scopes.stretches.len()), ":\n");
        }
    }

    pub(super) fn close_scopes(&mut self) {
        let (f, Some(scopes)) = (self.f, &mut self.emitted.scopes) else { return };
        put!(&mut self.out, ScopeLabel(f.symbol, scopes.stretches.len() + 1), ":\n");
        for value in self.cfg.order.iter().flat_map(|&block| f.values_of(block)).filter(|&it| f[it].op == Op::Declare) {
            let (inst, mut object) = (&f[value], f[value].args[0]);
            while f[object].op == Op::SpaceCast {
                object = f[object].args[0];
            }
            let in_frame = f[object].op == Op::Alloca && self.selection.uses[object] != 0;
            scopes.variables.push(Declared {
                variable: DebugId(inst.imm),
                call: scopes.locations[f.loc(value).index()].inlined_at,
                offset: in_frame.then(|| self.scratch.frame.offsets[object]),
                indirect: inst.aux != 0,
            });
        }
    }
}
