//! The modifiers of each family of instructions. Bit 0 here is bit 72 of the instruction.

/// Of floating-point arithmetic and of conversions.
pub mod float {
    pub const SATURATE: u32 = 0x20;
    pub const NEAREST: u32 = 0;
    pub const DOWN: u32 = 0x40;
    pub const UP: u32 = 0x80;
    pub const TO_ZERO: u32 = 0xc0;
    pub const FLUSH: u32 = 0x100;
    pub const PROPAGATE_NAN: u32 = 0x200;
    pub const XOR_SIGN: u32 = 0x400;
    /// Of the instructions on pairs of halves, but for `Hsetp2`.
    pub const BFLOAT: u32 = 0x2000;
    pub const RELU: u32 = 0x38480;
}

/// Which operand a minimum or maximum instruction gives.
pub mod extreme {
    pub const LEAST: u32 = 0x38000;
    pub const GREATEST: u32 = 0x78000;
    pub const SIGNED: u32 = 1;
}

/// Of `Imad` and its kin, `Isetp`, `Flo`, `Sgxt` and `Redux`.
pub const SIGNED: u32 = 2;
/// Of `Shf`, `Sgxt` and `Bmsk`.
pub const WRAP: u32 = 8;
/// Of `Flo`: count from the top.
pub const SHIFT_AMOUNT: u32 = 4;

/// A comparison holds for a set of outcomes.
pub mod compare {
    pub const LESS: u32 = 0x10;
    pub const EQUAL: u32 = 0x20;
    pub const GREATER: u32 = 0x40;
    pub const UNORDERED: u32 = 0x80;
    pub const ORDERED: u32 = LESS | EQUAL | GREATER;
    /// Of `Isetp`: where the operands are equal, the result is that of the lower words.
    pub const UPPER_WORDS: u32 = 1;
    /// How the result joins the third operand. Without either, it is a conjunction.
    pub const OR: u32 = 4;
    pub const XOR: u32 = 8;
    /// In the `extra` of `Hsetp2`.
    pub const BFLOAT: u16 = 2;

    /// For the operands the other way round.
    pub fn swapped(modifiers: u32) -> u32 {
        modifiers & !(LESS | GREATER) | (modifiers & LESS) << 2 | (modifiers & GREATER) >> 2
    }
}

/// The truth tables of the three operands of `Lop3` and `Plop3`.
pub mod logic {
    pub const A: u32 = 0xf0;
    pub const B: u32 = 0xcc;
    pub const C: u32 = 0xaa;

    /// Applies a truth table to each bit.
    #[inline]
    pub fn evaluate(table: u32, a: u32, b: u32, c: u32) -> u32 {
        let pick = |row: u32, bit: u32, word: u32| if row & bit != 0 { word } else { !word };
        let rows = (0..8).filter(|row| table >> row & 1 != 0);
        rows.fold(0, |result, row| result | pick(row, 4, a) & pick(row, 2, b) & pick(row, 1, c))
    }

    /// The truth table that results where each operand is itself such a table.
    #[inline]
    pub fn compose(table: u32, [a, b, c]: [u32; 3]) -> u32 {
        evaluate(table, a, b, c) & 0xff
    }
}

/// `Shf` shifts the 64 bits of C and A by B, and gives one word.
pub mod shift {
    pub const S64: u32 = 0;
    pub const U64: u32 = 2;
    pub const S32: u32 = 4;
    pub const U32: u32 = 6;
    pub const RIGHT: u32 = 0x10;
    pub const HIGH: u32 = 0x100;
    /// The shifts of one word, which is A for the first and C for the others.
    pub const LEFT_WORD: u32 = U32;
    pub const RIGHT_WORD: u32 = RIGHT | U32 | HIGH;
    pub const RIGHT_SIGNED_WORD: u32 = RIGHT | S32 | HIGH;
}

/// `Lea` adds B to one word of C and A, shifted left.
pub mod scaled {
    /// C is A's sign.
    pub const SIGN_EXTENDED: u32 = 2;
    pub const HIGH: u32 = 0x100;

    pub fn by(shift: u32) -> u32 {
        shift << 3
    }
}

pub mod dot {
    pub const A_SIGNED: u32 = 2;
    pub const B_SIGNED: u32 = 4;
    pub const TWO_WAY: u32 = 0x10;
    pub const HIGH: u32 = 0x20;
}

/// Of `Mufu`.
pub mod function {
    pub const COS: u32 = 0;
    pub const SIN: u32 = 4;
    pub const EXP2: u32 = 8;
    pub const LOG2: u32 = 0xc;
    pub const RECIPROCAL: u32 = 0x10;
    pub const RECIPROCAL_ROOT: u32 = 0x14;
    /// These two take and give the upper word of a double.
    pub const RECIPROCAL_64: u32 = 0x18;
    pub const RECIPROCAL_ROOT_64: u32 = 0x1c;
    pub const ROOT: u32 = 0x20;
    pub const TANH: u32 = 0x24;
    pub const HALF: u32 = 1;
    pub const BFLOAT: u32 = 2;
}

/// Of `F2f`, `F2i`, `I2f` and `Frnd`. A type's format is the log2 of its bytes, but for `bfloat`'s.
pub mod convert {
    pub const F32: u32 = 2;
    pub const BF16: u32 = 4;
    pub const TO_SIGNED: u32 = 1;
    pub const FROM_SIGNED: u32 = 4;
    pub const NAN_TO_ZERO: u32 = 0x20;

    pub fn between(to: u32, from: u32) -> u32 {
        to << 3 | from << 12
    }
}

/// Of `F2fp`.
pub mod pack {
    pub const F16: u32 = 0;
    pub const BF16: u32 = 0x10;
    pub const TF32: u32 = 0x24050;
    pub const RELU: u32 = 8;
    pub const FINITE: u32 = 0x20;
    pub const TO_ZERO: u32 = 0x180;
    /// These give or take E5M2, unless the next one is added.
    pub const BYTES_FROM_F32: u32 = 0x48060;
    pub const BYTES_FROM_F16: u32 = 0x48022;
    pub const TO_E4M3: u32 = 0x10;
    pub const F16_FROM_BYTES: u32 = 0x20004;
    pub const FROM_E4M3: u32 = 2;
}

pub mod access {
    pub const U8: u32 = 0;
    pub const U16: u32 = 4;
    /// Added to either of those.
    pub const SIGNED: u32 = 2;
    pub const WORD: u32 = 8;
    pub const PAIR: u32 = 0xa;
    pub const QUAD: u32 = 0xc;
    pub const SIZE: u32 = 0xe;
    pub const READ_ONLY: u32 = 0x80;
    pub const BLOCK: u32 = 0xa0;
    pub const DEVICE: u32 = 0xe0;
    pub const SYSTEM: u32 = 0x140;
    pub const SCOPE: u32 = 0x1e0;
    /// Of global and generic accesses. Without it, the line is the first to be evicted.
    pub const EVICT_NORMAL: u32 = 0x1000;

    pub fn of_words(words: usize) -> u32 {
        match words {
            1 => WORD,
            2 => PAIR,
            _ => QUAD,
        }
    }

    pub fn bytes(modifiers: u32) -> u32 {
        [1, 1, 2, 2, 4, 8, 16, 16][(modifiers & SIZE) as usize >> 1]
    }
}

/// Of `Ldgsts`.
pub mod copy {
    pub const PREFETCH_128: u32 = 1;
    pub const THROUGH_L1: u32 = 0x200;
    /// The low bits of the global address say how many bytes to leave zero.
    pub const ZERO_FILL: u32 = 0x400;
}

pub mod atomic {
    pub const ADD: u32 = 0;
    pub const MIN: u32 = 1 << 15;
    pub const MAX: u32 = 2 << 15;
    pub const INCREMENT: u32 = 3 << 15;
    pub const DECREMENT: u32 = 4 << 15;
    pub const AND: u32 = 5 << 15;
    pub const OR: u32 = 6 << 15;
    pub const XOR: u32 = 7 << 15;
    pub const EXCHANGE: u32 = 8 << 15;
    pub const SIGNED: u32 = 2;
    pub const WIDE: u32 = 4;
    pub const F16_PAIR: u32 = 0;
    pub const BF16_PAIR: u32 = 6;
    pub const F32: u32 = 0x12;
    pub const F64: u32 = 0x1e;
}

/// Of `Membar`.
pub mod fence {
    pub const BLOCK: u32 = 0;
    pub const DEVICE: u32 = 0x20;
    pub const SYSTEM: u32 = 0x30;
    /// Without it, the fence is sequentially consistent.
    pub const ACQUIRE_RELEASE: u32 = 0x80;
}

/// Of `Qspc`.
pub mod space {
    pub const GLOBAL: u32 = 0;
    pub const LOCAL: u32 = 2;
    pub const SHARED: u32 = 4;
}

pub mod warp {
    /// The `extra` of `Shfl`.
    pub const INDEX: u16 = 0;
    pub const UP: u16 = 1;
    pub const DOWN: u16 = 2;
    pub const BUTTERFLY: u16 = 3;
    pub const VOTE_ALL: u32 = 0;
    pub const VOTE_ANY: u32 = 1;
    pub const VOTE_SAME: u32 = 2;
    pub const MATCH_ANY: u32 = 0x80;
    pub const MATCH_WIDE: u32 = 2;
    pub const AND: u32 = 0;
    pub const OR: u32 = 0x40;
    pub const XOR: u32 = 0x80;
    pub const SUM: u32 = 0xc0;
    pub const MIN: u32 = 0x100;
    pub const MAX: u32 = 0x140;
    /// Of `Warpsync`: the lanes of each mask go on alone.
    pub const EXCLUSIVE: u32 = 0x2000;
    /// Of `Cs2r`.
    pub const BOTH_WORDS: u32 = 0x100;
}

pub mod barrier {
    pub const WAIT: u32 = 0x100;
    pub const ARRIVE: u32 = 0x20;
    pub const COUNT: u32 = 0x140;
    pub const ALL: u32 = 0x144;
    pub const ANY: u32 = 0x148;
}

pub mod matrix {
    /// Of `Ldsm` and `Stsm`, beside the log2 of the number of matrices.
    pub const TRANSPOSE: u32 = 0x40;
    /// Of `Hmma`, whose depth is otherwise 8.
    pub const DEPTH_16: u32 = 8;
    pub const DEPTH_4: u32 = 0x40;
    pub const F32_SUM: u32 = 0x10;
    pub const BF16: u32 = 0x400;
    pub const TF32: u32 = 0x800;
    /// Of `Imma`, whose shape is otherwise 8 by 8 by 16.
    pub const ROWS_16: u32 = 0x4000;
    pub const DEPTH_32: u32 = 8;
    pub const A_SIGNED: u32 = 0x10;
    pub const B_SIGNED: u32 = 0x40;
    pub const SATURATE: u32 = 0x400;
}
