//! Turns `memcpy`, `memmove` and `memset` into loads and stores.
//!
//! A short one of constant length becomes a row of the widest integer accesses that its alignment allows, with
//! the loads ahead of the stores. Any other becomes a loop over the widest such unit, and a second over the bytes
//! that are left. A `memmove` runs its loops downwards where the destination lies above the source.

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

static MAX_ACCESSES: PassOption = PassOption::number(
    "lower-memory.max-accesses",
    128,
    0,
    65_536,
    "Most stores in a row before a loop is used instead",
);

pub static PASS: Pass = Pass {
    name: "lower-memory",
    summary: "Turn memcpy, memmove and memset into loads, stores and loops",
    options: &[&MAX_ACCESSES],
    wanted: |state, _| state.ops.has_any(&[Op::Memcpy, Op::Memmove, Op::Memset]),
    gives: &[Form::MemoryLowered],
    breaks: &[Form::LoopsSimplified],
    install: system!(lower_memory),
    ..Pass::BASE
};

/// Log2 of the widest access. The vectoriser joins them further.
const WIDEST: u8 = 3;
/// How many loads of a `memcpy` stand ahead of their stores, and so are live together.
const LOADS_AHEAD: usize = 16;

fn lower_memory(mut function: Function) {
    let mut f = function.open();
    let most = f.settings().number(&MAX_ACCESSES) as u64;
    for block in f.all_blocks() {
        // From last to first, so that no instruction moves twice when a block is split.
        let mut value = f.terminator(block);
        while value.is_some() {
            let previous = f.previous(value);
            if matches!(f[value].op, Op::Memcpy | Op::Memmove | Op::Memset) {
                lower(&mut f, value, most);
            }
            value = previous;
        }
    }
}

fn lower(f: &mut Func, value: Value, most: u64) {
    let inst = f[value];
    let transfer = Transfer::new(f, &inst);
    // A device function's parameter has no address that a loop could step through.
    let must_unroll = f.ty(transfer.from) == Type::ptr(Space::PARAM) && !f.is_kernel();
    match f.constant(inst.args[2]) {
        Some(length) if length > heddle_components::limits::VALUE_PARTS * 8 && must_unroll => {
            return f.fail(value, Error::limit(format!("a parameter of {length} bytes is too large to copy")));
        }
        Some(length) if length >> transfer.unit <= most || must_unroll => {
            transfer.straight(&mut f.before(value), 0, length);
        }
        _ => {
            let block = f.block_of(value);
            let loc = f.loc(value);
            let exit = f.split_block(value);
            transfer.loops(&mut f.at_end(block, loc), inst.args[2], exit);
            f.count("lower-memory.loops", 1);
        }
    }
    f.remove(value);
}

struct Transfer {
    op: Op,
    to: Value,
    /// The source, or the byte to fill with.
    from: Value,
    to_align: u8,
    from_align: u8,
    /// Log2 of the widest access that both alignments allow.
    unit: u8,
    flags: Flags,
}

/// What the instruction claims, or what the object behind the pointer shows.
fn alignment(f: &Func, pointer: Value, stated: u8) -> u8 {
    let (base, offset) = f.split_offset(pointer);
    let known = match f[base].op {
        Op::Alloca => f[base].aux,
        Op::Global => f.program.variable(f[base].symbol()).map_or(0, |variable| variable.align),
        _ => 0,
    };
    stated.max(align_at(known, offset))
}

impl Transfer {
    fn new(f: &Func, inst: &Inst) -> Self {
        let [to, from, _] = inst.args;
        let to_align = alignment(f, to, inst.aux);
        let from_align = if inst.op == Op::Memset { WIDEST } else { alignment(f, from, inst.source_align()) };
        let unit = to_align.min(from_align).min(WIDEST);
        let flags = inst.flags & Flags::VOLATILE;
        Self { op: inst.op, to, from, to_align, from_align, unit, flags }
    }

    /// The byte of a `memset` in every byte of `ty`.
    fn pattern(&self, b: &mut Builder, ty: Type) -> Value {
        const EVERY_BYTE: u64 = u64::MAX / 0xff;
        match b.f.constant(self.from) {
            Some(byte) => b.constant(ty, byte * EVERY_BYTE),
            None if ty == Type::I8 => self.from,
            None => {
                let byte = b.cast(Op::ZExt, self.from, ty);
                b.binary_with(Op::Mul, byte, EVERY_BYTE)
            }
        }
    }

    /// Moves the bytes from `start` to `end` without a loop. `start` is a multiple of the unit.
    fn straight(&self, b: &mut Builder, start: u64, end: u64) {
        let mut loaded = SmallVec::<[(Value, i64); LOADS_AHEAD]>::new();
        let mut pattern = Value::NONE;
        let mut at = start;
        while at < end {
            let ty = Type::int(8 << u32::from(self.unit).min((end - at).ilog2()));
            let value = if self.op == Op::Memset {
                if b.f.ty(pattern) != ty {
                    pattern = self.pattern(b, ty);
                }
                pattern
            } else {
                let pointer = b.offset(self.from, at as i64);
                b.emit(Inst::load(ty, pointer, align_at(self.from_align, at as i64)).with_flags(self.flags))
            };
            loaded.push((value, at as i64));
            at += u64::from(ty.bytes());
            if at == end || (self.op != Op::Memmove && loaded.len() == LOADS_AHEAD) {
                for (value, at) in loaded.drain(..) {
                    let pointer = b.offset(self.to, at);
                    b.emit(Inst::store(pointer, value, align_at(self.to_align, at)).with_flags(self.flags));
                }
            }
        }
    }

    /// Ends the builder's block with loops that lead to `exit`.
    fn loops(&self, b: &mut Builder, length: Value, exit: Block) {
        let known = b.f.constant(length);
        let zero = b.constant(Type::I64, 0);
        let spare = (1 << self.unit) - 1;
        let (length, whole) = match known {
            Some(length) => (b.constant(Type::I64, length), b.constant(Type::I64, length & !spare)),
            None => {
                let length = b.cast(Op::ZExt, length, Type::I64);
                (length, if spare == 0 { length } else { b.binary_with(Op::And, length, !spare) })
            }
        };
        let rest = |b: &mut Builder, downwards| match known {
            Some(length) => self.straight(b, length & !spare, length),
            None if spare != 0 => self.one_loop(b, whole, length, 0, downwards),
            None => {}
        };
        if self.op == Op::Memmove {
            let same_space = b.f.ty(self.to) == b.f.ty(self.from);
            let [to, from] =
                [self.to, self.from].map(|it| if same_space { it } else { b.cast(Op::SpaceCast, it, Type::PTR) });
            let down = b.f.add_block();
            let up = b.f.add_block();
            let is_above = b.icmp(Cond::Ugt, to, from);
            b.emit(Inst::cond_br(is_above, down, up));
            b.block = down;
            rest(b, true);
            self.one_loop(b, zero, whole, self.unit, true);
            b.emit(Inst::br(exit));
            b.block = up;
        }
        self.one_loop(b, zero, whole, self.unit, false);
        rest(b, false);
        b.emit(Inst::br(exit));
    }

    /// Moves the bytes from `start` to `end` in steps of `1 << unit`, and leaves the builder after the loop.
    fn one_loop(&self, b: &mut Builder, start: Value, end: Value, unit: u8, downwards: bool) {
        let ty = Type::int(8 << unit);
        let before = b.block;
        let body = b.f.add_block();
        let after = b.f.add_block();
        let (first, last) = if downwards { (end, start) } else { (start, end) };
        let pattern = (self.op == Op::Memset).then(|| self.pattern(b, ty));
        let is_empty = b.icmp(Cond::Eq, start, end);
        b.emit(Inst::cond_br(is_empty, after, body));

        b.block = body;
        let counter = b.f.add_phi(body, Type::I64, &[first, first], &[before, body]);
        let next = b.binary_with(if downwards { Op::Sub } else { Op::Add }, counter, 1 << unit);
        b.f.operands_mut(counter)[1] = next;
        let address = |b: &mut Builder, base| {
            let offset = b.cast(Op::Trunc, if downwards { next } else { counter }, b.f.ty(base).as_int());
            b.emit(Inst::new(Op::PtrAdd, b.f.ty(base), [base, offset]).with_flags(Flags::INBOUNDS))
        };
        let value = pattern.unwrap_or_else(|| {
            let pointer = address(b, self.from);
            b.emit(Inst::load(ty, pointer, unit).with_flags(self.flags))
        });
        let pointer = address(b, self.to);
        b.emit(Inst::store(pointer, value, unit).with_flags(self.flags));
        let is_done = b.icmp(Cond::Eq, next, last);
        b.emit(Inst::cond_br(is_done, after, body));
        b.block = after;
    }
}
