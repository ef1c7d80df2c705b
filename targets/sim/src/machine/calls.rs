//! Calls, returns and `alloca`.

use super::{Result, Turn, stop};
use crate::FailureKind;
use crate::address::function_index;
use crate::program::{Instruction, Op, Program};

/// The device function that an address stands for, through any alias.
fn callee_at(program: &Program, address: u64) -> Option<usize> {
    let index = function_index(address)?;
    let index = program.functions.get(index)?.original.unwrap_or(index);
    (!program.functions[index].is_kernel).then_some(index)
}

impl Turn<'_, '_> {
    pub fn call(&mut self, instruction: &Instruction, lane: usize) -> Result<()> {
        let program = self.machine.program;
        let call = &program.calls[instruction.list as usize];
        let address = self.warp.get(lane, instruction.sources[0]);
        let Some(index) = callee_at(program, address) else {
            return stop(FailureKind::Fault, lane, format!("{address:#x} is called, and is no function's address"));
        };
        let callee = &program.functions[index];
        if callee.entry.is_none() {
            self.call_runtime(&callee.name, call, lane)?;
            self.warp.pc[lane] += 1;
            return Ok(());
        }
        let wanted = callee.parameters.len();
        let given = call.arguments.len();
        if given != wanted {
            let message = format!("{} takes {wanted} arguments, and is given {given}", callee.name);
            return stop(FailureKind::Fault, lane, message);
        }
        self.warp.threads[lane].check_room(callee.frame_size, lane)?;
        let caller_frame = self.warp.threads[lane].frame_start();
        let window = self.warp.window_of(program, index);
        self.warp.enter(program, index, window, lane, self.warp.pc[lane]);
        let thread = &mut self.warp.threads[lane];
        for (argument, parameter) in call.arguments.iter().zip(&callee.parameters) {
            thread.pass(caller_frame, argument, thread.frame_start(), parameter);
        }
        Ok(())
    }

    /// `ret`.
    pub fn leave(&mut self, lane: usize) -> Result<()> {
        let program = self.machine.program;
        let warp = &mut *self.warp;
        let thread = &mut warp.threads[lane];
        let [.., caller, frame] = thread.frames[..] else { return self.exit(lane) };
        let function = &program.functions[frame.function];
        let call = &program.calls[program.code[frame.call as usize].list as usize];
        thread.pass(frame.start, &function.result, caller.start, &call.result);
        thread.pop_frame();
        if frame.is_recursive {
            let saved = thread.saved.drain(thread.saved.len() - function.rows as usize..);
            for (row, value) in warp.rows[warp.window[lane]..].iter_mut().zip(saved) {
                row[lane] = value;
            }
        }
        warp.pc[lane] = frame.call + 1;
        warp.window[lane] = warp.windows[caller.function].unwrap_or_default();
        Ok(())
    }

    pub fn exit(&mut self, lane: usize) -> Result<()> {
        self.warp.alive &= !(1 << lane);
        self.finish_copies(lane, None)
    }

    /// `alloca`, `stacksave` and `stackrestore`.
    pub fn change_stack(&mut self, instruction: &Instruction, lane: usize) -> Result<()> {
        let [first, second, ..] = instruction.sources.map(|row| self.warp.get(lane, row) & instruction.mode.ty.mask());
        let thread = &mut self.warp.threads[lane];
        let address = match instruction.op {
            Op::Allocate => thread.allocate(first, second, lane)?,
            Op::RestoreStack => return thread.restore_stack(self.machine.program, first, lane),
            _ => thread.stack_pointer(),
        };
        self.warp.set(lane, instruction.results[0], address);
        Ok(())
    }
}
