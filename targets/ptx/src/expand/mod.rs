//! Expansion: turns a function's selected instructions into machine instructions, in the order of `Cfg::order`.
//!
//! Whatever the IR does not spell out is decided here: temporaries, the copies for phis, the dispatch of a switch,
//! the moves around a call, the stack frame, and where the source location changes. Registers are numbered in the
//! order in which they are made.

mod alignment;
mod calls;
mod control;
mod copies;
mod frame;
mod intrinsics;
mod lines;
mod memory;
mod operands;
mod patterns;
mod scopes;
mod switches;

use std::sync::{Arc, Weak};

use heddle_components::limits::MACHINE_ENTRIES;
use heddle_components::machine::*;
use heddle_components::prelude::*;

use crate::abi::{WEAK_VERSION, is_weak, param_layout};
use crate::coalesce::Assignment;
use crate::emitted::Emitted;
use crate::install;
use crate::occupancy::MOST_REGISTERS;
use crate::opcodes::{CLUSTERS, WIDE_REGISTERS, describe};
use crate::select::{Selected, Selection};
use crate::template::Outline;

pub static PASS: Pass = Pass {
    name: "expand",
    summary: "Write machine instructions, with the temporaries, phi copies, switches, calls and frame",
    needs: &[Analysis::Cfg],
    keeps: Analysis::ALL,
    requires: &[Form::Selected, Form::Coalesced],
    gives: &[Form::Machine],
    install: |world| install(world, boxed(expand)),
    ..Pass::BASE
};

/// The opcodes and templates that have been used so far. They name rows of `MachineState::descriptors`.
#[derive(Default)]
struct OpcodeCache {
    built: FastMap<Opcode, OpcodeId>,
    patterns: patterns::PatternTemplates,
    intrinsics: intrinsics::IntrinsicTemplates,
    /// Tells which program the intrinsics' ids belong to, without keeping it alive.
    program: Option<Weak<dyn Source>>,
}

impl OpcodeCache {
    /// Each program's intrinsics add descriptors. Past this many, the next program starts afresh.
    const MOST_KEPT: usize = 1024;

    fn turn_to(&mut self, program: &Program, state: &mut MachineState) {
        let is_same = |known: &Weak<dyn Source>| std::ptr::addr_eq(known.as_ptr(), Arc::as_ptr(&program.source));
        if self.program.as_ref().is_some_and(is_same) {
            return;
        }
        if state.descriptors.0.len() > Self::MOST_KEPT {
            *self = Self::default();
            state.descriptors.0.clear();
            state.special_registers.0.clear();
        }
        self.intrinsics = intrinsics::IntrinsicTemplates::default();
        self.program = Some(Arc::downgrade(&program.source));
    }
}

/// Buffers that last from one function to the next.
#[derive(Default)]
struct ExpandBuffers {
    cache: OpcodeCache,
    outline: Outline,
    /// For an address that is in no block, the block in which its register was last set.
    set_in: Table<Value, Block>,
    frame: frame::Frame,
    copies: copies::ParallelCopy,
    switch: switches::SwitchBuffers,
    lines: lines::Lines,
    origins: alignment::Origins,
    call: intrinsics::CallOperands,
}

struct Expander<'e> {
    f: &'e Func<'e>,
    cfg: &'e Cfg,
    selection: &'e Selection,
    assignment: &'e mut Assignment,
    machine: Machine<'e>,
    scratch: &'e mut ExpandBuffers,
    emitted: &'e mut Emitted,
    block: Block,
    /// The instruction being expanded.
    current: Value,
    /// How many labels have been made besides those of blocks.
    labels: u32,
    failure: Option<(Value, Error)>,
}

fn expand(
    mut function: Function,
    mut machine: MachineFunction,
    cfg: Single<&Cfg>,
    selection: Sole<Selection>,
    mut assignment: SoleMut<Assignment>,
    mut emitted: SoleMut<Emitted>,
    mut scratch: Local<ExpandBuffers>,
) {
    let mut f = function.open();
    *emitted = Emitted::default();
    let mut expander = Expander {
        f: &f,
        cfg: &cfg,
        selection: &selection,
        assignment: &mut assignment,
        machine: machine.open(),
        scratch: &mut scratch,
        emitted: &mut emitted,
        block: Block::ENTRY,
        current: Value::NONE,
        labels: 0,
        failure: None,
    };
    expander.begin();
    let count = expander.blocks();
    expander.finish();
    let failure = expander.failure;
    f.count("emit.instructions", count);
    if let Some((at, error)) = failure {
        // Nothing will read the rows, so the pool need not grow for them.
        machine.open().clear();
        f.fail(at, error);
    }
}

impl Expander<'_> {
    fn begin(&mut self) {
        let f = self.f;
        self.scratch.cache.turn_to(f.program, self.machine.state);
        self.machine.clear();
        if !Assignment::is_wanted(f.state) {
            self.assignment.clear(f);
        }
        for &class in &self.assignment.classes {
            self.machine.new_register(class);
        }
        self.scratch.set_in.reset(f.value_count(), Block::NONE);
        self.scratch.lines.start(f);
        self.open_scopes();
        self.lay_out_frame();
        self.locate_entry();
        self.load_params();
    }

    /// Returns how many of the IR's instructions it expanded.
    fn blocks(&mut self) -> usize {
        let f = self.f;
        let mut count = 0;
        for (position, &block) in self.cfg.order.iter().enumerate() {
            self.block = block;
            if position != 0 {
                self.place_label(self.label_of(block));
            }
            if f.state.blocks[block].hints.unroll == Unroll::Disable {
                self.push(Opcode::new(Operation::NoUnroll), &[]);
            }
            for value in f.values_of(block) {
                let selected = self.selection.choices[value].selected;
                if matches!(selected, Selected::Nothing | Selected::Alias) || f[value].op == Op::Phi {
                    continue;
                }
                self.current = value;
                self.locate(value);
                count += 1;
                match selected {
                    Selected::Pattern(row) => self.pattern(value, row),
                    _ => self.custom(value),
                }
                if self.is_too_large() {
                    return count;
                }
            }
        }
        self.close_scopes();
        self.current = Value::NONE;
        count
    }

    /// Refuses the function if it has passed the limit.
    #[inline]
    fn is_too_large(&mut self) -> bool {
        let is_too_large = self.machine.insts.len() + self.machine.state.operands.len() > MACHINE_ENTRIES;
        if is_too_large {
            let message = format!("the function has more than {MACHINE_ENTRIES} machine instructions and operands");
            self.fail(Error::limit(message));
        }
        is_too_large
    }

    /// Expands an instruction that no pattern covers.
    fn custom(&mut self, value: Value) {
        let inst = &self.f[value];
        match inst.op {
            Op::Load => self.load(value),
            Op::Store => self.store(value),
            Op::Rmw | Op::CmpXchg => self.atomic(value),
            Op::Fence => self.fence(inst.order(), inst.scope()),
            Op::SpaceCast => {
                let source = self.register(inst.args[0]);
                let result = self.define(value);
                self.cast_space(result, inst.ty.space(), source, self.f.ty(inst.args[0]).space());
            }
            Op::DynAlloca => self.dynamic_alloca(value),
            Op::Call => self.call(value),
            Op::Intrinsic | Op::Asm => self.intrinsic(value),
            Op::Trap => self.push(Opcode::new(Operation::Trap), &[]),
            _ => self.terminator(value),
        }
    }

    /// Completes the records that outlive the machine function.
    fn finish(&mut self) {
        self.require_for_heading();
        if self.machine.state.register_counts[Class::B128 as usize] != 0 {
            self.require(WIDE_REGISTERS, "a 128-bit register");
        }
        let references = &mut self.emitted.references;
        references.extend(self.machine.state.symbols.0.iter().map(|&(symbol, _)| symbol));
        references.sort_unstable();
        references.dedup();
        self.find_alignments();
        self.describe_registers();
    }

    fn require_for_heading(&mut self) {
        const MOST_BYTES_BEFORE_PTX_8_1: u64 = 4352;
        let f = self.f;
        if is_weak(f.program.symbols[f.symbol].linkage) {
            self.require(ANY.ptx(WEAK_VERSION), "weak linkage");
        }
        if !f.is_kernel() {
            return;
        }
        let mut parameter_bytes = 0u64;
        for param in &f.signature().params {
            let layout = param_layout(f.types(), param, true);
            parameter_bytes = parameter_bytes.next_multiple_of(1 << layout.align) + layout.size.min(u32::MAX.into());
        }
        if parameter_bytes > MOST_BYTES_BEFORE_PTX_8_1 {
            self.require(sm(70).ptx(81), "a kernel with more than 4352 bytes of parameters");
        }
        if f.state.info.bounds.blocks_are_clusters {
            self.require(CLUSTERS.ptx(90), "nvvm.blocksareclusters");
        }
    }

    /// Tells the allocator that a unit is 32 bits, that predicates are left to ptxas, and how to spill.
    fn describe_registers(&mut self) {
        let mut file = RegisterFile { unit_bytes: 4, most_units: MOST_REGISTERS, ..RegisterFile::default() };
        for class in [Class::B16, Class::B32, Class::B64, Class::B128] {
            file.units[class as usize] = class.bits().div_ceil(32);
            if self.f.settings().max_regs.is_some() {
                let access = |operation| Opcode::typed(operation, class.untyped()).in_space(StateSpace::Local);
                file.spill[class as usize] = self.opcode_id(access(Operation::Store));
                file.reload[class as usize] = self.opcode_id(access(Operation::Load));
            }
        }
        self.machine.state.register_file = file;
    }

    fn opcode_id(&mut self, opcode: Opcode) -> OpcodeId {
        match self.scratch.cache.built.get(&opcode) {
            Some(&id) => id,
            None => self.add_opcode(opcode),
        }
    }

    #[cold]
    fn add_opcode(&mut self, opcode: Opcode) -> OpcodeId {
        /// Enough for most modules.
        const FIRST_CAPACITY: usize = 56;
        let built = &mut self.scratch.cache.built;
        if built.is_empty() {
            built.reserve(FIRST_CAPACITY);
        }
        let id = self.machine.state.add_descriptor(describe(opcode));
        built.insert(opcode, id);
        id
    }

    #[inline(always)]
    fn push(&mut self, opcode: Opcode, operands: &[Operand]) {
        self.push_guarded(Guard::ALWAYS, opcode, operands);
    }

    #[inline(always)]
    fn push_guarded(&mut self, guard: Guard, opcode: Opcode, operands: &[Operand]) {
        let id = self.opcode_id(opcode);
        self.machine.push(id, guard, operands);
    }

    /// Notes what `what` needs, and refuses the function where the target lacks it.
    #[inline]
    fn require(&mut self, needs: Needs, what: &str) {
        if !self.can_use(needs) {
            self.fail(needs.refuse(what, self.f.settings()));
        }
    }

    /// Whether the target has something optional; if so, it counts as used.
    #[inline]
    fn can_use(&mut self, needs: Needs) -> bool {
        let is_met = needs.are_met(self.f.settings());
        if is_met {
            self.emitted.version = self.emitted.version.max(needs.ptx);
        }
        is_met
    }

    /// Expansion goes on, but its result is not used.
    #[cold]
    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert((self.current, error));
    }
}
