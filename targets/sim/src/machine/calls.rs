//! Each thread's stack: calls, returns and `alloca`.
//!
//! A function has one window of registers for the whole warp, so lanes at one instruction run together however deep
//! each is. Only a lane that calls a function from within itself saves its part of that window.

use std::collections::VecDeque;
use std::ops::Range;

use super::access::Copy;
use super::memory::UNWRITTEN;
use super::warp::{Turn, Warp};
use super::{Result, stop};
use crate::FailureKind;
use crate::address::{FUNCTIONS, LARGEST_ALIGNMENT, LARGEST_STACK, STACK, STACK_GAP};
use crate::program::{FRAME, Instruction, Op, Program};

#[derive(Default)]
pub struct Thread {
    pub stack: Vec<u8>,
    /// The objects on the stack, in order.
    objects: Vec<Range<u32>>,
    frames: Vec<Frame>,
    /// The registers of the calls that a recursive call has interrupted.
    saved: Vec<u64>,
    pub copies: VecDeque<Copy>,
    /// How many groups of copies it has committed.
    pub committed: u64,
}

#[derive(Clone, Copy)]
struct Frame {
    function: usize,
    /// The instruction that called it.
    call: u32,
    /// The size of the stack before that, and the number of objects.
    below: (usize, usize),
    start: usize,
    is_recursive: bool,
}

impl Thread {
    pub fn clear(&mut self) {
        self.cut((0, 0));
        self.frames.clear();
        self.saved.clear();
    }

    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    fn cut(&mut self, (bytes, objects): (usize, usize)) {
        self.stack.truncate(bytes);
        self.objects.truncate(objects);
    }

    #[inline]
    pub fn offset_in_stack(&self, address: u64, size: usize) -> Option<usize> {
        Some(address.checked_sub(STACK)? as usize).filter(|offset| offset + size <= self.stack.len())
    }

    #[inline]
    pub fn offset_in_object(&self, address: u64, size: usize) -> Option<usize> {
        let offset = address.checked_sub(STACK)? as usize;
        let object = match self.objects.last()? {
            last if last.start as usize <= offset => last,
            _ => self.objects[..self.objects.partition_point(|object| object.start as usize <= offset)].last()?,
        };
        (offset + size <= object.end as usize).then_some(offset)
    }

    fn check_room(&self, more: u64, lane: usize) -> Result<()> {
        let used = self.stack.len() + 8 * self.saved.len() + size_of::<Frame>() * self.frames.len();
        match more.saturating_add(used as u64) > LARGEST_STACK {
            true => stop(FailureKind::Limit, lane, format!("the stack grows past {LARGEST_STACK} bytes")),
            false => Ok(()),
        }
    }

    /// The bytes at `place` in the innermost frame.
    pub fn in_frame(&mut self, place: &Range<u32>) -> &mut [u8] {
        let start = self.frames.last().map_or(0, |frame| frame.start);
        &mut self.stack[start + place.start as usize..start + place.end as usize]
    }
}

impl Warp {
    pub fn window_of(&mut self, program: &Program, index: usize) -> usize {
        self.windows.resize(self.windows.len().max(index + 1), None);
        *self.windows[index].get_or_insert_with(|| {
            let (start, function) = (self.rows.len(), &program.functions[index]);
            self.rows.resize(start + function.rows as usize, [0; 32]);
            function.constants.iter().for_each(|&(row, value)| self.rows[start + row as usize] = [value; 32]);
            start
        })
    }

    /// Gives a lane a frame for a function that has a body, and sends it there. Returns where the frame starts.
    pub fn enter(&mut self, program: &Program, index: usize, window: usize, lane: usize, call: u32) -> usize {
        let (function, thread) = (&program.functions[index], &mut self.threads[lane]);
        let is_recursive = thread.frames.iter().rev().any(|frame| frame.function == index);
        if is_recursive {
            thread.saved.extend(self.rows[window..][..function.rows as usize].iter().map(|row| row[lane]));
        }
        let below = (thread.stack.len(), thread.objects.len());
        let start = below.0.next_multiple_of(function.frame_alignment as usize);
        thread.frames.push(Frame { function: index, call, below, start, is_recursive });
        thread.stack.resize(start + function.frame_size as usize, UNWRITTEN);
        thread
            .objects
            .extend(function.objects.iter().map(|object| object.start + start as u32..object.end + start as u32));
        (self.pc[lane], self.window[lane]) = (function.entry.unwrap_or_default(), window);
        self.set(lane, FRAME, STACK + start as u64);
        start
    }

    /// `alloca`, `stacksave` and `stackrestore`.
    pub fn change_stack(&mut self, program: &Program, instruction: &Instruction, lane: usize) -> Result<()> {
        let [first, second, ..] = instruction.sources.map(|row| self.get(lane, row) & instruction.mode.ty.mask());
        let thread = &mut self.threads[lane];
        let mut offset = thread.stack.len();
        if matches!(instruction.op, Op::Allocate) {
            thread.check_room(first, lane)?;
            offset = (offset + STACK_GAP as usize).next_multiple_of(second.clamp(8, LARGEST_ALIGNMENT) as usize);
            thread.stack.resize(offset + first as usize, UNWRITTEN);
            thread.objects.push(offset as u32..thread.stack.len() as u32);
        } else if matches!(instruction.op, Op::RestoreStack) {
            let end = |frame: &Frame| frame.start + program.functions[frame.function].frame_size as usize;
            let kept = first.wrapping_sub(STACK) as usize;
            if !(thread.frames.last().map_or(0, end)..=offset).contains(&kept) {
                return stop(FailureKind::Fault, lane, "`stackrestore` is given what `stacksave` did not give");
            }
            thread.cut((kept, thread.objects.partition_point(|object| object.end as usize <= kept)));
        }
        self.set(lane, instruction.results[0], STACK + offset as u64);
        Ok(())
    }
}

/// Copies what both places have room for, from one frame to another.
fn pass(stack: &mut [u8], (from_frame, from): (usize, &Range<u32>), (to_frame, to): (usize, &Range<u32>)) {
    let start = from_frame + from.start as usize;
    stack.copy_within(start..start + from.len().min(to.len()), to_frame + to.start as usize);
}

impl Turn<'_, '_> {
    pub fn call(&mut self, instruction: &Instruction, lane: usize) -> Result<()> {
        let (program, address) = (self.machine.program, self.warp.get(lane, instruction.sources[0]));
        let (call, index) =
            (&program.calls[instruction.list as usize], (address.wrapping_sub(FUNCTIONS) / 16) as usize);
        let index = program.functions.get(index).and_then(|function| function.original).unwrap_or(index);
        let Some(callee) = program.functions.get(index).filter(|callee| address % 16 == 0 && !callee.is_kernel) else {
            return stop(FailureKind::Fault, lane, format!("{address:#x} is called, and is no function's address"));
        };
        if callee.entry.is_none() {
            self.call_runtime(&callee.name, call, lane)?;
            self.warp.pc[lane] += 1;
            return Ok(());
        }
        if call.arguments.len() != callee.parameters.len() {
            let (name, wanted, given) = (&callee.name, callee.parameters.len(), call.arguments.len());
            return stop(FailureKind::Fault, lane, format!("{name} takes {wanted} arguments, and is given {given}"));
        }
        self.warp.threads[lane].check_room(callee.frame_size, lane)?;
        let caller = self.warp.threads[lane].frames.last().map_or(0, |frame| frame.start);
        let window = self.warp.window_of(program, index);
        let start = self.warp.enter(program, index, window, lane, self.warp.pc[lane]);
        for (argument, parameter) in call.arguments.iter().zip(&callee.parameters) {
            pass(&mut self.warp.threads[lane].stack, (caller, argument), (start, parameter));
        }
        Ok(())
    }

    pub fn leave(&mut self, lane: usize) -> Result<()> {
        let (program, warp) = (self.machine.program, &mut *self.warp);
        let thread = &mut warp.threads[lane];
        let [.., caller, frame] = thread.frames[..] else { return self.exit(lane) };
        let (function, call) = (&program.functions[frame.function], program.code[frame.call as usize].list);
        pass(&mut thread.stack, (frame.start, &function.result), (caller.start, &program.calls[call as usize].result));
        thread.frames.pop();
        thread.cut(frame.below);
        if frame.is_recursive {
            let saved = thread.saved.drain(thread.saved.len() - function.rows as usize..);
            warp.rows[warp.window[lane]..].iter_mut().zip(saved).for_each(|(row, value)| row[lane] = value);
        }
        (warp.pc[lane], warp.window[lane]) = (frame.call + 1, warp.windows[caller.function].unwrap_or_default());
        Ok(())
    }

    pub fn exit(&mut self, lane: usize) -> Result<()> {
        self.warp.alive &= !(1 << lane);
        self.finish_copies(lane, None)
    }
}
