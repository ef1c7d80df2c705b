//! Register allocation: colours the groups of virtual registers, and spills what does not fit.
//!
//! Predicates go first, since one that is spilled takes a register. `relieve` runs ahead of the scheduler, so that
//! reloads are scheduled too. Colouring is optimistic, as Briggs's is: beyond what the pressure itself demands, a group
//! is spilled only once it has found no colour.

pub mod check;
mod colour;
mod spill;

use heddle_components::prelude::{Error, Result};

use crate::code::*;
use crate::isa::abi;
use crate::liveness::{Intervals, Liveness};
use colour::Colourer;
use spill::Spiller;

/// Each round lowers the pressure further. No function has been seen to need more than a few.
const MOST_ROUNDS: u32 = 24;
/// Alignment leaves a few registers unusable, so the pressure is kept this far below their number.
pub const SLACK: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum File {
    Registers,
    Predicates,
}

impl File {
    #[inline]
    fn holds(self, register: VirtualRegister) -> bool {
        register.is_predicate == (self == Self::Predicates)
    }
}

#[derive(Default)]
pub struct Allocator {
    pub liveness: Liveness,
    pub intervals: Intervals,
    /// The hardware's number for each virtual register.
    pub colours: Vec<u32>,
    colourer: Colourer,
    spiller: Spiller,
}

impl Allocator {
    pub fn analyse(&mut self, code: &Code) {
        self.liveness.compute(code, code.registers.len());
        self.intervals.compute(code, &self.liveness);
    }

    /// Spills until the pressure fits the function's limit. Returns the pressure of registers then, and leaves the
    /// liveness current.
    pub fn relieve(&mut self, code: &mut Code) -> u32 {
        self.spiller.start();
        self.analyse(code);
        self.lower_pressure(code, File::Predicates, abi::PREDICATES);
        self.lower_pressure(code, File::Registers, code.room_under(code.register_limit) - SLACK)
    }

    fn lower_pressure(&mut self, code: &mut Code, file: File, most: u32) -> u32 {
        for _ in 0..MOST_ROUNDS {
            let peak = self.spiller.measure(code, &self.intervals, file);
            if peak <= most || !self.spiller.choose(code, &self.intervals, file, most) {
                return peak;
            }
            self.spiller.rewrite(code);
            self.analyse(code);
        }
        self.spiller.measure(code, &self.intervals, file)
    }

    /// Fills `colours`. The liveness must be current, but instructions may have moved within their blocks.
    pub fn colour(&mut self, code: &mut Code) -> Result<()> {
        self.intervals.compute(code, &self.liveness);
        let mut lowered = [0; 2];
        for _ in 0..MOST_ROUNDS {
            reset(&mut self.colours, code.registers.len(), NONE);
            let fails = |file: &File| !self.colourer.run(code, &self.intervals, *file, &mut self.colours);
            let Some(file) = [File::Predicates, File::Registers].into_iter().find(fails) else { return Ok(()) };
            if self.spiller.choose_these(code, &self.intervals, &self.colourer.uncoloured) {
                self.spiller.rewrite(code);
                self.analyse(code);
                continue;
            }
            // What found no colour is as short as it can be, so something else must make room.
            let (room, step) =
                if file == File::Predicates { (abi::PREDICATES, 1) } else { (code.room_under(code.register_limit), 4) };
            lowered[file as usize] += step;
            self.lower_pressure(code, file, room.saturating_sub(lowered[file as usize]));
        }
        Err(Error::limit(format!("the function does not fit in {} registers", code.register_limit)))
    }

    /// Replaces the virtual registers. Returns how many of the hardware's are used.
    pub fn assign(&self, code: &mut Code) -> u32 {
        let mut used = code.reserved_registers().max().unwrap_or(0) + 1;
        for inst in &mut code.insts {
            for operand in inst.results.iter_mut().chain(&mut inst.sources) {
                match operand.kind {
                    Kind::Register => {
                        operand.value = self.colours[operand.value as usize];
                        used = used.max(operand.value + u32::from(operand.width));
                    }
                    Kind::Predicate => operand.value = FIRST_PREDICATE + self.colours[operand.value as usize],
                    Kind::Fixed => operand.kind = Kind::Register,
                    _ => {}
                }
            }
        }
        used
    }
}
