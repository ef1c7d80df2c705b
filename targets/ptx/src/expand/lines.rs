//! Source lines: a location directive wherever the line changes, with the calls that the code was inlined into.

use heddle_components::machine::*;
use heddle_components::prelude::*;

use super::Expander;

/// What has `inlined_at`.
const INLINED_LOCATIONS: Needs = ANY.ptx(72);

#[derive(Default)]
pub struct Lines {
    enabled: bool,
    last: Loc,
    /// ptxas wants to have seen a call's own `.loc` before one that names it.
    stated: Table<Loc, bool>,
    /// A location, and then the calls around it that have not been stated.
    chain: Vec<Loc>,
}

impl Lines {
    pub fn start(&mut self, f: &Func) {
        self.enabled = f.settings().line_info && !f.state.locations.is_empty();
        self.last = Loc(0);
        self.stated.reset(f.state.locations.len(), false);
    }
}

impl Expander<'_> {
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
        let locations = &self.f.state.locations;
        let lines = &mut self.scratch.lines;
        // ptxas gives no address to the label of a scope that follows a `.loc` of line 0.
        if loc.0 == 0 || (self.emitted.scopes.is_some() && locations[loc.index()].line == 0) {
            return;
        }
        let previous = std::mem::replace(&mut lines.last, loc);
        if previous == loc || locations[previous.index()] == locations[loc.index()] {
            return;
        }
        let mut next = loc;
        while next == loc || (next.0 != 0 && !lines.stated[next]) {
            lines.stated[next] = true;
            lines.chain.push(next);
            next = locations[next.index()].inlined_at;
        }
        while let Some(loc) = self.scratch.lines.chain.pop() {
            let call = locations[loc.index()].inlined_at;
            if call.0 != 0 && self.can_use(INLINED_LOCATIONS) {
                self.push(Opcode::new(Operation::Location), &[Operand::Location(loc), Operand::Location(call)]);
            } else {
                self.push(Opcode::new(Operation::Location), &[Operand::Location(loc)]);
            }
        }
    }
}
