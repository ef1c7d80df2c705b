//! A decoded instruction.

use std::ops::Range;

use crate::rounding::{Format, Rounding};
use crate::types::Type;

pub const ZERO_REGISTER: u8 = 255;
pub const TRUE_PREDICATE: u8 = 7;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    pub is_negated: bool,
    pub is_absolute: bool,
    /// Of a pair of halves: 2 takes the lower for both, and 3 the upper.
    pub part: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// The first of so many.
    Register(u8, u8, Marks),
    Uniform(u8, u8, Marks),
    /// With whether it is negated.
    Predicate(u8, bool),
    /// All the predicates, as the bits of a word.
    Predicates,
    Immediate(u32),
    /// A base register of so many words, an offset, and the uniform pair that holds the descriptor.
    Address {
        base: u8,
        words: u8,
        offset: i32,
        descriptor: Option<u8>,
    },
    Constant {
        bank: u8,
        base: u8,
        offset: u16,
    },
    /// The index of an instruction.
    Target(usize),
    Special(u8),
    Convergence(u8),
}

/// In a table of all registers, the predicates and then the uniform registers follow the others.
pub const FIRST_PREDICATE: usize = 256;
pub const FIRST_UNIFORM: usize = 264;

impl Operand {
    /// What it names, in such a table. An address may name a descriptor too.
    pub fn places(self) -> impl Iterator<Item = usize> {
        let run = |first: usize, count: u8| first..first + usize::from(count);
        let registers = |first: u8, count| run(first.into(), if first == ZERO_REGISTER { 0 } else { count });
        let uniforms = |first: u8, count| run(FIRST_UNIFORM + usize::from(first), count);
        let runs: [Range<usize>; 2] = match self {
            Self::Register(first, count, _) => [registers(first, count), 0..0],
            Self::Uniform(first, count, _) => [uniforms(first, count), 0..0],
            Self::Predicate(number, _) => {
                [run(FIRST_PREDICATE + usize::from(number), (number != TRUE_PREDICATE).into()), 0..0]
            }
            Self::Predicates => [run(FIRST_PREDICATE, TRUE_PREDICATE), 0..0],
            Self::Address { base, words, descriptor, .. } => {
                [registers(base, words), descriptor.map_or(0..0, |first| uniforms(first, 2))]
            }
            Self::Constant { base, .. } => [registers(base, 1), 0..0],
            _ => [0..0, 0..0],
        };
        runs.into_iter().flatten()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Control {
    pub stall: u8,
    pub yields: bool,
    /// Sets of scoreboard barriers.
    pub holds_until_written: u8,
    pub holds_until_read: u8,
    pub waits_for: u8,
}

/// What runs an instruction, as far as that decides its timing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Logic,
    Multiplier,
    WideMultiplier,
    Halves,
    Doubles,
    /// With the cycles that its product takes.
    Tensor(u8),
    Uniform,
    Branch,
    /// These two take a time that varies.
    Function,
    Memory,
}

#[derive(Clone)]
pub struct Instruction {
    pub mnemonic: String,
    pub op: Op,
    pub unit: Unit,
    pub guard: Operand,
    pub results: Vec<Operand>,
    pub sources: Vec<Operand>,
    pub control: Control,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Unknown,
    Nothing,
    Integer(Integer),
    Float(Float, FloatMode),
    ReadSpecial,
    Access(Access, Place),
    Exchange(Exchange),
    Matrix(Matrix),
    Flow(Flow),
}

/// A set of outcomes with a bit each for less, equal, greater and unordered, and how the result joins a predicate: by
/// and, or, or xor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Comparison {
    pub outcomes: u8,
    pub join: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Integer {
    Move,
    Select,
    /// Beside a carry, a negated operand is complemented.
    Add {
        has_carry: bool,
    },
    Multiply {
        is_signed: bool,
        has_carry: bool,
        part: Product,
    },
    AddShifted {
        is_high: bool,
        extends_sign: bool,
    },
    Logic,
    PredicateLogic,
    Shift {
        is_right: bool,
        is_high: bool,
        wraps: bool,
        ty: Type,
    },
    Permute(u8),
    Compare {
        comparison: Comparison,
        is_signed: bool,
        is_upper: bool,
    },
    Absolute,
    Extreme {
        is_signed: bool,
        adds: bool,
    },
    Extend {
        is_signed: bool,
        wraps: bool,
    },
    Mask {
        wraps: bool,
    },
    /// The types of the elements of A and of B, and the byte of B that it starts at.
    Dot(Type, Type, u8),
    HighestBit {
        is_signed: bool,
        from_top: bool,
    },
    CountBits,
    ReverseBits,
    FromPredicates,
    ToPredicates,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Product {
    Low,
    High,
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FloatMode {
    /// Of the result, and of the operands.
    pub to: Format,
    pub from: Format,
    pub rounding: Rounding,
    pub flushes: bool,
    pub saturates: bool,
    pub is_relu: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Float {
    Add,
    Multiply,
    Fused,
    Extreme {
        keeps_nan: bool,
        xors_sign: bool,
    },
    Compare(Comparison),
    /// Whether the first double is the greater, or else the less, and whether both are NaNs.
    Wins {
        greater: bool,
    },
    CheckDivision,
    Function(u8),
    Convert,
    RoundToInteger,
    /// With whether a NaN gives zero.
    ToInteger(Type, bool),
    FromInteger(Type),
    /// With whether what is too large stays finite.
    Pack(bool),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Generic,
    Global,
    Shared,
    Local,
    Constant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Load {
        bytes: u8,
        is_signed: bool,
    },
    Store {
        bytes: u8,
    },
    /// The operation's number in the instruction.
    Atomic(u8, Type),
    Swap {
        bytes: u8,
    },
    Copy {
        bytes: u8,
        fills: bool,
    },
    CommitCopies,
    AwaitCopies,
    IsIn,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exchange {
    /// Each with its mode's number in the instruction.
    Shuffle(u8),
    Vote(u8),
    Reduce(u8, bool),
    Match {
        wants_all: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Matrix {
    Load { transposes: bool },
    Store { transposes: bool },
    Transpose,
    Multiply { rows: u8, depth: u8, sum: Type, left: Type, right: Type, saturates: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Branch,
    BranchIfSplit,
    Call,
    CallDriver,
    Return,
    NextAddress,
    Exit,
    Trap,
    Yield,
    StartRegion,
    EndRegion,
    SaveConvergence,
    RestoreConvergence,
    Meet {
        is_exclusive: bool,
        is_collective: bool,
    },
    /// With the kind of reduction, where there is one: a count, a conjunction or a disjunction.
    Barrier {
        waits: bool,
        reduction: Option<u8>,
    },
    BarrierResult,
}
