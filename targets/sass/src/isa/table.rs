//! The instructions: one row for each, with its fixed bits and the place of each operand.

use super::abi::DESCRIPTOR_REGISTER;
use super::latency::Unit;

/// Where an operand goes in the 128 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// Nowhere. Whatever is there only tells the passes something.
    Unused,
    /// A register at this bit, which takes no sign.
    Register(u8),
    /// The three operands of arithmetic. One of B and C may be an immediate or a uniform register.
    A,
    B,
    C,
    /// A register where B's is, or else an immediate or a uniform register with the opcode bits of C.
    BorC,
    /// A predicate at this bit, which is true where it is absent.
    Predicate(u8),
    /// A carry, which is false where it is absent.
    Carry,
    /// An immediate, at this bit and so wide.
    Field(u8, u8),
    /// A register at `at`, or else an immediate at `field`. That sets bits 9 to 11 to the first of `forms`, or to the
    /// second where the operand before it is an immediate too.
    Either {
        at: u8,
        field: u8,
        bits: u8,
        forms: [u8; 2],
    },
    /// The truth table of `Plop3`.
    TruthTable,
    /// A label, relative to the next instruction, in the form that branches have.
    Target,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u32 {
        /// Its results depend on its operands alone.
        const PURE = 1;
        /// It must run even where nothing reads its results.
        const EFFECT = 1 << 1;
        /// No access to memory, and no other such instruction, moves across it.
        const ORDERED = 1 << 2;
        /// Its first two operands can be swapped.
        const COMMUTES = 1 << 3;
        const IMMEDIATE_B = 1 << 4;
        const IMMEDIATE_C = 1 << 5;
        const UNIFORM_B = 1 << 6;
        const UNIFORM_C = 1 << 7;
        /// Its operands are pairs of halves, which moves the marks of C.
        const HALVES = 1 << 8;
        /// The lanes of a warp run it together.
        const COLLECTIVE = 1 << 9;
        /// Its results can differ between lanes whose operands agree.
        const DIVERGENT = 1 << 10;
        const LOADS = 1 << 11;
        const STORES = 1 << 12;
        /// The memory that it may reach.
        const GLOBAL = 1 << 13;
        const SHARED = 1 << 14;
        const LOCAL = 1 << 15;
        /// `finish` replaces it with other instructions.
        const PSEUDO = 1 << 16;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub name: &'static str,
    /// The opcode, and the other bits that are always set.
    pub bits: u128,
    pub unit: Unit,
    pub traits: Traits,
    pub results: [Slot; 2],
    pub sources: [Slot; 4],
    /// The bit at which `Inst::extra` goes.
    pub extra_at: u8,
    /// The least number of cycles before the next instruction. With 0, that waits until this one is done.
    pub stall: u8,
}

impl Row {
    const fn new(opcode: u16, unit: Unit, traits: u32, results: &[Slot], sources: &[Slot]) -> Self {
        const fn padded<const N: usize>(slots: &[Slot]) -> [Slot; N] {
            let mut all = [Slot::Unused; N];
            all.split_at_mut(slots.len()).0.copy_from_slice(slots);
            all
        }
        let traits = Traits::from_bits_retain(traits);
        let (results, sources) = (padded(results), padded(sources));
        Self { name: "", bits: opcode as u128, unit, traits, results, sources, extra_at: 0, stall: 1 }
    }

    /// Sets bits from this one up.
    const fn set(self, at: u32, bits: u32) -> Self {
        Self { bits: self.bits | (bits as u128) << at, ..self }
    }

    /// Sets modifiers.
    const fn with(self, modifiers: u32) -> Self {
        self.set(72, modifiers)
    }

    const fn extra(self, extra_at: u8) -> Self {
        Self { extra_at, ..self }
    }

    const fn stalls(self, stall: u8) -> Self {
        Self { stall, ..self }
    }
}

macro_rules! instructions {
    ($($(#[$doc:meta])* $op:ident = $row:expr;)+) => {
        /// The names are nvdisasm's, with a suffix where one of those has several opcodes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op {
            $($(#[$doc])* $op),+
        }

        static ROWS: [Row; [$(Op::$op),+].len()] = [$(Row { name: stringify!($op), ..$row }),+];
    };
}

impl Op {
    #[inline(always)]
    pub fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    /// Whether it has any of these.
    #[inline(always)]
    pub fn is(self, traits: Traits) -> bool {
        self.row().traits.intersects(traits)
    }
}

use Slot::{A, B, BorC, C, Carry, Either, Field, Predicate, Register, Target, TruthTable};
use Unit::*;

const D: Slot = Register(16);
const P: Slot = Predicate(81);
const Q: Slot = Predicate(84);
const CONDITION: Slot = Predicate(87);
const BASE: Slot = Register(24);
const OFFSET: Slot = Field(40, 24);
const DATA: Slot = Register(32);
const MORE_DATA: Slot = Register(64);
const BANK_OFFSET: Slot = Field(38, 16);
const LANE: Slot = Either { at: 32, field: 53, bits: 5, forms: [4, 4] };
const LANE_BOUNDS: Slot = Either { at: 64, field: 40, bits: 13, forms: [2, 7] };
const BARRIER: Slot = Either { at: 32, field: 54, bits: 4, forms: [4, 4] };
const THREADS: Slot = Either { at: 32, field: 42, bits: 12, forms: [2, 5] };

const PURE: u32 = Traits::PURE.bits();
const EFFECT: u32 = Traits::EFFECT.bits();
const ORDERED: u32 = Traits::ORDERED.bits() | EFFECT;
const COMMUTES: u32 = Traits::COMMUTES.bits();
const IMMEDIATE_B: u32 = Traits::IMMEDIATE_B.bits();
const IMMEDIATE_C: u32 = Traits::IMMEDIATE_C.bits();
const UNIFORM_B: u32 = Traits::UNIFORM_B.bits();
const UNIFORM_C: u32 = Traits::UNIFORM_C.bits();
const ANY_B: u32 = PURE | IMMEDIATE_B | UNIFORM_B;
const ANY_C: u32 = PURE | IMMEDIATE_C | UNIFORM_C;
const HALVES: u32 = Traits::HALVES.bits();
const DIVERGENT: u32 = Traits::DIVERGENT.bits();
const COLLECTIVE: u32 = Traits::COLLECTIVE.bits();
const LOADS: u32 = Traits::LOADS.bits();
const STORES: u32 = Traits::STORES.bits() | EFFECT;
const GLOBAL: u32 = Traits::GLOBAL.bits();
const SHARED: u32 = Traits::SHARED.bits();
const LOCAL: u32 = Traits::LOCAL.bits();
const GENERIC: u32 = GLOBAL | SHARED | LOCAL;
const ATOMIC: u32 = STORES | DIVERGENT;
const PSEUDO: u32 = Traits::PSEUDO.bits();

/// Modifiers that say that the predicate at bit 87 is true, and that there is no second predicate result.
const ALWAYS: u32 = 0x38000;
const NO_SECOND: u32 = 0x7000;

const fn alu(opcode: u16, traits: u32, results: &[Slot], sources: &[Slot]) -> Row {
    Row::new(opcode, Alu, traits, results, sources)
}

/// One of the special function unit's.
const fn unary(opcode: u16, traits: u32) -> Row {
    Row::new(opcode, Special, PURE | traits, &[D], &[B])
}

const fn global_load(opcode: u16, traits: u32) -> Row {
    Row::new(opcode, Load, LOADS | traits, &[D], &[BASE, OFFSET]).with(0xc0011).set(32, DESCRIPTOR_REGISTER).extra(64)
}

const fn global_store(opcode: u16, traits: u32) -> Row {
    Row::new(opcode, Store, STORES | traits, &[], &[BASE, OFFSET, DATA]).with(0xc0011).set(64, DESCRIPTOR_REGISTER)
}

const fn global_atomic(opcode: u16, traits: u32) -> Row {
    let row = Row::new(opcode, Load, ATOMIC | traits, &[D], &[BASE, OFFSET, DATA]);
    row.with(0x81e01).set(64, 0xc0 | DESCRIPTOR_REGISTER)
}

const fn global_reduction(opcode: u16) -> Row {
    let row = Row::new(opcode, Store, STORES | GLOBAL, &[], &[BASE, OFFSET, DATA]);
    row.with(0xc1001).set(64, 0x80 | DESCRIPTOR_REGISTER)
}

const fn swap(opcode: u16, unit: Unit, traits: u32) -> Row {
    Row::new(opcode, unit, ATOMIC | traits, &[D], &[BASE, OFFSET, DATA, MORE_DATA])
}

const fn product(opcode: u16, unit: Unit) -> Row {
    Row::new(opcode, unit, COLLECTIVE | DIVERGENT, &[D], &[BASE, DATA, MORE_DATA])
}

const fn control(opcode: u16, sources: &[Slot]) -> Row {
    Row::new(opcode, Branch, ORDERED, &[], sources).with(ALWAYS).stalls(5)
}

const fn pseudo(traits: u32) -> Row {
    Row::new(0, Idle, PSEUDO | traits, &[], &[])
}

#[rustfmt::skip]
instructions! {
    Mov = alu(0x202, ANY_B, &[D], &[B]).with(0xf);
    Sel = alu(0x207, ANY_B, &[D], &[A, B, CONDITION]);
    Iadd3 = alu(0x210, ANY_B | COMMUTES, &[D, P], &[A, B, C, Carry]).with(NO_SECOND | 0x1e0);
    Lea = alu(0x211, ANY_B, &[D, P], &[A, B, C, Carry]);
    /// The modifiers are its truth table, and the predicate is whether the result is not zero.
    Lop3 = alu(0x212, ANY_B, &[D, P], &[A, B, C, Carry]);
    Shf = alu(0x219, ANY_B | ANY_C, &[D], &[A, B, C]);
    Prmt = alu(0x216, ANY_B | IMMEDIATE_C, &[D], &[A, B, C]);
    Isetp = alu(0x20c, ANY_B, &[P], &[A, B, CONDITION, Predicate(68)]).with(NO_SECOND);
    Plop3 = alu(0x81c, PURE, &[P], &[CONDITION, Predicate(77), Predicate(68), TruthTable]).with(NO_SECOND);
    Iabs = alu(0x213, PURE | UNIFORM_B, &[D], &[B]);
    Vimnmx = alu(0x248, ANY_B | COMMUTES, &[D], &[A, B]).with(0x7e00);
    Viaddmnmx = alu(0x246, ANY_B | ANY_C, &[D], &[A, B, C]);
    Sgxt = alu(0x21a, PURE | IMMEDIATE_B, &[D], &[A, B]);
    Bmsk = alu(0x21b, PURE, &[D], &[A, B]);
    I2fp = alu(0x245, ANY_B, &[D], &[B]);
    F2fp = alu(0x23e, PURE | UNIFORM_B, &[D], &[A, B, C]);
    Fmnmx = alu(0x209, ANY_B | COMMUTES, &[D], &[A, B]);
    Fsetp = alu(0x20b, ANY_B, &[P], &[A, B, CONDITION]).with(NO_SECOND);
    P2r = alu(0x803, ORDERED, &[D], &[BASE, Field(32, 32)]);
    R2p = alu(0x804, ORDERED, &[], &[BASE, Field(32, 32)]);

    Viadd = Row::new(0x236, Fma, ANY_B, &[D], &[A, B]);
    Imad = Row::new(0x224, Multiplier, ANY_B | ANY_C | COMMUTES, &[D, P], &[A, B, C, Carry]);
    ImadWide = Row::new(0x225, Wide, ANY_B | UNIFORM_C | COMMUTES, &[D, P], &[A, B, C, Carry]);
    ImadHi = Row::new(0x227, Wide, ANY_B | UNIFORM_C | COMMUTES, &[D, P], &[A, B, C, Carry]);
    Idp = Row::new(0x226, Multiplier, PURE | UNIFORM_B, &[D], &[A, B, C]);
    Fadd = Row::new(0x221, Fma, ANY_B | COMMUTES, &[D], &[A, BorC]);
    Fmul = Row::new(0x220, Fma, ANY_B | COMMUTES, &[D], &[A, B]).with(0x4000);
    Ffma = Row::new(0x223, Fma, ANY_B | ANY_C | COMMUTES, &[D], &[A, B, C]);

    Hadd2 = Row::new(0x230, Half, ANY_B | COMMUTES | HALVES, &[D], &[A, BorC]);
    /// Adds two halves, and gives a float.
    Hadd2F32 = Row::new(0x230, HalfToSingle, PURE | HALVES, &[D], &[A, BorC]).with(0x40);
    Hmul2 = Row::new(0x232, Half, ANY_B | COMMUTES | HALVES, &[D], &[A, B]);
    Hfma2 = Row::new(0x231, Half, ANY_B | ANY_C | COMMUTES | HALVES, &[D], &[A, B, C]);
    Hmnmx2 = Row::new(0x240, HalfAlu, ANY_B | COMMUTES | HALVES, &[D], &[A, B]);
    Hsetp2 = Row::new(0x234, HalfAlu, ANY_B | HALVES, &[P, Q], &[A, BorC, CONDITION]).extra(64);

    /// An immediate of these four is the upper word of a double.
    Dadd = Row::new(0x229, Double, ANY_C | COMMUTES, &[D], &[A, C]);
    Dmul = Row::new(0x228, Double, ANY_B | COMMUTES, &[D], &[A, B]);
    Dfma = Row::new(0x22b, Double, ANY_B | ANY_C | COMMUTES, &[D], &[A, B, C]);
    Dsetp = Row::new(0x22a, Double, ANY_B, &[P, Q], &[A, BorC, CONDITION]);

    Mufu = unary(0x308, ANY_B);
    F2f = unary(0x304, UNIFORM_B);
    F2f64 = unary(0x310, UNIFORM_B);
    F2i = unary(0x305, 0);
    F2i64 = unary(0x311, UNIFORM_B);
    I2f = unary(0x306, UNIFORM_B);
    I2f64 = unary(0x312, UNIFORM_B);
    Frnd = unary(0x307, UNIFORM_B);
    Frnd64 = unary(0x313, UNIFORM_B);
    Flo = unary(0x300, UNIFORM_B).with(0xe00);
    Popc = unary(0x309, UNIFORM_B);
    Brev = unary(0x301, 0);
    /// Whether A / B is beyond the short sequence for it.
    Fchk = Row::new(0x302, Special, ANY_B, &[P], &[A, B]);

    /// The modifiers of these three are the number of the special register.
    S2r = Row::new(0x919, Lookup, PURE, &[D], &[]);
    S2ur = Row::new(0x9c3, Lookup, PURE, &[D], &[]);
    Cs2r = Row::new(0x805, Clock, ORDERED | DIVERGENT, &[D], &[]);
    /// `extra` is the bank of these two.
    Ldc = Row::new(0xb82, Lookup, PURE, &[D], &[BASE, BANK_OFFSET]).extra(54);
    Uldc = Row::new(0xab9, UniformMove, PURE, &[D], &[Slot::Unused, BANK_OFFSET]).extra(54);
    Umov = Row::new(0x882, UniformMove, PURE, &[D], &[Field(32, 32)]);

    Ld = global_load(0x980, GENERIC | DIVERGENT);
    Ldg = global_load(0x981, GLOBAL).with(0xe00);
    Lds = Row::new(0x984, Shared, LOADS | SHARED, &[D], &[BASE, OFFSET]);
    Ldl = Row::new(0x983, Load, LOADS | LOCAL | DIVERGENT, &[D], &[BASE, OFFSET]).with(0x1000);
    St = global_store(0x985, GENERIC);
    Stg = global_store(0x986, GLOBAL);
    Sts = Row::new(0x388, Store, STORES | SHARED, &[], &[BASE, OFFSET, DATA]);
    Stl = Row::new(0x387, Store, STORES | LOCAL, &[], &[BASE, OFFSET, DATA]).with(0x1000);
    Atom = global_atomic(0x98a, GENERIC);
    Atomg = global_atomic(0x9a8, GLOBAL);
    AtomgFloat = global_atomic(0x9a3, GLOBAL);
    Atoms = Row::new(0x38c, Shared, ATOMIC | SHARED, &[D], &[BASE, OFFSET, DATA]);
    AtomCas = swap(0x38b, Load, GENERIC).with(0x1e01);
    AtomgCas = swap(0x3a9, Load, GLOBAL).with(0x1e01);
    AtomsCas = swap(0x38d, Shared, SHARED);
    Redg = global_reduction(0x98e);
    RedgFloat = global_reduction(0x9a6);
    Qspc = Row::new(0x3aa, Shared, PURE, &[P, D], &[BASE]).with(1);
    /// Copies from the global address in its third operand, with `extra` as the offset, where the fourth holds.
    Ldgsts = Row::new(0xfae, Store, STORES | SHARED | GLOBAL, &[], &[Register(16), Field(44, 20), BASE, CONDITION])
        .with(0x81010).set(64, 0x40 | DESCRIPTOR_REGISTER).extra(32);
    /// Closes a group of copies, which holds scoreboard barrier 0 until they are done.
    Ldgdepbar = Row::new(0x9af, Store, ORDERED, &[], &[]);
    /// Waits until `extra` groups are left.
    Depbar = Row::new(0x91a, Idle, ORDERED, &[], &[]).set(47, 1).extra(38).stalls(4);
    Membar = Row::new(0x992, Store, ORDERED, &[], &[]).stalls(6);
    Errbar = Row::new(0x9ab, Idle, ORDERED, &[], &[]).stalls(0);
    Cgaerrbar = Row::new(0x5ab, Idle, ORDERED, &[], &[]).stalls(6);
    /// Empties the first-level cache.
    Cctl = Row::new(0x98f, Store, ORDERED, &[], &[BASE]).with(0x20000);

    /// The last operand of these, and of `Bar`, is the mask of lanes that must meet, if any must.
    Shfl = Row::new(0x389, Shared, COLLECTIVE | DIVERGENT, &[D, P], &[BASE, LANE, LANE_BOUNDS]).extra(58);
    Vote = Row::new(0x806, Unit::Vote, COLLECTIVE, &[D, P], &[CONDITION]);
    Match = Row::new(0x3a1, Special, COLLECTIVE | DIVERGENT, &[D, P], &[BASE]);
    /// Its result is in a uniform register once `finish` has run.
    Redux = Row::new(0x3c4, Special, COLLECTIVE | DIVERGENT, &[D], &[BASE]);
    Bar = Row::new(0x31d, Store, COLLECTIVE | ORDERED, &[], &[BARRIER, THREADS]).stalls(6);
    BarReduce = Row::new(0x31d, Store, COLLECTIVE | ORDERED, &[], &[BARRIER, THREADS, CONDITION]).stalls(6);
    B2r = Row::new(0x31c, Shared, ORDERED, &[D, P], &[]).with(0x40);
    Ldsm = Row::new(0x83b, Shared, COLLECTIVE | DIVERGENT | LOADS | SHARED, &[D], &[BASE, OFFSET]);
    Stsm = Row::new(0x844, Store, COLLECTIVE | STORES | SHARED, &[], &[BASE, OFFSET, DATA]);
    Movm = Row::new(0x23a, Shared, COLLECTIVE | DIVERGENT, &[D], &[BASE]);
    HmmaShort = product(0x23c, Tensor);
    Hmma = product(0x23c, LongTensor);
    ImmaSmall = product(0x237, ShortTensor).with(4);
    ImmaShort = product(0x237, Tensor).with(4);
    Imma = product(0x237, LongTensor).with(4);
    Dmma = product(0x23f, DoubleTensor);

    Bra = control(0x947, &[Target]);
    /// Branches unless all the lanes of a mask in a uniform register are here.
    BraDiv = control(0x947, &[Target, BASE]).with(0x80000).set(32, 2);
    Exit = control(0x94d, &[]);
    Bpt = Row::new(0x95c, Branch, ORDERED, &[], &[]).with(0x3000).set(34, 1);
    /// `extra` is the convergence barrier of these four.
    Bssy = control(0x945, &[Field(32, 32)]).extra(16).stalls(1);
    Bsync = control(0x941, &[]).extra(16);
    BmovSave = Row::new(0x355, Lookup, ORDERED | DIVERGENT, &[D], &[]).with(0x1000).extra(24).stalls(5);
    BmovRestore = Row::new(0x356, Lookup, ORDERED, &[], &[DATA]).extra(24).stalls(5);
    Warpsync = control(0x348, &[BASE]);
    WarpsyncAll = control(0x948, &[]);
    WarpsyncCollective = control(0x348, &[Target, BASE]).with(0x4000);
    Endcollective = control(0x91b, &[]).stalls(1);
    Yield = control(0x946, &[]);
    Nanosleep = control(0x35d, &[Either { at: 32, field: 32, bits: 32, forms: [4, 4] }]);
    CallRel = control(0x944, &[Target]).with(0x4000);
    CallIndirect = control(0x344, &[Target, BASE]).with(0x4000);
    CallAbs = control(0x343, &[BASE]).with(0x4000);
    Ret = control(0x950, &[Target, BASE]).with(0x4000);
    Lepc = Row::new(0x94e, Clock, ORDERED, &[D], &[Field(24, 32)]);
    Acqbulk = Row::new(0x82e, Idle, ORDERED, &[], &[]);
    Preexit = Row::new(0x82d, Idle, ORDERED, &[], &[]);
    /// Ahead of `finish`, it waits for all results that are on their way.
    Nop = Row::new(0x918, Idle, ORDERED, &[], &[]);

    /// What is left of an instruction that was removed.
    Removed = pseudo(0);
    /// Starts the life of a register that holds nothing yet.
    Undefined = pseudo(0);
    Label = pseudo(ORDERED);
    /// Ends a block. It goes to the first successor where its guard holds, and else to the second.
    Jump = pseudo(ORDERED);
    /// Ends a block, and gives the function's result.
    Return = pseudo(ORDERED);
    /// Gives the function's arguments.
    Receive = pseudo(ORDERED | DIVERGENT);
    /// Takes three vectors of arguments, and a symbol or the register that holds an address.
    Call = pseudo(ORDERED | DIVERGENT);
    /// Calls the routine that `extra` names.
    CallRoutine = pseudo(PURE);
    /// Waits for the lanes of the mask in its last operand.
    Meet = pseudo(ORDERED | COLLECTIVE);
    GetStackPointer = pseudo(ORDERED | DIVERGENT);
    SetStackPointer = pseudo(ORDERED);
}
