//! The steps from statements to machine code, and the buffers that they keep from one function to the next.

use bevy_ecs::prelude::Component;
use heddle_components::prelude::{Error, ErrorKind, Location, Program, Result};

use crate::allocate::{self, Allocator, SLACK};
use crate::coalesce::Coalescer;
use crate::code::Code;
use crate::combine::{CombineBuffers, combine};
use crate::convergence::Convergence;
use crate::dead::DeadCode;
use crate::encode::{Object, encode};
use crate::finish::Finisher;
use crate::isa::abi;
use crate::operands::{OperandBuffers, fit_operands};
use crate::predicate::{PredicateBuffers, predicate};
use crate::routines::Routine;
use crate::schedule::Scheduler;
use crate::select::{Heading, SelectBuffers, select};
use crate::source::Reader;

/// A function's machine code, or why it has none.
pub type Assembled = Result<Object>;

#[derive(Component, Default)]
pub struct Assembler {
    pub code: Code,
    pub reader: Reader,
    /// Once this is set, the remaining steps leave the function alone.
    pub outcome: Option<Assembled>,
    /// How many registers the code names, once they are allocated.
    pub registers_used: Option<u32>,
    select: SelectBuffers,
    dead: DeadCode,
    combine: CombineBuffers,
    operands: OperandBuffers,
    coalescer: Coalescer,
    predicate: PredicateBuffers,
    convergence: Convergence,
    scheduler: Scheduler,
    allocator: Allocator,
    finisher: Finisher,
    label_offsets: Vec<u32>,
}

impl Assembler {
    pub fn start(&mut self, is_kernel: bool, register_limit: u32) {
        self.code.clear(is_kernel, register_limit);
        self.outcome = None;
        self.registers_used = None;
    }

    /// From what `reader` holds.
    pub fn select(&mut self, heading: &Heading) -> Result<()> {
        select(&self.reader.source, heading, &mut self.code, &mut self.select)?;
        self.dead.run(&mut self.code);
        Ok(())
    }

    pub fn combine(&mut self) {
        combine(&mut self.code, &mut self.combine);
        fit_operands(&mut self.code, &mut self.operands);
    }

    pub fn coalesce(&mut self) {
        self.allocator.analyse(&self.code);
        self.coalescer.run(&mut self.code, &mut self.allocator.intervals);
        predicate(&mut self.code, &self.allocator.intervals, &mut self.predicate);
    }

    pub fn converge(&mut self) {
        self.convergence.run(&mut self.code);
    }

    /// Aims at the most resident warps that the function's own pressure allows, and spends the rest of that step's
    /// registers on hiding latency.
    pub fn schedule(&mut self) {
        let code = &mut self.code;
        let pressure = self.allocator.relieve(code);
        let mut steps = abi::OCCUPANCY_STEPS.into_iter().filter(|&step| step < code.register_limit);
        code.register_target =
            steps.find(|&step| code.room_under(step) >= pressure + SLACK).unwrap_or(code.register_limit);
        let budget = code.room_under(code.register_target) - SLACK;
        self.scheduler.run(code, &self.allocator.liveness, budget);
    }

    pub fn allocate(&mut self, checks: bool) -> Result<()> {
        self.allocator.colour(&mut self.code)?;
        if checks && let Err(fault) = allocate::check::check(&self.code, &self.allocator.colours) {
            return Err(Error::new(ErrorKind::Internal, format!("internal error: the allocation is wrong: {fault}")));
        }
        self.registers_used = Some(self.allocator.assign(&mut self.code));
        Ok(())
    }

    pub fn encode(&mut self, locations: &[Location]) -> Assembled {
        self.finisher.run(&mut self.code, &mut self.allocator.liveness);
        if self.code.frame.bytes > abi::STACK_BYTES {
            return Err(Error::limit(format!("the function's frame is larger than {} bytes", abi::STACK_BYTES)));
        }
        let used = self.registers_used.unwrap_or(0);
        Ok(encode(&self.code, &self.finisher, used, locations, &mut self.label_offsets))
    }

    /// Takes a routine through all the steps.
    pub fn assemble_routine(&mut self, program: &Program, routine: Routine) -> Assembled {
        self.start(false, abi::FEWEST_REGISTERS);
        self.code.barriers = abi::FIRST_ROUTINE_BARRIER..abi::INNERMOST_BARRIER;
        self.reader.read_routine(&routine.text())?;
        let parameters = &[routine.layout(); 2];
        self.select(&Heading {
            program,
            parameters,
            result: Some(routine.layout()),
            is_routine: true,
            constants_are_global: false,
        })?;
        self.combine();
        self.coalesce();
        self.converge();
        self.schedule();
        self.allocate(program.settings.verify_each)?;
        self.encode(&[])
    }
}
