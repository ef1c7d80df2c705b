//! A machine function reduced to what liveness and allocation need: the live ranges that each instruction reads and
//! writes. Directives are left out. Spilling makes new skeletons from this one, and only the last is written back as instructions.

use std::ops::Range;

use heddle_components::id;
use heddle_components::machine::*;
use heddle_components::prelude::*;

use super::flow::MachineCfg;

id!(
    /// A virtual register of a class that is allocated, or a piece of one that was spilled. They are numbered in the
    /// order in which the function first names them.
    LiveRange
);

/// One register operand.
#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub range: LiveRange,
    pub writes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    /// It reads its operands, and then writes its results.
    Plain,
    /// It may write a result before it has read every operand.
    EarlyClobber,
    /// The same, and its results arrive later, so they must not be stored in between.
    Asynchronous,
    /// From its second reference to its first.
    Copy,
    /// It sets one register to something that never changes.
    Constant,
    /// Such a statement, repeated where its result is needed.
    Rematerialized,
    /// Such a statement, left out.
    Dropped,
    /// To or from this offset in the spill area.
    Spill(u32),
    Reload(u32),
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub behaviour: Behaviour,
    /// The index, in the first skeleton, of the statement that this is, repeats or serves.
    pub origin: u32,
    /// The instruction that it is, or that it stands next to.
    pub row: MachineInstId,
    references: Range<u32>,
}

impl Statement {
    #[inline]
    pub fn writes_early(&self) -> bool {
        matches!(self.behaviour, Behaviour::EarlyClobber | Behaviour::Asynchronous)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RangeInfo {
    pub class: Class,
    /// How many units it takes.
    pub width: u32,
    /// The spilled range that it carries for a while, or else itself.
    pub owner: LiveRange,
}

#[derive(Debug, Default)]
pub struct Skeleton {
    pub statements: Vec<Statement>,
    /// Those of each statement are in the order of its operands.
    pub references: Vec<Reference>,
    /// The statements of each block.
    pub blocks: Table<Block, Range<usize>>,
    pub flow: MachineCfg,
    pub ranges: Table<LiveRange, RangeInfo>,
}

impl Skeleton {
    pub fn of(insts: &[MachineInst], registers: Rows<VirtualRegister>, state: &MachineState) -> Self {
        let mut skeleton = Self { flow: MachineCfg::of(insts, state), ..Self::default() };
        let mut range_of = Table::<Register, Option<LiveRange>>::default();
        range_of.reset(registers.0.len(), None);
        let mut references = Vec::new();
        for block in skeleton.flow.blocks() {
            let start = skeleton.statements.len();
            for row in skeleton.flow.rows[block].clone() {
                let descriptor = &state.descriptors[insts[row].opcode];
                if let Spelling::Directive = descriptor.spelling {
                    continue;
                }
                let operands = state.operands_of(&insts[row]);
                for &operand in operands {
                    let Operand::Register(role, register) = operand else { continue };
                    let class = registers[register].class;
                    let width = state.register_file.units[class as usize];
                    if width != 0 {
                        let range = *range_of[register].get_or_insert_with(|| skeleton.add_range(class, width));
                        references.push(Reference { range, writes: role.writes() });
                    }
                }
                let behaviour = behaviour_of(descriptor, operands, references.len());
                let origin = skeleton.statements.len() as u32;
                skeleton.push(behaviour, origin, MachineInstId::new(row), references.drain(..));
            }
            skeleton.blocks.0.push(start..skeleton.statements.len());
        }
        skeleton
    }

    /// A skeleton with the same blocks and ranges, whose statements are still to be added.
    pub fn without_statements(&self) -> Self {
        Self { blocks: self.blocks.clone(), flow: self.flow.clone(), ranges: self.ranges.clone(), ..Self::default() }
    }

    pub fn push(
        &mut self,
        behaviour: Behaviour,
        origin: u32,
        row: MachineInstId,
        references: impl IntoIterator<Item = Reference>,
    ) {
        let first = self.references.len() as u32;
        self.references.extend(references);
        self.statements.push(Statement { behaviour, origin, row, references: first..self.references.len() as u32 });
    }

    pub fn add_range(&mut self, class: Class, width: u32) -> LiveRange {
        let range = LiveRange::new(self.range_count());
        self.ranges.0.push(RangeInfo { class, width, owner: range });
        range
    }

    /// A new range that holds a spilled one for a while.
    pub fn add_carrier(&mut self, spilled: LiveRange) -> LiveRange {
        self.ranges.0.push(self.ranges[spilled]);
        LiveRange::new(self.range_count() - 1)
    }

    #[inline]
    pub fn references_of(&self, statement: &Statement) -> &[Reference] {
        &self.references[statement.references.start as usize..statement.references.end as usize]
    }

    /// With repeats.
    #[inline]
    pub fn read_by(&self, statement: &Statement) -> impl Iterator<Item = LiveRange> {
        self.references_of(statement).iter().filter(|reference| !reference.writes).map(|reference| reference.range)
    }

    /// With repeats.
    #[inline]
    pub fn written_by(&self, statement: &Statement) -> impl Iterator<Item = LiveRange> {
        self.references_of(statement).iter().filter(|reference| reference.writes).map(|reference| reference.range)
    }

    pub fn statements_of(&self, block: Block) -> &[Statement] {
        &self.statements[self.blocks[block].clone()]
    }

    pub fn range_count(&self) -> usize {
        self.ranges.0.len()
    }

    pub fn all_ranges(&self) -> impl Iterator<Item = LiveRange> + use<> {
        (0..self.range_count()).map(LiveRange::new)
    }

    #[inline]
    pub fn width(&self, range: LiveRange) -> u32 {
        self.ranges[range].width
    }
}

/// `allocated` is the number of operands that are registers of an allocated class.
fn behaviour_of(descriptor: &Descriptor, operands: &[Operand], allocated: usize) -> Behaviour {
    let has = |property| descriptor.properties.contains(property);
    let is_early = |operand: &Operand| matches!(operand, Operand::Register(Role::EarlyClobber, _));
    // The result of a call is gone once the call's scope ends.
    let is_fixed =
        |operand: &Operand| !matches!(operand, Operand::Register(..) | Operand::Group(..) | Operand::Returned);
    if has(Properties::ASYNCHRONOUS) {
        return Behaviour::Asynchronous;
    }
    if descriptor.opcode.operation == Operation::Assembly || operands.iter().any(is_early) {
        return Behaviour::EarlyClobber;
    }
    match operands {
        [Operand::Register(..), Operand::Register(..)] if has(Properties::MOVE) && allocated == 2 => Behaviour::Copy,
        [Operand::Register(Role::Def, _), sources @ ..]
            if has(Properties::REMATERIALIZABLE) && allocated == 1 && sources.iter().all(is_fixed) =>
        {
            Behaviour::Constant
        }
        _ => Behaviour::Plain,
    }
}
