//! The constants that private stack objects hold, byte by byte, as the walk goes.
//!
//! ```text
//! it.index = 0; it.rows[it.index++] = a; it.rows[it.index++] = b;      =>      it.rows[0] = a; it.rows[1] = b;
//! ```
//!
//! Each load that folds makes an index constant, which shows that the store at that index leaves the field alone. `sroa`
//! can then split an object that indexes itself.
//!
//! There is one state, with the last write to each byte in the order of the walk. It holds where that write dominates,
//! since no block on a forward path from it has written the byte. A loop forgets at its header what it may write.

use heddle_components::prelude::*;

use crate::analysis::alias::Objects;
use crate::simplify::fold;

/// The largest object to follow.
const MOST_BYTES: u32 = 4096;
/// A loop with more levels inside it than this is not searched for its writes, and forgets everything.
const MOST_HEIGHT: u32 = 8;

#[derive(Clone, Copy, Default)]
struct Byte {
    value: u8,
    /// The number of the write; 0 where the value is not known.
    write: u32,
    /// The start of the chain of blocks that holds the write.
    chain: Block,
}

#[derive(Clone, Copy, Default)]
struct Object {
    /// Where its bytes start in `Contents::bytes`, plus one; 0 before the first write.
    start: u32,
    /// Writes up to this number are forgotten.
    forgotten: u32,
}

/// Some bytes of an object, at a known offset.
#[derive(Clone, Copy)]
struct Span {
    object: Value,
    offset: usize,
    length: usize,
}

#[derive(Default)]
pub struct Contents {
    objects: Table<Value, Object>,
    bytes: Vec<Byte>,
    /// For each block, the first of the chain that leads to it now that branches have been decided: each block of a
    /// chain is the only successor of the one before, and has no other predecessor.
    chains: Table<Block, Block>,
    writes: u32,
    /// Writes up to this number are forgotten in all objects.
    forgotten: u32,
    copied: Vec<Option<u8>>,
}

pub struct Stack<'s> {
    pub contents: &'s mut Contents,
    pub objects: &'s Objects,
    pub cfg: &'s Cfg,
    pub nest: &'s LoopNest,
    pub loops: Rows<'s, Loop>,
}

impl Contents {
    pub fn reset(&mut self, f: &Func) {
        self.objects.reset(f.value_count(), Object::default());
        self.bytes.clear();
        self.chains.reset(f.block_count(), Block::NONE);
        self.writes = 0;
        self.forgotten = 0;
    }
}

impl Stack<'_> {
    /// `follows` is the block before this one in its chain, if any.
    pub fn enter_block(&mut self, f: &Func, block: Block, follows: Option<Block>) {
        self.contents.chains[block] = follows.map_or(block, |before| self.contents.chains[before]);
        let id = self.nest.innermost[block];
        if id == LoopId::NONE || self.loops[id].header != block {
            return;
        }
        if self.loops[id].height > MOST_HEIGHT {
            self.contents.forgotten = self.contents.writes;
            return;
        }
        for value in f.values_in(self.nest.blocks_of(&self.loops[id])) {
            if f[value].effects().contains(Effects::WRITES) {
                self.forget_target(f, value);
            }
        }
    }

    /// The bits that a plain load gives.
    pub fn load(&self, f: &Func, load: Value) -> Option<u64> {
        let Inst { ty, args: [pointer, ..], .. } = f[load];
        if !ty.is_int() || !ty.bits().is_multiple_of(8) {
            return None;
        }
        let span = self.span(f, pointer, ty.bytes().into())?;
        let block = f.block_of(load);
        (0..span.length).rev().try_fold(0, |bits, at| Some(bits << 8 | u64::from(self.byte(span, at, block)?)))
    }

    /// Takes note of an instruction that writes memory.
    pub fn write(&mut self, f: &Func, write: Value) {
        let Some(target) = self.target(f, write) else { return self.forget_target(f, write) };
        let Inst { op, args: [_, source, _], .. } = f[write];
        let block = f.block_of(write);
        let mut bytes = std::mem::take(&mut self.contents.copied);
        let places = 0..target.length;
        match op {
            Op::Store => {
                let bits = f.constant(source).filter(|_| f.ty(source).total_bits().is_multiple_of(8));
                bytes.extend(places.map(|at| Some((bits? >> (8 * at)) as u8)));
            }
            Op::Memset => bytes.extend(places.map(|_| Some(f.constant(source)? as u8))),
            _ => match self.span(f, source, target.length as u64) {
                Some(span) => bytes.extend(places.map(|at| self.byte(span, at, block))),
                None => bytes.extend(places.map(|at| constant_byte(f, source, at))),
            },
        }
        self.contents.writes += 1;
        let (write, chain) = (self.contents.writes, self.contents.chains[block]);
        for (byte, value) in self.bytes_mut(f, target).iter_mut().zip(bytes.drain(..)) {
            *byte = value.map_or(Byte::default(), |value| Byte { value, write, chain });
        }
        self.contents.copied = bytes;
    }

    /// The bytes that a store, a fill or a copy writes, if they are known.
    fn target(&self, f: &Func, write: Value) -> Option<Span> {
        let Inst { op, args: [pointer, source, length], .. } = f[write];
        let length = match op {
            Op::Store if f.ty(source).fits_register() => f.ty(source).bytes().into(),
            Op::Memset | Op::Memcpy | Op::Memmove => f.constant(length)?,
            _ => return None,
        };
        self.span(f, pointer, length)
    }

    fn forget_target(&mut self, f: &Func, write: Value) {
        if let Some(span) = self.target(f, write) {
            return self.bytes_mut(f, span).fill(Byte::default());
        }
        let written = if f[write].is_list() { f.operands(write) } else { &f[write].args[..1] };
        for &pointer in written.iter().filter(|&&operand| f.ty(operand).is_ptr()) {
            let object = self.objects.object(f, f.resolve(pointer));
            if f[object].op == Op::Alloca {
                self.contents.objects[object].forgotten = self.contents.writes;
            }
        }
    }

    fn span(&self, f: &Func, pointer: Value, length: u64) -> Option<Span> {
        let (object, offset) = f.split_offset(pointer);
        if !self.objects.is_private(f, object) || f[object].imm > MOST_BYTES {
            return None;
        }
        let offset = u64::try_from(offset).ok()?;
        let is_inside = offset.saturating_add(length) <= f[object].imm.into();
        is_inside.then_some(Span { object, offset: offset as usize, length: length as usize })
    }

    fn byte(&self, span: Span, at: usize, block: Block) -> Option<u8> {
        let object = self.contents.objects[span.object];
        let byte = self.contents.bytes[(object.start as usize).checked_sub(1)? + span.offset + at];
        let is_current = byte.write > object.forgotten.max(self.contents.forgotten);
        (is_current && self.cfg.dominates(byte.chain, block)).then_some(byte.value)
    }

    fn bytes_mut(&mut self, f: &Func, span: Span) -> &mut [Byte] {
        let Contents { objects, bytes, .. } = &mut *self.contents;
        if objects[span.object].start == 0 {
            objects[span.object].start = bytes.len() as u32 + 1;
            bytes.resize(bytes.len() + f[span.object].imm as usize, Byte::default());
        }
        &mut bytes[objects[span.object].start as usize - 1 + span.offset..][..span.length]
    }
}

/// The byte `at` bytes past a pointer into a constant variable.
fn constant_byte(f: &Func, pointer: Value, at: usize) -> Option<u8> {
    let (base, offset) = f.split_offset(pointer);
    let variable = &f[f.as_unary(base, Op::SpaceCast).unwrap_or(base)];
    if variable.op != Op::Global {
        return None;
    }
    let (byte, _) = fold::constant_load(f.program, variable.symbol(), offset.checked_add(at as i64)?, Type::I8)?;
    Some(byte.bits() as u8)
}
