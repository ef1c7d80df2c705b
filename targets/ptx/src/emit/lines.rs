//! Source lines: `.loc` directives, with the calls that the code was inlined into.

use heddle_components::prelude::*;

use super::Emitter;
use crate::features::ANY;
use crate::text::put;

/// A place in a function's text where the module's number for `name` goes.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub at: usize,
    pub kind: MarkKind,
    pub name: Str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    File,
    Function,
}

#[derive(Default)]
pub struct Lines {
    enabled: bool,
    last: Loc,
    /// ptxas wants to have seen a call's own `.loc` before one that names it.
    printed: Table<Loc, bool>,
    chain: Vec<Loc>,
}

impl Lines {
    pub fn start(&mut self, f: &Func) {
        self.enabled = f.settings().line_info && !f.state.locations.is_empty();
        self.last = Loc(0);
        self.printed.reset(f.state.locations.len(), false);
    }
}

impl Emitter<'_, '_> {
    /// Gives the code that loads the parameters the line of the function's first instruction that has one.
    pub(super) fn locate_entry(&mut self) {
        let f = self.f;
        if self.scratch.lines.enabled
            && let Some(mut loc) = f.values_of(Block::ENTRY).map(|value| f.loc(value)).find(|loc| loc.0 != 0)
        {
            while f.state.locations[loc.index()].inlined_at.0 != 0 {
                loc = f.state.locations[loc.index()].inlined_at;
            }
            self.move_to(loc);
        }
    }

    #[inline]
    pub(super) fn locate(&mut self, value: Value) {
        if self.scratch.lines.enabled {
            self.move_to(self.f.loc(value));
            self.enter_scope(self.f.loc(value));
        }
    }

    fn move_to(&mut self, loc: Loc) {
        let (locations, lines) = (&self.f.state.locations, &mut self.scratch.lines);
        // ptxas gives no address to the label of a scope that follows a `.loc` of line 0.
        if self.emitted.scopes.is_some() && locations[loc.index()].line == 0 {
            return;
        }
        if loc.0 == 0 || locations[loc.index()] == locations[std::mem::replace(&mut lines.last, loc).index()] {
            return;
        }
        let mut next = loc;
        while next == loc || (next.0 != 0 && !lines.printed[next]) {
            lines.printed[next] = true;
            lines.chain.push(next);
            next = locations[next.index()].inlined_at;
        }
        while let Some(loc) = self.scratch.lines.chain.pop() {
            let location = &locations[loc.index()];
            put!(&mut self.out, "\t.loc ");
            self.put_location(location);
            if location.inlined_at.0 != 0 && self.can_use(ANY.ptx(72)) {
                put!(&mut self.out, ", function_name $L__info_string");
                self.emitted.marks.push(Mark { at: self.out.len(), kind: MarkKind::Function, name: location.function });
                put!(&mut self.out, ", inlined_at ");
                self.put_location(&locations[location.inlined_at.index()]);
            }
            put!(&mut self.out, "\n");
        }
    }

    fn put_location(&mut self, location: &Location) {
        self.emitted.marks.push(Mark { at: self.out.len(), kind: MarkKind::File, name: location.file });
        put!(&mut self.out, " ", location.line, " ", location.column);
    }
}
