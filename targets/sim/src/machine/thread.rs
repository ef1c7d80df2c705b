//! What one thread has besides its registers: its stack, and its asynchronous copies.

use std::collections::VecDeque;
use std::ops::Range;

use super::memory::UNWRITTEN;
use super::{Result, stop};
use crate::FailureKind;
use crate::address::{LARGEST_ALIGNMENT, LARGEST_STACK, STACK, STACK_GAP};
use crate::program::{Function, Program};

#[derive(Default)]
pub struct Thread {
    pub stack: Vec<u8>,
    /// The objects on the stack, in order.
    objects: Vec<Range<u32>>,
    pub frames: Vec<Frame>,
    /// The registers of the calls that a recursive call has interrupted.
    pub saved: Vec<u64>,
    pub copies: VecDeque<PendingCopy>,
    /// How many groups of copies it has committed.
    pub committed: u64,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub function: usize,
    /// The instruction that called it.
    pub call: u32,
    pub start: usize,
    pub is_recursive: bool,
    /// The size of the stack before the call.
    bytes_below: usize,
    objects_below: usize,
}

/// A `cp.async`. Its bytes reach shared memory only when the thread waits for it, so that a missing wait shows.
pub struct PendingCopy {
    pub group: u64,
    pub destination: u64,
    pub size: usize,
    pub bytes: [u8; 16],
}

impl Thread {
    pub fn clear(&mut self) {
        self.stack.clear();
        self.objects.clear();
        self.frames.clear();
        self.saved.clear();
    }

    pub fn depth(&self) -> usize {
        self.frames.len()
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

    pub fn check_room(&self, more: u64, lane: usize) -> Result<()> {
        let used = self.stack.len() + size_of_val(&self.saved[..]) + size_of_val(&self.frames[..]);
        if more.saturating_add(used as u64) > LARGEST_STACK {
            return stop(FailureKind::Limit, lane, format!("the stack grows past {LARGEST_STACK} bytes"));
        }
        Ok(())
    }

    /// Where the innermost frame starts.
    pub fn frame_start(&self) -> usize {
        self.frames.last().map_or(0, |frame| frame.start)
    }

    /// The bytes at `place` in the innermost frame.
    pub fn in_frame(&mut self, place: &Range<u32>) -> &mut [u8] {
        let start = self.frame_start();
        &mut self.stack[start + place.start as usize..start + place.end as usize]
    }

    /// Copies what both places have room for, from one frame to another.
    pub fn pass(&mut self, from_frame: usize, from: &Range<u32>, to_frame: usize, to: &Range<u32>) {
        let start = from_frame + from.start as usize;
        self.stack.copy_within(start..start + from.len().min(to.len()), to_frame + to.start as usize);
    }

    /// `function` is the one with this index, and `call` the instruction that calls it.
    pub fn push_frame(&mut self, index: usize, function: &Function, call: u32) -> Frame {
        let start = self.stack.len().next_multiple_of(function.frame_alignment as usize);
        let frame = Frame {
            function: index,
            call,
            start,
            is_recursive: self.frames.iter().rev().any(|frame| frame.function == index),
            bytes_below: self.stack.len(),
            objects_below: self.objects.len(),
        };
        self.frames.push(frame);
        self.stack.resize(start + function.frame_size as usize, UNWRITTEN);
        for object in &function.objects {
            self.objects.push(object.start + start as u32..object.end + start as u32);
        }
        frame
    }

    pub fn pop_frame(&mut self) {
        if let Some(frame) = self.frames.pop() {
            self.stack.truncate(frame.bytes_below);
            self.objects.truncate(frame.objects_below);
        }
    }

    /// `stacksave`.
    pub fn stack_pointer(&self) -> u64 {
        STACK + self.stack.len() as u64
    }

    /// `alloca`. Returns the object's address.
    pub fn allocate(&mut self, size: u64, alignment: u64, lane: usize) -> Result<u64> {
        self.check_room(size, lane)?;
        let alignment = alignment.clamp(8, LARGEST_ALIGNMENT) as usize;
        let start = (self.stack.len() + STACK_GAP as usize).next_multiple_of(alignment);
        self.stack.resize(start + size as usize, UNWRITTEN);
        self.objects.push(start as u32..self.stack.len() as u32);
        Ok(STACK + start as u64)
    }

    /// `stackrestore`.
    pub fn restore_stack(&mut self, program: &Program, pointer: u64, lane: usize) -> Result<()> {
        let frame_size = self.frames.last().map_or(0, |frame| program.functions[frame.function].frame_size);
        let kept = pointer.wrapping_sub(STACK) as usize;
        if kept < self.frame_start() + frame_size as usize || kept > self.stack.len() {
            return stop(FailureKind::Fault, lane, "`stackrestore` is given what `stacksave` did not give");
        }
        self.stack.truncate(kept);
        self.objects.truncate(self.objects.partition_point(|object| object.end as usize <= kept));
        Ok(())
    }
}
