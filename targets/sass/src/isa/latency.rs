//! How long results take. Nothing interlocks registers, so the figures for fixed units are a matter of correctness.
//!
//! None is below the least distance that ptxas leaves between two such instructions. A pairing that is rare in
//! ptxas's code gets the distance after which any is safe.

/// What runs an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    /// It has no operands, or none that are registers.
    #[default]
    Idle,
    Alu,
    Fma,
    /// The half of the `Fma` unit that multiplies integers.
    Multiplier,
    /// The same, for a product of 64 bits. As the writer of a register, it stands for the upper word.
    Wide,
    /// Only as a port: the lower word of such a product, or the pair that is added to it.
    WideLow,
    Half,
    HalfAlu,
    HalfToSingle,
    Double,
    Vote,
    Clock,
    UniformMove,
    Branch,
    ShortTensor,
    Tensor,
    LongTensor,
    // From here on the time varies, and the scoreboard tells when an instruction is done.
    DoubleTensor,
    Special,
    Lookup,
    Shared,
    Load,
    Store,
}

use Unit::*;

/// After so many cycles, any result of a fixed unit is there, but for a tensor core's.
const SAFE: u8 = 16;
const SAFE_AFTER_TENSOR: u8 = 32;
/// Between setting a scoreboard barrier and waiting for it.
pub const BARRIER_DELAY: u8 = 2;
/// Before a guard or a branch can read a comparison.
pub const GUARD_DELAY: u8 = 13;

impl Unit {
    pub const ALL: [Self; 23] = [
        Idle,
        Alu,
        Fma,
        Multiplier,
        Wide,
        WideLow,
        Half,
        HalfAlu,
        HalfToSingle,
        Double,
        Vote,
        Clock,
        UniformMove,
        Branch,
        ShortTensor,
        Tensor,
        LongTensor,
        DoubleTensor,
        Special,
        Lookup,
        Shared,
        Load,
        Store,
    ];

    #[inline(always)]
    pub const fn is_variable(self) -> bool {
        self as u8 >= DoubleTensor as u8
    }

    const fn is_tensor(self) -> bool {
        matches!(self, ShortTensor | Tensor | LongTensor | DoubleTensor)
    }

    /// Whether it finishes in four or five cycles.
    const fn is_short(self) -> bool {
        matches!(self, Alu | Fma | Multiplier | Half | HalfAlu | HalfToSingle | Vote)
    }

    /// Of a tensor core's product.
    const fn tensor_cycles(self) -> u8 {
        match self {
            ShortTensor => 14,
            Tensor => 16,
            _ => 24,
        }
    }

    /// The usual time of a variable unit, for the scheduler.
    #[inline]
    pub fn estimate(self) -> u32 {
        match self {
            Special => 18,
            Lookup => 27,
            Load => 300,
            _ => 30,
        }
    }

    /// The pipe that it occupies, and for how many cycles. Pipe 0 takes an instruction in every cycle.
    #[inline]
    pub fn pipe(self) -> (usize, u32) {
        match self {
            Alu | HalfAlu | Vote | Clock => (1, 2),
            Multiplier => (2, 2),
            Wide => (2, 4),
            Double => (3, 2),
            Special => (4, 8),
            Shared | Load | Store => (5, 4),
            ShortTensor | Tensor | DoubleTensor => (6, 8),
            LongTensor => (6, 16),
            _ => (0, 1),
        }
    }
}

pub const PIPES: usize = 7;

/// Cycles from an instruction of one unit to one of another. A guard is read by `Unit::Branch`.
pub struct Distances([[u8; Unit::ALL.len()]; Unit::ALL.len()]);

impl Distances {
    #[inline(always)]
    pub fn between(&self, first: Unit, second: Unit) -> u32 {
        self.0[first as usize][second as usize].into()
    }
}

macro_rules! tabulate {
    ($rule:ident) => {{
        let mut table = [[0; Unit::ALL.len()]; Unit::ALL.len()];
        let mut at = 0;
        while at < Unit::ALL.len() * Unit::ALL.len() {
            let (first, second) = (at / Unit::ALL.len(), at % Unit::ALL.len());
            if first != Idle as usize && !Unit::ALL[first].is_variable() {
                table[first][second] = $rule(Unit::ALL[first], Unit::ALL[second]);
            }
            at += 1;
        }
        Distances(table)
    }};
}

pub static READ_AFTER_WRITE: Distances = tabulate!(read_after_write);
pub static WRITE_AFTER_WRITE: Distances = tabulate!(write_after_write);
pub static WRITE_AFTER_READ: Distances = tabulate!(write_after_read);
pub static PREDICATE_READ: Distances = tabulate!(predicate_read);
pub static PREDICATE_WRITE: Distances = tabulate!(predicate_write);

/// Also of uniform registers, which have their own writers.
const fn read_after_write(writer: Unit, reader: Unit) -> u8 {
    let is_integer = matches!(writer, Alu | Fma | Multiplier | Wide | WideLow);
    match (writer, reader) {
        (UniformMove, Branch) => 3,
        (UniformMove, _) => 2,

        (ShortTensor | Tensor | LongTensor, Double | Branch | Clock | Idle) => SAFE_AFTER_TENSOR,
        (ShortTensor | Tensor | LongTensor, WideLow) => writer.tensor_cycles() + 6,
        (ShortTensor | Tensor | LongTensor, _) if reader.is_tensor() && reader as u8 != writer as u8 => {
            SAFE_AFTER_TENSOR
        }
        (ShortTensor | Tensor | LongTensor, _) => writer.tensor_cycles(),

        (Double, Double) => 8,
        (Double, Special | Lookup) => 6,
        (Double, Shared | Load | Store) => 7,
        (Double, Alu | Fma | Multiplier | Wide | Half | HalfToSingle) => 10,
        (Double, Branch) => SAFE,
        (Double, _) => 13,
        (Clock, _) => SAFE,

        (Alu | Fma | Multiplier, Branch) => 4,
        (WideLow, Half | HalfAlu | HalfToSingle | ShortTensor | Tensor | LongTensor) => SAFE,
        (_, ShortTensor | Tensor | LongTensor) => 7,
        (_, DoubleTensor) if is_integer => 7,
        (HalfToSingle, Double) => 8,
        (_, Double) => 6,
        (_, Special | Lookup) => 4,
        (_, Shared | Load | Store) => 5,
        (Wide, Wide) => 6,
        (Fma | Multiplier | Wide | WideLow, Fma | Multiplier | Wide | WideLow) => 4,
        (Alu, WideLow) => 5,
        (WideLow, Alu) => 3,
        (Alu | HalfAlu | Vote, Alu | HalfAlu) | (Half, Half) => 4,
        (_, Wide) => 5,
        _ if reader.is_short() => 5,
        _ => SAFE,
    }
}

const fn write_after_write(first: Unit, second: Unit) -> u8 {
    match (first, second) {
        (ShortTensor | Tensor | LongTensor, _) if first as u8 == second as u8 => first.tensor_cycles(),
        (ShortTensor | Tensor | LongTensor, _) if second.is_tensor() => SAFE_AFTER_TENSOR,
        (ShortTensor | Tensor | LongTensor, _) => first.tensor_cycles() + 1,
        (UniformMove, _) => 4,
        (Double, Double) => 2,
        (Double, _) if second.is_short() => 6,
        (Double | Clock, _) => 11,
        (_, _) if second.is_short() => 1,
        (Wide | WideLow, Wide | WideLow) => 4,
        (_, Wide | WideLow) => 3,
        (Wide | WideLow, _) if second.is_tensor() || matches!(second, Clock) => 10,
        (Wide | WideLow, _) => 6,
        (_, Double | Clock) => 2,
        _ => 6,
    }
}

/// A variable unit reads late, which is the scoreboard's business.
const fn write_after_read(reader: Unit, writer: Unit) -> u8 {
    match (reader, writer) {
        (ShortTensor | Tensor | LongTensor, _) if writer.is_tensor() && writer as u8 != reader as u8 => {
            SAFE_AFTER_TENSOR
        }
        (LongTensor, _) => 7,
        (ShortTensor | Tensor, _) => 4,
        (Double, Double) => 2,
        _ if writer.is_variable() || writer.is_tensor() => 2,
        _ => 1,
    }
}

const fn predicate_read(writer: Unit, reader: Unit) -> u8 {
    match (writer, reader) {
        (Alu | Vote, Alu) => 4,
        (Alu, Multiplier | Wide) => 5,
        (Alu, _) | (Vote | HalfAlu, Branch) => GUARD_DELAY,
        (_, Alu) => 6,
        (Double, Branch) => GUARD_DELAY + 1,
        _ => SAFE,
    }
}

const fn predicate_write(first: Unit, second: Unit) -> u8 {
    match (first, second) {
        (Alu, Alu) => 2,
        (_, Alu) | (Double, Double) | (HalfAlu, HalfAlu) => 6,
        (Alu, _) if second.is_variable() => 12,
        (Alu, _) => 8,
        _ => SAFE,
    }
}

/// The cycles after which nothing can be too soon for an instruction of this unit.
#[inline]
pub fn settling_time(unit: Unit, writes_predicate: bool) -> u32 {
    u32::from(match unit {
        Idle | Branch => 0,
        _ if unit.is_variable() => 0,
        ShortTensor | Tensor | LongTensor => SAFE_AFTER_TENSOR,
        Alu if writes_predicate => GUARD_DELAY,
        Alu | Fma | Multiplier => 7,
        UniformMove => 4,
        _ => SAFE,
    })
}
