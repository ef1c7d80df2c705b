//! The machine function that a world holds.

use std::ops::Range;

use bevy_ecs::prelude::*;
use bevy_ecs::system::SystemParam;

use super::*;
use crate::ecs::{Attribute, Column, Kind, SoleMut, Used, Write};
use crate::id;
use crate::ids::SymbolId;
use crate::table::{Id, Table};

id!(
    /// A machine instruction, and its place in the layout.
    MachineInstId
);

/// The opcode, the guard and the operands share a column, since every reader wants all three.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct MachineInst {
    pub opcode: OpcodeId,
    pub guard: Guard,
    first_operand: u32,
    operand_end: u32,
}

const _: () = assert!(size_of::<MachineInst>() == 16);

impl MachineInst {
    #[inline(always)]
    pub fn new(opcode: OpcodeId, guard: Guard, operands: Range<usize>) -> Self {
        Self { opcode, guard, first_operand: operands.start as u32, operand_end: operands.end as u32 }
    }

    /// Where its operands are in `MachineState::operands`.
    #[inline(always)]
    pub fn operand_span(&self) -> Range<usize> {
        self.first_operand as usize..self.operand_end as usize
    }
}

/// The predicate under which an instruction runs, and whether it is negated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Guard(u32);

impl Guard {
    pub const ALWAYS: Self = Self(0);

    #[inline]
    pub fn when(predicate: Register) -> Self {
        Self(predicate.0 << 1)
    }

    #[inline]
    pub fn unless(predicate: Register) -> Self {
        Self(predicate.0 << 1 | 1)
    }

    #[inline]
    pub fn predicate(self) -> Register {
        Register(self.0 >> 1)
    }

    #[inline]
    pub fn is_negated(self) -> bool {
        self.0 & 1 != 0
    }
}

#[derive(Component, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VirtualRegister {
    pub class: Class,
    /// Within its class, from 1. After allocation it is one more than the first unit that the register takes.
    pub number: u32,
}

// The two kinds share one pool of entities, which halves what the first function of a world pays to spawn them.
impl Kind for MachineInstId {
    type Row = (MachineInst, VirtualRegister);

    /// Also adds the `MachineState`.
    fn register(world: &mut World) {
        if world.component_id::<Used<MachineInst>>().is_none() {
            world.spawn((Used::<MachineInst>::default(), Used::<VirtualRegister>::default(), MachineState::default()));
            world.spawn(Self::Row::default());
        }
    }
}

impl Kind for Register {
    type Row = <MachineInstId as Kind>::Row;

    fn register(world: &mut World) {
        MachineInstId::register(world);
    }
}

impl Attribute for MachineInst {
    type Of = MachineInstId;
}

impl Attribute for VirtualRegister {
    type Of = Register;
}

/// A target's registers, as the allocator sees them.
#[derive(Clone, Copy, Debug, Default)]
pub struct RegisterFile {
    /// How many units a register of each class takes, as an aligned run; 0 for a class that is not allocated.
    pub units: PerClass<u32>,
    pub unit_bytes: u32,
    /// No limit can be higher.
    pub most_units: u32,
    /// Takes an address, then a register. Only known under a register limit.
    pub spill: PerClass<OpcodeId>,
    /// Takes a register, then an address.
    pub reload: PerClass<OpcodeId>,
}

/// What one function takes, without its callees.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The most units that are live at once. Measured only under `Settings::stats` or a register limit.
    pub pressure: u32,
    pub spills: u32,
    pub reloads: u32,
    pub frame_bytes: u64,
    /// Log2 of the frame's alignment.
    pub frame_align: u8,
    pub spill_bytes: u32,
}

/// What a machine function holds besides its columns.
#[derive(Component, Default)]
pub struct MachineState {
    /// These two tables are filled on first use, and last from one function to the next.
    pub descriptors: Table<OpcodeId, Descriptor>,
    pub special_registers: Table<SpecialRegisterId, Box<str>>,

    pub operands: Vec<Operand>,
    pub constants: Table<ConstantId, u64>,
    /// Each with an offset in bytes.
    pub symbols: Table<SymbolOperandId, (SymbolId, i64)>,
    pub layouts: Table<LayoutId, ParamLayout>,
    /// The highest `VirtualRegister::number` of each class.
    pub register_counts: PerClass<u32>,
    pub register_file: RegisterFile,
    /// The limit that the registers were allocated under, once they have been.
    pub register_limit: Option<u32>,
    pub usage: Usage,
}

impl MachineState {
    #[inline(always)]
    pub fn operands_of(&self, inst: &MachineInst) -> &[Operand] {
        &self.operands[inst.operand_span()]
    }

    pub fn add_descriptor(&mut self, descriptor: Descriptor) -> OpcodeId {
        push(&mut self.descriptors, descriptor)
    }

    pub fn special_register(&mut self, name: &str) -> Operand {
        Operand::SpecialRegister(push(&mut self.special_registers, name.into()))
    }

    #[inline]
    pub fn integer(&mut self, number: i64) -> Operand {
        match i32::try_from(number) {
            Ok(short) => Operand::Integer(short),
            Err(_) => Operand::LongInteger(push(&mut self.constants, number as u64)),
        }
    }

    pub fn float64(&mut self, bits: u64) -> Operand {
        Operand::Float64(push(&mut self.constants, bits))
    }

    #[inline]
    pub fn symbol(&mut self, symbol: SymbolId, offset: i64) -> Operand {
        Operand::Symbol(push(&mut self.symbols, (symbol, offset)))
    }

    pub fn layout(&mut self, layout: ParamLayout) -> Operand {
        Operand::Layout(push(&mut self.layouts, layout))
    }
}

#[inline]
fn push<K: Id, V>(table: &mut Table<K, V>, row: V) -> K {
    table.0.push(row);
    K::new(table.0.len() - 1)
}

/// The system parameter through which a pass edits the machine function.
#[derive(SystemParam)]
pub struct MachineFunction<'w, 's> {
    insts: Write<'w, 's, MachineInst>,
    registers: Write<'w, 's, VirtualRegister>,
    state: SoleMut<'w, MachineState>,
}

impl MachineFunction<'_, '_> {
    #[inline]
    pub fn open(&mut self) -> Machine<'_> {
        Machine { insts: self.insts.open(), registers: self.registers.open(), state: &mut self.state }
    }
}

/// The open columns of a machine function.
pub struct Machine<'a> {
    pub insts: Column<'a, MachineInst>,
    pub registers: Column<'a, VirtualRegister>,
    pub state: &'a mut MachineState,
}

impl Machine<'_> {
    /// Drops the previous function.
    pub fn clear(&mut self) {
        self.insts.clear();
        self.registers.reset(1, VirtualRegister::default());
        let state = &mut *self.state;
        state.operands.clear();
        state.constants.0.clear();
        state.symbols.0.clear();
        state.layouts.0.clear();
        state.register_counts = PerClass::default();
        state.register_limit = None;
        state.usage = Usage::default();
    }

    #[inline(always)]
    pub fn class(&self, register: Register) -> Class {
        self.registers[register].class
    }

    #[inline(always)]
    pub fn new_register(&mut self, class: Class) -> Register {
        let count = &mut self.state.register_counts[class as usize];
        *count += 1;
        self.registers.push(VirtualRegister { class, number: *count })
    }

    /// Adds an instruction at the end.
    #[inline(always)]
    pub fn push(&mut self, opcode: OpcodeId, guard: Guard, operands: &[Operand]) {
        let first_operand = self.state.operands.len();
        self.state.operands.extend_from_slice(operands);
        self.push_pooled(opcode, guard, first_operand);
    }

    /// Adds an instruction whose operands are those of the pool from `first_operand` on.
    #[inline(always)]
    pub fn push_pooled(&mut self, opcode: OpcodeId, guard: Guard, first_operand: usize) {
        self.insts.push(MachineInst::new(opcode, guard, first_operand..self.state.operands.len()));
    }
}
