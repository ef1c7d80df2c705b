//! Proves that an allocation keeps the data flow and the limit, without using the allocator's liveness or graph.
//!
//! It works backwards with demands: "this place must hold that variable of the original code". A read makes one,
//! a move passes it on to the move's source, and the variable's own definition meets it. Any other write to the
//! place, and any write of the variable that goes elsewhere, is a fault.

use std::collections::BTreeSet;

use heddle_components::prelude::*;

use super::code::{Code, Role, Statement, Variable};

/// A run of units: in the registers, or in the spill area.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    in_memory: bool,
    first: u32,
    width: u32,
}

impl Place {
    fn overlaps(self, other: Self) -> bool {
        self.in_memory == other.in_memory
            && self.first < other.first + other.width
            && other.first < self.first + self.width
    }
}

#[derive(Clone, Default)]
struct Demands {
    by_place: BTreeSet<(Place, Variable)>,
    by_variable: BTreeSet<(Variable, Place)>,
}

const LOWEST: Place = Place { in_memory: false, first: 0, width: 0 };

impl Demands {
    fn insert(&mut self, place: Place, variable: Variable) -> bool {
        self.by_variable.insert((variable, place));
        self.by_place.insert((place, variable))
    }

    /// Removes and returns the demands on anything that overlaps `place`.
    fn take_place(&mut self, place: Place) -> Vec<(Place, Variable)> {
        let from = (Place { first: place.first.saturating_sub(3), width: 0, ..place }, Variable(0));
        let to = (Place { first: place.first + place.width, width: 0, ..place }, Variable(0));
        let found: Vec<_> = self.by_place.range(from..to).copied().filter(|(other, _)| other.overlaps(place)).collect();
        found.iter().for_each(|&(place, variable)| self.remove(place, variable));
        found
    }

    /// Removes the demands for `variable`, and returns their places.
    fn take_variable(&mut self, variable: Variable) -> Vec<Place> {
        let span = (variable, LOWEST)..(Variable(variable.0 + 1), LOWEST);
        let found: Vec<_> = self.by_variable.range(span).map(|&(_, place)| place).collect();
        found.iter().for_each(|&place| self.remove(place, variable));
        found
    }

    fn remove(&mut self, place: Place, variable: Variable) {
        self.by_variable.remove(&(variable, place));
        self.by_place.remove(&(place, variable));
    }

    /// The units of the registers that are in demand, together with `others`.
    fn pressure(&self, others: impl Iterator<Item = Place>) -> u32 {
        let registers = self.by_place.iter().map(|&(place, _)| place).take_while(|place| !place.in_memory);
        registers.chain(others).collect::<BTreeSet<_>>().iter().map(|place| place.width).sum()
    }
}

struct Checker<'c> {
    original: &'c Code,
    allocated: &'c Code,
    colours: &'c Table<Variable, u32>,
    limit: u32,
    /// How many statements of the original code write each variable.
    writers: Vec<u32>,
}

pub fn check(original: &Code, allocated: &Code, colours: &Table<Variable, u32>, limit: u32) -> Result<(), String> {
    let is_original =
        |statement: &&Statement| !matches!(statement.role, Role::Spill(_) | Role::Reload(_) | Role::Recompute);
    for (before, after) in original.blocks.iter().zip(&allocated.blocks) {
        if !allocated.statements[after.clone()]
            .iter()
            .filter(is_original)
            .map(|it| it.origin as usize)
            .eq(before.clone())
        {
            return Err("a block does not have its original statements".to_owned());
        }
    }
    let mut writers = vec![0; original.variable_count()];
    original.operands.iter().for_each(|operand| writers[operand.variable.index()] += u32::from(operand.writes));
    let checker = Checker { original, allocated, colours, limit, writers };

    let mut at_end = vec![Demands::default(); original.blocks.len()];
    let mut pending: BTreeSet<usize> = (0..original.blocks.len()).collect();
    while let Some(block) = pending.pop_last() {
        let mut demands = at_end[block].clone();
        for statement in allocated.statements[allocated.blocks[block].clone()].iter().rev() {
            checker
                .step(statement, &mut demands)
                .map_err(|fault| format!("{fault} at statement {}", statement.origin))?;
        }
        for from in original.predecessors.of(Block::new(block)) {
            for &(place, variable) in &demands.by_place {
                if at_end[from.index()].insert(place, variable) {
                    pending.insert(from.index());
                }
            }
        }
    }
    Ok(())
}

impl Checker<'_> {
    fn step(&self, statement: &Statement, demands: &mut Demands) -> Result<(), &'static str> {
        let place =
            |variable| Place { in_memory: false, first: self.colours[variable], width: self.allocated.width(variable) };
        let origin = &self.original.statements[statement.origin as usize];
        let (now, before) = (self.allocated.operands_of(statement), self.original.operands_of(origin));
        let pairs = |writes: bool| {
            let chosen = now.iter().zip(before).filter(move |(_, old)| old.writes == writes);
            chosen.map(|(new, old)| (place(new.variable), old.variable))
        };
        let slot = |offset: u32| Place { in_memory: true, first: offset / 4, ..place(now[0].variable) };
        let written = self.allocated.named(statement, true).map(place);
        let early = self.allocated.named(statement, false).map(place).filter(|_| statement.writes_early());
        if demands.pressure(written.chain(early)) > self.limit {
            return Err("too many registers are live");
        }
        match statement.role {
            Role::Spill(offset) => pass_on(demands, slot(offset), place(now[0].variable)),
            Role::Reload(offset) => pass_on(demands, place(now[0].variable), slot(offset)),
            Role::Copy => {
                for place in demands.take_variable(before[0].variable) {
                    demands.insert(place, before[1].variable);
                }
                // A copy that nothing reads still keeps its source alive.
                pass_on(demands, place(now[0].variable), place(now[1].variable))?;
                demands.insert(place(now[1].variable), before[1].variable);
                Ok(())
            }
            Role::Recompute if origin.role != Role::Constant || self.writers[before[0].variable.index()] != 1 => {
                Err("what is recomputed is not a constant")
            }
            Role::Recompute => pairs(true).try_for_each(|(place, variable)| meet(demands, place, variable)),
            _ => {
                pairs(true).try_for_each(|(place, variable)| meet(demands, place, variable))?;
                if self.original.named(origin, true).any(|variable| !demands.take_variable(variable).is_empty()) {
                    return Err("an old value of a variable is read later");
                }
                let clashes =
                    |(to, result): (Place, _)| pairs(false).any(|(from, it)| it != result && from.overlaps(to));
                if origin.writes_early() && pairs(true).any(clashes) {
                    return Err("a result overwrites an operand that may not have been read");
                }
                pairs(false).for_each(|(place, variable)| _ = demands.insert(place, variable));
                Ok(())
            }
        }
    }
}

/// `variable` is written to `place`.
fn meet(demands: &mut Demands, place: Place, variable: Variable) -> Result<(), &'static str> {
    let all_met = demands.take_place(place).into_iter().all(|demand| demand == (place, variable));
    if all_met { Ok(()) } else { Err("a register is overwritten while its value is needed") }
}

/// `from` is copied to `to`.
fn pass_on(demands: &mut Demands, to: Place, from: Place) -> Result<(), &'static str> {
    for (place, variable) in demands.take_place(to) {
        if place != to {
            return Err("a move overwrites part of a value that is needed");
        }
        demands.insert(from, variable);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::emit::Listing;

    /// `%r1` is live round the loop, `%r2` and `%rd1` only inside it.
    const LOOP: &str = "\tmov.u32 %r1, %tid.x;\n$B1:\n\tadd.s32 %r2, %r1, 1;\n\tcvt.u64.u32 %rd1, %r2;\n\
        \tst.u32 [%rd1], 0;\n\t@%p1 bra $B1;\n\tret;\n}\n";

    fn verdict(units: [u32; 3], limit: u32) -> Result<(), String> {
        let (code, mut colours) = (Code::read(LOOP.as_bytes(), &Listing::default()), Table::default());
        colours.0.extend(units);
        check(&code, &code, &colours, limit)
    }

    #[test]
    fn a_right_allocation_passes() {
        assert_eq!(verdict([2, 0, 0], 3), Ok(()));
    }

    #[test]
    fn a_value_lost_round_a_loop_is_found() {
        assert!(verdict([2, 2, 0], 3).unwrap_err().contains("overwritten"));
    }

    #[test]
    fn half_of_a_pair_counts() {
        assert!(verdict([1, 0, 0], 3).unwrap_err().contains("overwritten"));
    }

    #[test]
    fn too_much_pressure_is_found() {
        assert!(verdict([2, 0, 0], 2).unwrap_err().contains("too many"));
    }
}
