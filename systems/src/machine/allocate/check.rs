//! Proves that an allocation keeps the data flow and the limit, without using the allocator's liveness or graph.
//!
//! It works backwards with demands: "this storage must hold that range of the original code". A read makes one, a
//! move passes it on to the move's source, and the range's own definition meets it. Any other write to the storage,
//! and any write of the range that goes elsewhere, is a fault.

use std::collections::BTreeSet;

use heddle_components::machine::MachineState;
use heddle_components::prelude::*;

use super::graph::GraphNode;
use super::state::{Original, Rewritten};
use crate::machine::skeleton::{Behaviour, LiveRange, Skeleton, Statement};

pub fn check(
    mut function: Function,
    state: Sole<MachineState>,
    original: Res<Original>,
    rewritten: Res<Rewritten>,
    nodes: Read<GraphNode>,
) {
    let mut f = function.open();
    if !f.settings().verify_each {
        return;
    }
    let colours = nodes.open().0.iter().map(GraphNode::first_unit).collect();
    let checker =
        Checker::new(&original.code, &rewritten.code, colours, rewritten.units, state.register_file.unit_bytes);
    if let Err(fault) = checker.run() {
        f.fail(Value::NONE, Error::new(ErrorKind::Internal, format!("the register allocation is wrong: {fault}")));
    }
}

/// A run of units: in the registers, or in the spill area.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct UnitRun {
    in_memory: bool,
    first: u32,
    width: u32,
}

impl UnitRun {
    /// No range takes more units.
    const WIDEST: u32 = 4;

    fn overlaps(self, other: Self) -> bool {
        self.in_memory == other.in_memory
            && self.first < other.first + other.width
            && other.first < self.first + self.width
    }
}

/// That a storage holds a range of the original code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Holding {
    storage: UnitRun,
    range: LiveRange,
}

#[derive(Clone, Default)]
struct Demands {
    by_storage: BTreeSet<Holding>,
    by_range: BTreeSet<(LiveRange, UnitRun)>,
}

type StepResult = Result<(), &'static str>;

impl Demands {
    /// Returns whether the demand is new.
    fn insert(&mut self, demand: Holding) -> bool {
        self.by_range.insert((demand.range, demand.storage));
        self.by_storage.insert(demand)
    }

    fn remove_all(&mut self, demands: Vec<Holding>) -> Vec<Holding> {
        for demand in &demands {
            self.by_range.remove(&(demand.range, demand.storage));
            self.by_storage.remove(demand);
        }
        demands
    }

    /// Removes and returns the demands on anything that overlaps `storage`.
    fn take_overlapping(&mut self, storage: UnitRun) -> Vec<Holding> {
        let at_unit = |first| Holding { storage: UnitRun { first, width: 0, ..storage }, range: LiveRange(0) };
        let nearby = at_unit(storage.first.saturating_sub(UnitRun::WIDEST - 1))..at_unit(storage.first + storage.width);
        let found = self.by_storage.range(nearby).filter(|demand| demand.storage.overlaps(storage));
        self.remove_all(found.copied().collect())
    }

    /// Removes and returns the demands for `range`.
    fn take_range(&mut self, range: LiveRange) -> Vec<Holding> {
        let found = self.by_range.range((range, UnitRun::default())..(LiveRange(range.0 + 1), UnitRun::default()));
        self.remove_all(found.map(|&(range, storage)| Holding { storage, range }).collect())
    }

    /// The units of the registers that are in demand, together with `others`.
    fn pressure(&self, others: impl Iterator<Item = UnitRun>) -> u32 {
        let registers = self.by_storage.iter().map(|demand| demand.storage).take_while(|storage| !storage.in_memory);
        let distinct: BTreeSet<_> = registers.chain(others).collect();
        distinct.iter().map(|storage| storage.width).sum()
    }

    /// A range is written to a storage.
    fn meet(&mut self, written: Holding) -> StepResult {
        if self.take_overlapping(written.storage).iter().any(|demand| *demand != written) {
            return Err("a register is overwritten while its value is needed");
        }
        Ok(())
    }

    /// `from` is copied to `to`.
    fn pass_on(&mut self, to: UnitRun, from: UnitRun) -> StepResult {
        for demand in self.take_overlapping(to) {
            if demand.storage != to {
                return Err("a move overwrites part of a value that is needed");
            }
            self.insert(Holding { storage: from, ..demand });
        }
        Ok(())
    }
}

struct Checker<'c> {
    original: &'c Skeleton,
    allocated: &'c Skeleton,
    /// The first unit of each range of the allocated code.
    colours: Vec<u32>,
    limit: u32,
    unit_bytes: u32,
    /// How often the original code writes each range.
    definitions: Table<LiveRange, u32>,
}

impl<'c> Checker<'c> {
    fn new(original: &'c Skeleton, allocated: &'c Skeleton, colours: Vec<u32>, limit: u32, unit_bytes: u32) -> Self {
        let mut definitions = Table::default();
        definitions.reset(original.range_count(), 0);
        for reference in original.references.iter().filter(|reference| reference.writes) {
            definitions[reference.range] += 1;
        }
        Self { original, allocated, colours, limit, unit_bytes, definitions }
    }

    fn run(&self) -> Result<(), String> {
        let flow = &self.original.flow;
        if !flow.blocks().all(|block| self.has_original_statements(block)) {
            return Err("a block does not have its original statements".to_owned());
        }
        let mut at_end = Table::default();
        at_end.reset(flow.block_count(), Demands::default());
        let mut pending: BTreeSet<Block> = flow.blocks().collect();
        while let Some(block) = pending.pop_last() {
            let mut demands = at_end[block].clone();
            for statement in self.allocated.statements_of(block).iter().rev() {
                let verdict = self.step_back(statement, &mut demands);
                verdict.map_err(|fault| format!("{fault} at instruction {}", statement.row.0))?;
            }
            for &predecessor in flow.predecessors.of(block) {
                for &demand in &demands.by_storage {
                    if at_end[predecessor].insert(demand) {
                        pending.insert(predecessor);
                    }
                }
            }
        }
        Ok(())
    }

    fn has_original_statements(&self, block: Block) -> bool {
        let is_original = |statement: &&Statement| {
            !matches!(statement.behaviour, Behaviour::Spill(_) | Behaviour::Reload(_) | Behaviour::Rematerialized)
        };
        let kept = self.allocated.statements_of(block).iter().filter(is_original);
        kept.map(|statement| statement.origin as usize).eq(self.original.blocks[block].clone())
    }

    fn register(&self, range: LiveRange) -> UnitRun {
        UnitRun { in_memory: false, first: self.colours[range.index()], width: self.allocated.width(range) }
    }

    fn origin(&self, statement: &Statement) -> &Statement {
        &self.original.statements[statement.origin as usize]
    }

    /// The registers that a statement writes, or else reads, each with the range that it named at first.
    fn holdings(&self, statement: &Statement, writes: bool) -> impl Iterator<Item = Holding> {
        let now = self.allocated.references_of(statement);
        let before = self.original.references_of(self.origin(statement));
        let chosen = now.iter().zip(before).filter(move |(_, before)| before.writes == writes);
        chosen.map(|(now, before)| Holding { storage: self.register(now.range), range: before.range })
    }

    fn step_back(&self, statement: &Statement, demands: &mut Demands) -> StepResult {
        let references = self.allocated.references_of(statement);
        let at_write = references.iter().filter(|reference| reference.writes || statement.writes_early());
        if demands.pressure(at_write.map(|reference| self.register(reference.range))) > self.limit {
            return Err("too many registers are live");
        }
        let register = |index: usize| self.register(references[index].range);
        let slot = |offset: u32| UnitRun { in_memory: true, first: offset / self.unit_bytes, ..register(0) };
        let origin = self.origin(statement);
        let before = self.original.references_of(origin);
        match statement.behaviour {
            Behaviour::Spill(offset) => demands.pass_on(slot(offset), register(0)),
            Behaviour::Reload(offset) => demands.pass_on(register(0), slot(offset)),
            Behaviour::Copy => {
                let source = before[1].range;
                for demand in demands.take_range(before[0].range) {
                    demands.insert(Holding { range: source, ..demand });
                }
                demands.pass_on(register(0), register(1))?;
                // A copy that nothing reads still keeps its source alive.
                demands.insert(Holding { storage: register(1), range: source });
                Ok(())
            }
            Behaviour::Rematerialized => {
                if origin.behaviour != Behaviour::Constant || self.definitions[before[0].range] != 1 {
                    return Err("what is rematerialised is not a constant");
                }
                demands.meet(Holding { storage: register(0), range: before[0].range })
            }
            _ => self.step_back_over_computation(statement, demands),
        }
    }

    fn step_back_over_computation(&self, statement: &Statement, demands: &mut Demands) -> StepResult {
        let origin = self.origin(statement);
        for result in self.holdings(statement, true) {
            demands.meet(result)?;
        }
        if self.original.written_by(origin).any(|range| !demands.take_range(range).is_empty()) {
            return Err("an old value of a register is read later");
        }
        let clobbers_operand = |result: Holding| {
            let mut operands = self.holdings(statement, false);
            operands.any(|operand| operand.range != result.range && operand.storage.overlaps(result.storage))
        };
        if origin.writes_early() && self.holdings(statement, true).any(clobbers_operand) {
            return Err("a result overwrites an operand that may not have been read");
        }
        for operand in self.holdings(statement, false) {
            demands.insert(operand);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use heddle_components::machine::*;

    use super::*;
    use crate::machine::sample::Sample;

    /// The first register is live round the loop. The second, and a third of two units, are live only inside it.
    fn verdict(colours: [u32; 3], limit: u32) -> Result<(), String> {
        let mut sample = Sample::new();
        let [outer, inner, wide] = [Class::B32, Class::B32, Class::B64].map(|class| sample.register(class));
        sample.push(Operation::Mov, &[outer.written(), Operand::Sreg(Sreg::TidX)]);
        sample.label(1);
        sample.push(Operation::Add, &[inner.written(), outer.read(), Operand::Integer(1)]);
        sample.push(Operation::Cvt, &[wide.written(), inner.read()]);
        sample.push(Operation::Store, &[Operand::Address(0), wide.read(), Operand::Integer(0)]);
        sample.branch_if(1);
        sample.push(Operation::Return, &[]);
        let code = Skeleton::of(&sample.insts, Rows(&sample.registers), &sample.state);
        Checker::new(&code, &code, colours.to_vec(), limit, 4).run()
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
