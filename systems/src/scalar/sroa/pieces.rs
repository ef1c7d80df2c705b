//! Decides where to cut each object.
//!
//! Cuts fall at the edges of accesses, and travel along copies from one object to another. A word that is also
//! accessed by its bytes or halves stays one piece, as do pointers and doubles, since they live in one register.

use std::ops::Range;

use heddle_components::prelude::*;

use super::survey::{Address, Fate, ObjectId, Survey};
use crate::scalar::ssa::{Ssa, Variable};

#[derive(Clone, Copy)]
pub struct Piece {
    pub start: u32,
    pub end: u32,
    pub ty: Type,
    pub variable: Variable,
    /// Whether some write covers only a part of it.
    pub is_partly_written: bool,
}

/// What is known of the boundary ahead of one byte.
#[derive(Clone, Copy, Default)]
struct Mark {
    /// An access starts or ends here.
    edge: bool,
    /// A write starts or ends here.
    write_edge: bool,
    /// Inside an access that should not be cut.
    inside: bool,
    /// The widest access that starts here.
    ty: Type,
}

impl Mark {
    fn join(self, other: Self) -> Self {
        let ty = if other.ty.bytes() > self.ty.bytes() { other.ty } else { self.ty };
        Self { edge: self.edge || other.edge, write_edge: self.write_edge, inside: self.inside || other.inside, ty }
    }
}

#[derive(Default)]
pub struct Pieces {
    pieces: Vec<Piece>,
    /// Each object's span of `pieces`.
    spans: Table<ObjectId, Range<usize>>,
    /// For each object that is split, a mark ahead of each byte and one at its end.
    marks: Vec<Mark>,
    first_mark: Table<ObjectId, usize>,
    copies: Vec<Copied>,
}

/// A copy between two objects that are split, by its starts in `Pieces::marks`.
#[derive(Clone, Copy)]
struct Copied {
    to: usize,
    from: usize,
    length: usize,
}

impl Pieces {
    #[inline]
    pub fn of(&self, object: ObjectId) -> &[Piece] {
        &self.pieces[self.spans[object].clone()]
    }

    /// The pieces that share a byte with the `bytes` at `address`.
    #[inline]
    pub fn under(&self, address: Address, bytes: u32) -> &[Piece] {
        let all = self.of(address.object);
        let rest = &all[all.partition_point(|piece| piece.end <= address.offset)..];
        &rest[..rest.iter().take_while(|piece| bytes > 0 && piece.start < address.offset + bytes).count()]
    }

    pub fn cut(&mut self, f: &Func, survey: &Survey, ssa: &mut Ssa) {
        self.pieces.clear();
        self.marks.clear();
        self.spans.0.clear();
        self.first_mark.0.clear();
        for object in &survey.objects.0 {
            self.first_mark.0.push(self.marks.len());
            if object.fate() == Fate::Split {
                self.marks.resize(self.marks.len() + object.size as usize + 1, Mark::default());
            }
        }
        if !self.marks.is_empty() {
            self.mark_accesses(f, survey);
        }
        for (object, &first_mark) in survey.objects.0.iter().zip(&self.first_mark.0) {
            let first = self.pieces.len();
            let mut add = |start, end, ty, is_partly_written| {
                self.pieces.push(Piece { start, end, ty, variable: ssa.variable(ty), is_partly_written })
            };
            match object.fate() {
                Fate::Whole => add(0, object.whole.bytes(), object.whole, false),
                Fate::Split => {
                    let marks = &self.marks[first_mark..][..=object.size as usize];
                    let mut start = 0;
                    while start < object.size {
                        let bytes = piece_length(marks, start as usize, object.align) as u32;
                        let hint = marks[start as usize].ty;
                        let ty = if hint.total_bits() == bytes * 8 { hint } else { Type::int(bytes * 8) };
                        let inner_marks = &marks[start as usize + 1..(start + bytes) as usize];
                        add(start, start + bytes, ty, inner_marks.iter().any(|mark| mark.write_edge));
                        start += bytes;
                    }
                }
                Fate::Stays | Fate::Unread => {}
            }
            self.spans.0.push(first..self.pieces.len());
        }
    }

    fn mark_accesses(&mut self, f: &Func, survey: &Survey) {
        let mut mark = |pointer: Value, ty: Type, bytes: usize, writes: bool| {
            let Address { object, offset } = survey.address(pointer);
            (survey.objects[object].fate() == Fate::Split).then(|| {
                let start = self.first_mark[object] + offset as usize;
                self.marks[start] = self.marks[start].join(Mark { edge: true, ty, ..Mark::default() });
                self.marks[start + bytes].edge = true;
                self.marks[start].write_edge |= writes;
                self.marks[start + bytes].write_edge |= writes;
                if ty != Type::VOID && (bytes <= 4 || !ty.is_int()) {
                    self.marks[start + 1..start + bytes].iter_mut().for_each(|inner| inner.inside = true);
                }
                start
            })
        };
        self.copies.clear();
        for &value in &survey.touches {
            let Inst { op, ty, args: [first, second, third], .. } = f[value];
            let length = || f.constant(third).unwrap_or(0) as usize;
            match op {
                Op::Load => _ = mark(first, ty, ty.bytes() as usize, false),
                Op::Store => _ = mark(first, f.ty(second), f.ty(second).bytes() as usize, true),
                Op::Memset => _ = mark(first, Type::VOID, length(), true),
                Op::Memcpy | Op::Memmove => {
                    if let (Some(to), Some(from)) =
                        (mark(first, Type::VOID, length(), true), mark(second, Type::VOID, length(), false))
                    {
                        self.copies.push(Copied { to, from, length: length() });
                    }
                }
                _ => {}
            }
        }
        // Forwards and then backwards, so that cuts travel along a chain of copies either way.
        for &Copied { to, from, length } in self.copies.iter().chain(self.copies.iter().rev()) {
            for at in 0..length {
                self.marks[to + at] = self.marks[to + at].join(self.marks[from + at]);
                self.marks[from + at] = Mark { write_edge: self.marks[from + at].write_edge, ..self.marks[to + at] };
            }
        }
    }
}

/// From 1 to 8 bytes. What is only ever copied goes in words, as wide as its alignment allows.
fn piece_length(marks: &[Mark], start: usize, align: u8) -> usize {
    let most = (marks.len() - 1 - start).min(8);
    let to_edge = (1..most).find(|&bytes| marks[start + bytes].edge && !marks[start + bytes].inside).unwrap_or(most);
    if marks[start].ty.bytes() as usize >= to_edge {
        return to_edge;
    }
    let word = 1 << align_at(align.max(2), start as i64).min(to_edge.ilog2() as u8);
    (word..to_edge).find(|&bytes| !marks[start + bytes].inside).unwrap_or(to_edge)
}
