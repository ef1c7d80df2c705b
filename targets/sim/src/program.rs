//! A module as the machine runs it.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use crate::address::Space;
use crate::rounding::Rounding;
use crate::types::Type;

/// One register, for the 32 threads of a warp.
pub type Row = [u64; 32];

// The rows that every function has. Its constants and registers follow.
/// The local address of the function's frame.
pub const FRAME: u32 = 0;
pub const CARRY: u32 = 1;
/// Written where a result is not wanted.
pub const SINK: u32 = 2;
pub const ZERO: u32 = 3;
pub const FIXED_ROWS: u32 = 4;

/// Parsed PTX.
#[derive(Default)]
pub struct Program {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) code: Vec<Instruction>,
    /// The rows of vector operands, and the targets of jump tables.
    pub(crate) lists: Vec<u32>,
    pub(crate) calls: Vec<Call>,
    pub(crate) functions: Vec<Function>,
    pub(crate) kernels: Vec<Kernel>,
    /// By region.
    pub(crate) globals: Vec<Variable>,
    /// By slot.
    pub(crate) slots: Vec<Variable>,
    /// By the number in `.file`.
    pub(crate) files: HashMap<u64, String>,
    /// In the order of the code.
    pub(crate) lines: Vec<LineMark>,
}

/// A `.loc`, which holds from the instruction `pc` on. Line 0 means none.
pub struct LineMark {
    pub pc: u32,
    pub file: u64,
    pub line: u64,
}

/// An `.entry`.
pub struct Kernel {
    pub name: String,
    /// The size of each parameter.
    pub parameters: Vec<usize>,
    pub(crate) function: usize,
    pub(crate) required_block: Option<[u64; 3]>,
    pub(crate) max_threads: Option<u64>,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    /// Its first instruction, if it has a body.
    pub entry: Option<u32>,
    /// The function for which it is another name.
    pub original: Option<usize>,
    pub is_kernel: bool,
    /// In its frame, or for a kernel in parameter space.
    pub parameters: Vec<Range<u32>>,
    pub result: Range<u32>,
    /// The parts of its frame that a local address may reach, in order.
    pub objects: Vec<Range<u32>>,
    pub frame_size: u64,
    pub frame_alignment: u64,
    pub rows: u32,
    pub constants: Vec<ConstantRow>,
}

pub struct ConstantRow {
    pub row: u32,
    pub value: u64,
}

/// Where the arguments and the result of a call lie in the caller's frame.
#[derive(Default)]
pub struct Call {
    pub arguments: Vec<Range<u32>>,
    pub result: Range<u32>,
}

#[derive(Clone, Default)]
pub struct Variable {
    pub name: String,
    pub space: Space,
    pub start: u64,
    pub size: usize,
    /// Zeros follow these.
    pub initial: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct Instruction {
    pub op: Op,
    pub mode: Mode,
    /// The row of its predicate. An instruction without one has the negation of `ZERO`.
    pub guard: u32,
    pub is_guard_negated: bool,
    /// False for a step that only prepares an operand of the next instruction.
    pub is_counted: bool,
    pub results: [u32; 2],
    pub sources: [u32; 4],
    /// Where its vector operands start in `lists`. For a branch, its target; for a call, its index in `calls`.
    pub list: u32,
    /// Added to the address in the first source.
    pub offset: u64,
    /// Where it starts in the text.
    pub position: u32,
}

impl Instruction {
    pub fn new(op: Op, position: usize) -> Self {
        Self {
            op,
            mode: Mode::default(),
            guard: ZERO,
            is_guard_negated: true,
            is_counted: true,
            results: [SINK; 2],
            sources: [ZERO; 4],
            list: 0,
            offset: 0,
            position: position as u32,
        }
    }

    /// The row of the last source that was written.
    pub fn last_source(&self) -> u32 {
        self.sources[usize::from(self.mode.source_count) - 1]
    }
}

/// What the modifiers of an instruction say.
#[derive(Clone, Copy, Default)]
pub struct Mode {
    pub ty: Type,
    /// The type of the sources, where that is another.
    pub from: Type,
    pub rounding: Rounding,
    pub space: Space,
    pub flags: Flags,
    /// The length of a vector operand.
    pub count: u8,
    /// How many sources were written.
    pub source_count: u8,
    /// Of a comparison: the relations for which it holds.
    pub relations: Relations,
    pub combination: Combination,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Relations: u8 {
        const LESS = 1;
        const EQUAL = 1 << 1;
        const GREATER = 1 << 2;
        const UNORDERED = 1 << 3;
    }
}

/// How the answer of a comparison is combined with a predicate.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Combination {
    #[default]
    None,
    And,
    Or,
    Xor,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Flags: u32 {
        const FLUSH = 1;
        const SATURATE = 1 << 1;
        const RELU = 1 << 2;
        const FINITE = 1 << 3;
        const KEEP_NAN = 1 << 4;
        const ABSOLUTE = 1 << 5;
        const XOR_SIGN = 1 << 6;
        /// The greater value, the upper half, or a count from the top.
        const HIGH = 1 << 7;
        const CLAMP = 1 << 8;
        const CARRY_IN = 1 << 9;
        /// It may be waiting for another thread to write.
        const POLLS = 1 << 10;
        /// The last source is a predicate.
        const PREDICATE = 1 << 11;
        /// All threads of a warp must execute this very instruction.
        const ALIGNED = 1 << 12;
        const TRANSPOSE = 1 << 13;
        /// The second matrix is transposed.
        const TRANSPOSE_SECOND = 1 << 14;
        const ACCUMULATE = 1 << 15;
        /// A conversion first rounds its source to an integer.
        const INTEGRAL = 1 << 16;
        /// Of a video instruction, whose two types are those of its sources.
        const SIGNED_RESULT = 1 << 17;
    }
}

impl Mode {
    #[inline(always)]
    pub fn has(&self, flag: Flags) -> bool {
        self.flags.contains(flag)
    }
}

pub type Scalar = fn(&Mode, [u64; 4]) -> u64;

#[derive(Clone, Copy)]
pub enum Op {
    /// Common arithmetic, as a loop over the lanes of a mask.
    Rows(fn(&mut [Row], &Instruction, u32)),
    /// Other arithmetic, for one lane.
    Scalar(Scalar),
    /// The same, with two results.
    Pair(fn(&Mode, [u64; 4]) -> [u64; 2]),
    Pack,
    Unpack,
    Special(Special),
    Nothing,

    Load,
    Store,
    /// From the old value and the operand to the new value.
    Atomic(Scalar),
    CompareAndSwap,
    Copy,
    CommitCopies,
    /// Leaves as many groups pending as the first source says.
    AwaitCopies,
    AwaitAllCopies,
    Allocate,
    SaveStack,
    RestoreStack,

    Branch,
    /// `offset` is the length of the table.
    Switch,
    Call,
    Return,
    Exit,
    Trap,
    Unsupported,

    ActiveMask,
    Warp(Exchange),
    Matrix(Matrix),
    Barrier(Barrier),
}

#[derive(Clone, Copy)]
pub enum Special {
    Thread(u8),
    BlockSize(u8),
    Block(u8),
    GridSize(u8),
    Lane,
    /// The lanes whose numbers have one of these relations to the thread's own.
    LaneMask(Relations),
    Warp,
    DynamicShared,
    Clock,
    Fixed(u32),
}

/// The value offered is the first source, and the mask of members the last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exchange {
    Synchronise,
    ShuffleUp,
    ShuffleDown,
    ShuffleButterfly,
    ShuffleIndex,
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Elect,
    Sum,
    Least,
    Greatest,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Barrier {
    Wait,
    Arrive,
    Count,
    All,
    Any,
}

#[derive(Clone, Copy)]
pub enum Matrix {
    Load,
    Store,
    Transpose,
    /// `wmma.load` and `wmma.store`, with the rows and columns.
    LoadFragment([u16; 2]),
    StoreFragment([u16; 2]),
    Product(Product),
}

/// D = A * B + C. The types of D and C are those of the mode.
#[derive(Clone, Copy)]
pub struct Product {
    /// M, N and K.
    pub shape: [u16; 3],
    pub a: Type,
    pub b: Type,
    pub layout: FragmentLayout,
    /// Single bits are combined by `xor`, not multiplied.
    pub uses_xor: bool,
}

/// How the elements of a matrix are dealt to the threads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FragmentLayout {
    Quads,
    /// `mma.m8n8k4` on `f16`, which computes four products.
    QuadPairs,
    /// `wmma`, for which PTX leaves it open.
    Linear,
}

/// The lanes of a mask, from the lowest.
#[inline(always)]
pub fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize & 31);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The line and the column of a byte in `text`, counted from 1.
pub fn line_and_column(text: &str, position: usize) -> (usize, usize) {
    let before = &text.as_bytes()[..position.min(text.len())];
    let column = before.iter().rev().take_while(|&&byte| byte != b'\n').count();
    (before.iter().filter(|&&byte| byte == b'\n').count() + 1, column + 1)
}

/// The start of `text`, on one line and fit for a terminal.
pub fn excerpt(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().take(24).collect();
    words.join(" ").chars().take(160).map(|letter| if letter.is_control() { '?' } else { letter }).collect()
}

impl Program {
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The first `length` rows of an instruction's vector operands.
    #[inline]
    pub(crate) fn list(&self, instruction: &Instruction, length: usize) -> &[u32] {
        &self.lists[instruction.list as usize..][..length]
    }

    pub(crate) fn statement(&self, pc: u32) -> String {
        let rest = self.text.get(self.code[pc as usize].position as usize..).unwrap_or_default();
        excerpt(rest.split(';').next().unwrap_or_default())
    }

    /// Lines that say where an instruction is, in the PTX and in the kernel's source.
    pub(crate) fn place(&self, pc: u32) -> String {
        let (line, _) = line_and_column(&self.text, self.code[pc as usize].position as usize);
        let mut place = String::new();
        let marks = &self.lines[..self.lines.partition_point(|mark| mark.pc <= pc)];
        if let Some(mark) = marks.last().filter(|mark| mark.line != 0)
            && let Some(name) = self.files.get(&mark.file)
        {
            let _ = write!(place, "\n  at {}:{}", excerpt(name), mark.line);
        }
        let before = self.functions.iter().filter(|function| function.entry.is_some_and(|entry| entry <= pc));
        let function = before.max_by_key(|function| function.entry).map_or("", |function| &function.name);
        let _ = write!(place, "\n  in {function}, line {line} of {}: {}", self.name, self.statement(pc));
        place
    }
}
