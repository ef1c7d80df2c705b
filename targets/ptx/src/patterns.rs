//! The pattern table: how each operation on values is written in PTX.
//!
//! A row names an operation, the kinds of its result and of its first operand, and a template. It may also ask for
//! a shape of operands, a condition and a target. The cheapest row that matches wins, and the first among equals.
//! The rows of one operation stand together. `legalize` rewrites whatever has no row without shape or condition.
//! `expand` parses a template into machine instructions the first time that it is used with some types.
//!
//! | In a template | Stands for |
//! | --- | --- |
//! | `$d` | the result; only the last instruction may write it, since it can share a register with an operand |
//! | `$0` to `$2` | the operands, or the leaves of the shape from left to right |
//! | `$k` | the number that a [`Shape::Number`] made |
//! | `$t`, `$u`, `$v`, `$w` | temporaries as wide as the result |
//! | `$p`, `$h`, `$r`, `$q`, `$l` | a temporary predicate, and temporaries of 16, 32, 32 and 64 bits |
//! | `$B`, `$T`, `$M` | the result's register width, its arithmetic type, and the type that moves it |
//! | `$b`, `$S` | the first operand's register width and arithmetic type |
//! | `$F` | `.ftz` where the function flushes and the result or first operand is `f32` |
//! | `$N` | `.rn` unless the instruction may be contracted, which keeps ptxas from fusing it |
//! | `$C`, `$R`, `$X` | a comparison with its type, an integral rounding, and a special register |

use std::ops::Range;

use heddle_components::machine::{ANY, Needs, sm};
use heddle_components::prelude::*;

use crate::kind::Kind;

#[derive(Clone, Copy)]
pub struct Pattern {
    pub op: Op,
    /// Sets of [`Kind::bit`].
    pub result: u16,
    pub operand: u16,
    /// One for each operand; empty where any will do. Operations that commute are tried both ways round.
    pub shape: &'static [Shape],
    pub condition: Option<fn(&Func, &Inst) -> bool>,
    pub template: &'static str,
    /// About two for each machine instruction, less two for each that the shape makes needless.
    pub cost: i8,
    pub needs: Needs,
}

/// What an operand must look like.
#[derive(Clone, Copy)]
pub enum Shape {
    /// Anything; it becomes a leaf.
    Any,
    /// A constant for which the function gives a number, which becomes `$k`.
    Number(fn(u64, Type) -> Option<i64>),
    /// The result of this operation, which nothing else uses, in the same block.
    Only(Op, &'static [Shape]),
    /// The result of this operation, whatever else uses it, where computing it again is free.
    Again(Op, &'static [Shape]),
    /// A multiplication in the same block that may be contracted, whatever else uses it. Its factors are leaves.
    Product,
    /// An instruction that this condition accepts; its first operand becomes a leaf.
    From(fn(&Func, &Inst) -> bool),
}

use self::Shape::{Again, Any, From, Number, Only, Product};

impl Pattern {
    const fn from(self, operand: u16) -> Self {
        Self { operand, ..self }
    }

    const fn shape(self, shape: &'static [Shape]) -> Self {
        Self { shape, ..self }
    }

    const fn when(self, condition: fn(&Func, &Inst) -> bool) -> Self {
        Self { condition: Some(condition), ..self }
    }

    const fn cost(self, cost: i8) -> Self {
        Self { cost, ..self }
    }

    const fn needs(self, needs: Needs) -> Self {
        Self { needs, ..self }
    }

    /// Whether it covers every instruction of its kinds.
    pub fn is_general(&self) -> bool {
        self.shape.is_empty() && self.condition.is_none()
    }
}

const fn row(op: Op, result: u16, template: &'static str) -> Pattern {
    Pattern { op, result, operand: u16::MAX, shape: &[], condition: None, template, cost: 2, needs: ANY }
}

const PRED: u16 = Kind::Pred.bit();
const I16: u16 = Kind::I16.bit();
const I32: u16 = Kind::I32.bit();
const I64: u16 = Kind::I64.bit();
const INT: u16 = I16 | I32 | I64;
const ODD: u16 = Kind::Odd.bit();
const ODD_LONG: u16 = Kind::OddLong.bit();
const ANY_INT: u16 = INT | ODD | ODD_LONG;
const F16: u16 = Kind::F16.bit();
const BF16: u16 = Kind::Bf16.bit();
const F32: u16 = Kind::F32.bit();
const F64: u16 = Kind::F64.bit();
const F16X2: u16 = Kind::F16x2.bit();
const BF16X2: u16 = Kind::Bf16x2.bit();
const FLOAT: u16 = F32 | F64;
/// One `half` or a pair of them.
const HALF: u16 = F16 | F16X2;
/// One `bfloat` or a pair of them.
const BFLOAT: u16 = BF16 | BF16X2;
const PAIR: u16 = F16X2 | BF16X2;

/// In the `aux` of a conversion or an `Fma` that gives an `f32`: round to odd, so that rounding the result again to
/// a 16-bit float gives what one rounding would have. Only `legalize` writes it.
pub const ROUND_TO_ODD: u8 = 1;

/// In the `imm` of an operation on `f32` that stands for one on `bfloat`, whose subnormals are never flushed. Only
/// `legalize` writes it.
pub const KEEPS_SUBNORMALS: u32 = 1;

fn rounds_to_odd(_: &Func, inst: &Inst) -> bool {
    inst.aux == ROUND_TO_ODD
}

fn may_approximate(_: &Func, inst: &Inst) -> bool {
    inst.has(Flags::AFN)
}

fn may_approximate_division(f: &Func, inst: &Inst) -> bool {
    may_approximate(f, inst) || !f.settings().precise_division
}

fn may_approximate_sqrt(f: &Func, inst: &Inst) -> bool {
    may_approximate(f, inst) || !f.settings().precise_sqrt
}

fn extends(f: &Func, inst: &Inst, op: Op) -> bool {
    inst.op == op && f.ty(inst.args[0]) == Type::I32
}

/// An `i32` extended with its sign.
const SIGNED: Shape =
    From(|f, inst| extends(f, inst, Op::SExt) || (inst.has(Flags::NNEG) && extends(f, inst, Op::ZExt)));
/// An `i32` extended with zeros.
const UNSIGNED: Shape = From(|f, inst| extends(f, inst, Op::ZExt));
/// An `i16` extended with zeros.
const HALF_WORD: Shape = From(|f, inst| inst.op == Op::ZExt && f.ty(inst.args[0]) == Type::I16);
/// An `f32` rounded to 16 bits.
const NARROWED: Shape = From(|f, inst| inst.op == Op::FTrunc && f.ty(inst.args[0]) == Type::F32);
/// A square root that need not be exact, as libdevice writes it too.
const APPROXIMATE_ROOT: Shape = From(|f, inst| {
    let intrinsic = if f.flushes_subnormals() { "llvm.nvvm.sqrt.approx.ftz.f" } else { "llvm.nvvm.sqrt.approx.f" };
    inst.op == Op::Sqrt && may_approximate_sqrt(f, inst)
        || inst.op == Op::Intrinsic && *f.program.intrinsics[inst.intrinsic()].text == *intrinsic
});
const CONSTANT: Shape = Number(|bits, _| Some(bits as i64));
const ZERO: Shape = Number(|bits, _| (bits == 0).then_some(0));
const ONES: Shape = Number(|bits, ty| (bits == ty.mask()).then_some(-1));
const FLOAT_ONE: Shape = Number(|bits, ty| {
    let one = if ty == Type::F32 { 1f32.to_bits().into() } else { 1f64.to_bits() };
    (bits == one).then_some(1)
});
/// A constant that an `i32` gives when it is extended in each of the two ways.
const SIGNED_FACTOR: Shape = Number(|bits, _| i32::try_from(bits as i64).ok().map(i64::from));
const UNSIGNED_FACTOR: Shape = Number(|bits, _| u32::try_from(bits).ok().map(i64::from));
/// A shift count, as the factor that it stands for.
const POWER: Shape = Number(|bits, _| (bits < 31).then(|| 1 << bits));
/// A shift count, clamped as PTX clamps it.
const COUNT: Shape = Number(|bits, _| Some(bits.min(64) as i64));
const HALF_WIDTH: Shape = Number(|bits, ty| (bits == u64::from(ty.bits() / 2)).then_some(0));
const TOP_BIT: Shape = Number(|bits, _| (bits == 31).then_some(31));
const BYTE_MASK: Shape = Number(|bits, _| (bits == 0xff).then_some(8));
/// A shift by whole bytes, as the `prmt` selector that takes that byte and clears the rest.
const BYTE_SELECTOR: Shape = Number(|bits, _| matches!(bits, 8 | 16).then(|| 0x4440 + bits as i64 / 8));

/// An exact remainder. The residue of a division rounded towards zero is exact, and scaling the divisor keeps the
/// quotient finite; one round is enough while the quotient fits the significand.
macro_rules! remainder {
    ($nan:literal) => {
        concat!(
            "{ abs.$T $t, $0; abs.$T $u, $1; testp.infinite.$T $p, $t; setp.equ.or.$T $p, $u, 0.0, $p; @$p mov.$T $t, ",
            $nan, "; $$next: setp.ltu.$T $p, $t, $u; @$p bra $$done; mov.$T $w, $u; $$scale: mov.$T $v, $w; ",
            "mul.rn.$T $w, $v, 18446744073709551616.0; setp.le.$T $p, $w, $t; @$p bra $$scale; div.rz.$T $w, $t, $v; ",
            "cvt.rzi.$T.$T $w, $w; neg.$T $w, $w; fma.rn.$T $t, $w, $v, $t; bra $$next; $$done: copysign.$T $d, $0, $t; }"
        )
    };
}

#[rustfmt::skip]
pub static PATTERNS: &[Pattern] = &[
    row(Op::Add, INT, "add.s$B $d, $0, $1"),
    row(Op::Add, INT, "mad.lo.s$B $d, $0, $1, $2").shape(&[Only(Op::Mul, &[Any, Any]), Any]).cost(0),
    row(Op::Add, I64, "mad.wide.s32 $d, $0, $1, $2").shape(&[Only(Op::Mul, &[SIGNED, SIGNED]), Any]).cost(-2),
    row(Op::Add, I64, "mad.wide.u32 $d, $0, $1, $2").shape(&[Only(Op::Mul, &[UNSIGNED, UNSIGNED]), Any]).cost(-2),
    row(Op::Add, I64, "mad.wide.s32 $d, $0, $k, $1").shape(&[Only(Op::Mul, &[SIGNED, SIGNED_FACTOR]), Any]).cost(-2),
    row(Op::Add, I64, "mad.wide.u32 $d, $0, $k, $1").shape(&[Only(Op::Mul, &[UNSIGNED, UNSIGNED_FACTOR]), Any]).cost(-2),
    row(Op::Sub, INT, "sub.s$B $d, $0, $1"),
    row(Op::Sub, INT, "neg.s$B $d, $0").shape(&[ZERO, Any]).cost(1),
    row(Op::Sub, I32, "bfind.u32 $d, $0").shape(&[TOP_BIT, Only(Op::Ctlz, &[Any])]).cost(0),
    row(Op::Mul, INT, "mul.lo.s$B $d, $0, $1"),
    row(Op::Mul, I64, "mul.wide.u32 $d, $0, $1").shape(&[UNSIGNED, UNSIGNED]).cost(0),
    row(Op::Mul, I64, "mul.wide.s32 $d, $0, $1").shape(&[SIGNED, SIGNED]).cost(0),
    row(Op::Mul, I64, "mul.wide.u32 $d, $0, $k").shape(&[UNSIGNED, UNSIGNED_FACTOR]).cost(0),
    row(Op::Mul, I64, "mul.wide.s32 $d, $0, $k").shape(&[SIGNED, SIGNED_FACTOR]).cost(0),
    row(Op::MulHiU, INT, "mul.hi.u$B $d, $0, $1"),
    row(Op::MulHiS, INT, "mul.hi.s$B $d, $0, $1"),
    row(Op::UDiv, INT, "div.u$B $d, $0, $1").cost(40),
    row(Op::SDiv, INT, "div.s$B $d, $0, $1").cost(40),
    row(Op::URem, INT, "rem.u$B $d, $0, $1").cost(40),
    row(Op::SRem, INT, "rem.s$B $d, $0, $1").cost(40),
    row(Op::Shl, I32, "shl.b32 $d, $0, $1"),
    row(Op::Shl, I16 | I64, "cvt.u32.u$B $r, $1; shl.b$B $d, $0, $r").cost(4),
    row(Op::Shl, I16 | I64, "shl.b$B $d, $0, $k").shape(&[Any, COUNT]),
    row(Op::Shl, I64, "shl.b64 $d, $0, $1").shape(&[Any, UNSIGNED]),
    row(Op::Shl, I64, "mul.wide.u32 $d, $0, $k").shape(&[UNSIGNED, POWER]).cost(0),
    row(Op::Shl, I64, "mul.wide.s32 $d, $0, $k").shape(&[SIGNED, POWER]).cost(0),
    row(Op::LShr, I32, "shr.u32 $d, $0, $1"),
    row(Op::LShr, I16 | I64, "cvt.u32.u$B $r, $1; shr.u$B $d, $0, $r").cost(4),
    row(Op::LShr, I16 | I64, "shr.u$B $d, $0, $k").shape(&[Any, COUNT]),
    row(Op::LShr, I64, "shr.u64 $d, $0, $1").shape(&[Any, UNSIGNED]),
    row(Op::AShr, I32, "shr.s32 $d, $0, $1"),
    row(Op::AShr, I16 | I64, "cvt.u32.u$B $r, $1; shr.s$B $d, $0, $r").cost(4),
    row(Op::AShr, I16 | I64, "shr.s$B $d, $0, $k").shape(&[Any, COUNT]),
    row(Op::AShr, I64, "shr.s64 $d, $0, $1").shape(&[Any, UNSIGNED]),
    row(Op::And, INT, "and.b$B $d, $0, $1"),
    row(Op::And, I32, "prmt.b32 $d, $0, 0, $k").shape(&[Only(Op::LShr, &[Any, BYTE_SELECTOR]), BYTE_MASK]).cost(0),
    row(Op::And, PRED, "and.pred $d, $0, $1"),
    row(Op::Or, INT, "or.b$B $d, $0, $1"),
    row(Op::Or, I32, "mov.b32 $d, {$0, $1}").shape(&[HALF_WORD, Again(Op::Shl, &[HALF_WORD, HALF_WIDTH])]).cost(-4),
    row(Op::Or, I64, "mov.b64 $d, {$0, $1}").shape(&[UNSIGNED, Again(Op::Shl, &[UNSIGNED, HALF_WIDTH])]).cost(-4),
    row(Op::Or, PRED, "or.pred $d, $0, $1"),
    row(Op::Xor, INT, "xor.b$B $d, $0, $1"),
    row(Op::Xor, INT, "not.b$B $d, $0").shape(&[Any, ONES]).cost(1),
    row(Op::Xor, PRED, "xor.pred $d, $0, $1"),
    row(Op::Xor, PRED, "not.pred $d, $0").shape(&[Any, ONES]).cost(1),
    row(Op::SMin, INT, "min.s$B $d, $0, $1"),
    row(Op::SMax, INT, "max.s$B $d, $0, $1"),
    row(Op::UMin, INT, "min.u$B $d, $0, $1"),
    row(Op::UMax, INT, "max.u$B $d, $0, $1"),
    row(Op::Abs, INT, "abs.s$B $d, $0"),
    row(Op::Ctlz, I32, "clz.b32 $d, $0"),
    row(Op::Ctlz, I64, "clz.b64 $r, $0; cvt.u64.u32 $d, $r"),
    row(Op::Cttz, I32, "brev.b32 $t, $0; clz.b32 $d, $t"),
    row(Op::Cttz, I64, "brev.b64 $t, $0; clz.b64 $r, $t; cvt.u64.u32 $d, $r"),
    row(Op::Ctpop, I32, "popc.b32 $d, $0"),
    row(Op::Ctpop, I64, "popc.b64 $r, $0; cvt.u64.u32 $d, $r"),
    row(Op::Bswap, I32, "prmt.b32 $d, $0, 0, 0x0123"),
    row(Op::Bswap, I64, "mov.b64 $t, $0; mov.b64 {$r, $q}, $t; prmt.b32 $r, $r, 0, 0x0123; prmt.b32 $q, $q, 0, 0x0123; mov.b64 $d, {$q, $r}"),
    row(Op::BitReverse, I32 | I64, "brev.b$B $d, $0"),
    row(Op::Fshl, I32, "shf.l.wrap.b32 $d, $1, $0, $2").needs(sm(32)),
    row(Op::Fshr, I32, "shf.r.wrap.b32 $d, $1, $0, $2").needs(sm(32)),

    row(Op::FAdd, FLOAT, "add$N$F.$T $d, $0, $1"),
    row(Op::FAdd, HALF, "add$N.$T $d, $0, $1").needs(sm(53)),
    row(Op::FAdd, BFLOAT, "add$N.$T $d, $0, $1").needs(sm(90)),
    row(Op::FAdd, BF16, "mov.b16 $t, 0x3F80; fma.rn.$T $d, $0, $t, $1").needs(sm(80)).cost(3),
    row(Op::FAdd, BF16X2, "mov.b32 $t, 0x3F803F80; fma.rn.$T $d, $0, $t, $1").needs(sm(80)).cost(3),
    row(Op::FAdd, FLOAT, "fma.rn$F.$T $d, $0, $1, $2").shape(&[Product, Any]).cost(1),
    row(Op::FAdd, HALF, "fma.rn.$T $d, $0, $1, $2").shape(&[Product, Any]).needs(sm(53)).cost(1),
    row(Op::FAdd, BFLOAT, "fma.rn.$T $d, $0, $1, $2").shape(&[Product, Any]).needs(sm(80)).cost(1),
    row(Op::FSub, FLOAT, "sub$N$F.$T $d, $0, $1"),
    row(Op::FSub, HALF, "sub$N.$T $d, $0, $1").needs(sm(53)),
    row(Op::FSub, BFLOAT, "sub$N.$T $d, $0, $1").needs(sm(90)),
    row(Op::FSub, BF16, "mov.b16 $t, 0xBF80; fma.rn.$T $d, $1, $t, $0").needs(sm(80)).cost(3),
    row(Op::FSub, BF16X2, "mov.b32 $t, 0xBF80BF80; fma.rn.$T $d, $1, $t, $0").needs(sm(80)).cost(3),
    row(Op::FSub, FLOAT, "neg$F.$T $t, $2; fma.rn$F.$T $d, $0, $1, $t").shape(&[Product, Any]).cost(1),
    row(Op::FSub, FLOAT, "neg$F.$T $t, $1; fma.rn$F.$T $d, $t, $2, $0").shape(&[Any, Product]).cost(1),
    row(Op::FMul, FLOAT, "mul$N$F.$T $d, $0, $1"),
    row(Op::FMul, HALF, "mul$N.$T $d, $0, $1").needs(sm(53)),
    row(Op::FMul, BFLOAT, "mul$N.$T $d, $0, $1").needs(sm(90)),
    row(Op::FMul, BF16, "mov.b16 $t, 0x8000; fma.rn.$T $d, $0, $1, $t").needs(sm(80)).cost(3),
    row(Op::FMul, BF16X2, "mov.b32 $t, 0x80008000; fma.rn.$T $d, $0, $1, $t").needs(sm(80)).cost(3),
    row(Op::FDiv, FLOAT, "div.rn$F.$T $d, $0, $1").cost(20),
    row(Op::FDiv, FLOAT, "rcp.rn$F.$T $d, $0").shape(&[FLOAT_ONE, Any]).cost(16),
    row(Op::FDiv, F32, "div.full$F.f32 $d, $0, $1").when(may_approximate_division).cost(8),
    row(Op::FDiv, F32, "div.approx$F.f32 $d, $0, $1").when(may_approximate).cost(4),
    row(Op::FDiv, F32, "rsqrt.approx$F.f32 $d, $0").shape(&[FLOAT_ONE, APPROXIMATE_ROOT]).when(may_approximate_division).cost(0),
    row(Op::FDiv, F32, "rcp.approx$F.f32 $d, $0").shape(&[FLOAT_ONE, Any]).when(may_approximate_division),
    row(Op::FRem, F32, remainder!("0f7FFFFFFF")).cost(60),
    row(Op::FRem, F64, remainder!("0d7FF8000000000000")).cost(60),
    row(Op::FNeg, FLOAT, "neg.$T $d, $0"),
    row(Op::FNeg, HALF, "neg.$T $d, $0").needs(sm(53).ptx(60)),
    row(Op::FNeg, BFLOAT, "neg.$T $d, $0").needs(sm(80)),
    row(Op::FNeg, F16 | BF16, "xor.b16 $d, $0, 0x8000").cost(3),
    row(Op::FNeg, PAIR, "xor.b32 $d, $0, 0x80008000").cost(3),
    row(Op::FAbs, FLOAT, "abs.$T $d, $0"),
    row(Op::FAbs, HALF, "abs.$T $d, $0").needs(sm(53).ptx(65)),
    row(Op::FAbs, BFLOAT, "abs.$T $d, $0").needs(sm(80)),
    row(Op::FAbs, F16 | BF16, "and.b16 $d, $0, 0x7FFF").cost(3),
    row(Op::FAbs, PAIR, "and.b32 $d, $0, 0x7FFF7FFF").cost(3),
    row(Op::Fma, FLOAT, "fma.rn$F.$T $d, $0, $1, $2"),
    row(Op::Fma, HALF, "fma.rn.$T $d, $0, $1, $2").needs(sm(53)),
    row(Op::Fma, BFLOAT, "fma.rn.$T $d, $0, $1, $2").needs(sm(80)),
    row(Op::Fma, F32, "fma.rm.f32 $t, $0, $1, $2; fma.rp.f32 $u, $0, $1, $2; and.b32 $v, $t, 1; setp.ne.u32 $p, $v, 0; selp.b32 $d, $t, $u, $p").when(rounds_to_odd).cost(i8::MIN),
    row(Op::Sqrt, FLOAT, "sqrt.rn$F.$T $d, $0").cost(16),
    row(Op::Sqrt, F32, "sqrt.approx$F.f32 $d, $0").when(may_approximate_sqrt),
    row(Op::FMin, FLOAT, "min$F.$T $d, $0, $1"),
    row(Op::FMin, HALF | BFLOAT, "min.$T $d, $0, $1").needs(sm(80)),
    row(Op::FMax, FLOAT, "max$F.$T $d, $0, $1"),
    row(Op::FMax, HALF | BFLOAT, "max.$T $d, $0, $1").needs(sm(80)),
    row(Op::FMinimum, F32 | HALF | BFLOAT, "min$F.NaN.$T $d, $0, $1").needs(sm(80)),
    row(Op::FMinimum, FLOAT, "min$F.$T $t, $0, $1; add.rn.$T $u, $0, $1; setp.nan.$T $p, $0, $1; selp.$T $d, $u, $t, $p").cost(8),
    row(Op::FMaximum, F32 | HALF | BFLOAT, "max$F.NaN.$T $d, $0, $1").needs(sm(80)),
    row(Op::FMaximum, FLOAT, "max$F.$T $t, $0, $1; add.rn.$T $u, $0, $1; setp.nan.$T $p, $0, $1; selp.$T $d, $u, $t, $p").cost(8),
    row(Op::CopySign, FLOAT, "copysign.$T $d, $1, $0"),
    row(Op::CopySign, F16 | BF16, "and.b16 $t, $0, 0x7FFF; and.b16 $u, $1, 0x8000; or.b16 $d, $t, $u"),
    row(Op::FRound, FLOAT | F16, "cvt.$R$F.$T.$T $d, $0"),
    row(Op::FRound, BF16, "cvt.$R.$T.$T $d, $0").needs(sm(90)),

    // Casts within one register width need no instruction, and no row.
    row(Op::Trunc, ANY_INT, "cvt.u$B.u$b $d, $0"),
    row(Op::ZExt, ANY_INT, "cvt.u$B.u$b $d, $0").from(ANY_INT),
    row(Op::ZExt, ANY_INT, "selp.u$B $d, 1, 0, $0").from(PRED),
    row(Op::SExt, ANY_INT, "cvt.s$B.s$b $d, $0").from(INT),
    row(Op::SExt, ANY_INT, "selp.s$B $d, -1, 0, $0").from(PRED),
    row(Op::SExt, I32, "cvt.s32.s8 $d, $0").from(ODD).when(|f, inst| f.ty(inst.args[0]) == Type::I8),
    row(Op::FTrunc, F32 | F16, "cvt.rn$F.$T.$S $d, $0").from(FLOAT),
    row(Op::FTrunc, BF16, "cvt.rn.bf16.f32 $d, $0").from(F32).needs(sm(80)),
    row(Op::FTrunc, BF16, "cvt.rn.bf16.f64 $d, $0").from(F64).needs(sm(90)),
    row(Op::FTrunc, BF16, "mov.f32 $q, $0; bfe.u32 $r, $q, 16, 1; add.u32 $r, $r, $q; add.u32 $r, $r, 0x7FFF; setp.nan.f32 $p, $q, $q; selp.b32 $r, 0x7FFF0000, $r, $p; mov.b32 {$t, $d}, $r").from(F32).cost(10),
    row(Op::FTrunc, F32, "cvt.rz.f32.f64 $t, $0; cvt.f64.f32 $l, $t; setp.ne.f64 $p, $l, $0; selp.b32 $u, 1, 0, $p; or.b32 $d, $t, $u").when(rounds_to_odd).cost(i8::MIN),
    row(Op::FExt, F64, "cvt$F.f64.f32 $d, $0").from(F32),
    row(Op::FExt, FLOAT, "cvt.$T.f16 $d, $0").from(F16),
    row(Op::FExt, FLOAT, "cvt.$T.bf16 $d, $0").from(BF16).needs(sm(90)),
    row(Op::FExt, F32, "cvt.u32.u16 $t, $0; shl.b32 $d, $t, 16").from(BF16).cost(3),
    row(Op::FToU, INT, "cvt.rzi$F.u$B.$S $d, $0").from(FLOAT | F16),
    row(Op::FToU, INT, "cvt.rzi.u$B.bf16 $d, $0").from(BF16).needs(sm(90)),
    row(Op::FToS, INT, "cvt.rzi$F.s$B.$S $d, $0").from(FLOAT | F16),
    row(Op::FToS, INT, "cvt.rzi.s$B.bf16 $d, $0").from(BF16).needs(sm(90)),
    row(Op::UToF, FLOAT | F16, "cvt.rn.$T.u$b $d, $0").from(INT),
    row(Op::UToF, BF16, "cvt.rn.bf16.u$b $d, $0").from(INT).needs(sm(90)),
    row(Op::UToF, F32, "cvt.rz.f32.u64 $t, $0; cvt.rzi.u64.f32 $l, $t; setp.ne.u64 $p, $l, $0; selp.b32 $u, 1, 0, $p; or.b32 $d, $t, $u").when(rounds_to_odd).cost(i8::MIN),
    row(Op::SToF, FLOAT | F16, "cvt.rn.$T.s$b $d, $0").from(INT),
    row(Op::SToF, BF16, "cvt.rn.bf16.s$b $d, $0").from(INT).needs(sm(90)),
    row(Op::SToF, F32, "cvt.rz.f32.s64 $t, $0; cvt.rzi.s64.f32 $l, $t; setp.ne.s64 $p, $l, $0; selp.b32 $u, 1, 0, $p; or.b32 $d, $t, $u").when(rounds_to_odd).cost(i8::MIN),

    row(Op::ICmp, PRED, "setp.$C $d, $0, $1").from(INT),
    row(Op::FCmp, PRED, "setp.$C $d, $0, $1").from(FLOAT),
    row(Op::FCmp, PRED, "setp.$C $d, $0, $1").from(F16).needs(sm(53)),
    row(Op::FCmp, PRED, "setp.$C $d, $0, $1").from(BF16).needs(sm(90)),
    row(Op::Select, ANY_INT | FLOAT | HALF | BFLOAT, "selp.$M $d, $1, $2, $0"),
    row(Op::PtrAdd, I32 | I64, "add.s$B $d, $0, $1"),
    row(Op::PtrAdd, I32 | I64, "mad.lo.s$B $d, $1, $2, $0").shape(&[Any, Only(Op::Mul, &[Any, Any])]).cost(0),
    row(Op::PtrAdd, I64, "mad.wide.u32 $d, $1, $2, $0").shape(&[Any, Only(Op::Mul, &[UNSIGNED, UNSIGNED])]).cost(-2),
    row(Op::PtrAdd, I64, "mad.wide.s32 $d, $1, $2, $0").shape(&[Any, Only(Op::Mul, &[SIGNED, SIGNED])]).cost(-2),
    row(Op::PtrAdd, I64, "mad.wide.u32 $d, $1, $k, $0").shape(&[Any, Only(Op::Mul, &[UNSIGNED, UNSIGNED_FACTOR])]).cost(-2),
    row(Op::PtrAdd, I64, "mad.wide.s32 $d, $1, $k, $0").shape(&[Any, Only(Op::Mul, &[SIGNED, SIGNED_FACTOR])]).cost(-2),
    row(Op::PtrAdd, I64, "mad.wide.u32 $d, $1, $k, $0").shape(&[Any, Again(Op::Shl, &[UNSIGNED, POWER])]).cost(-2),
    row(Op::PtrAdd, I64, "mad.wide.s32 $d, $1, $k, $0").shape(&[Any, Again(Op::Shl, &[SIGNED, POWER])]).cost(-2),
    row(Op::Build, PAIR, "mov.b32 $d, {$0, $1}"),
    row(Op::Build, F16X2, "cvt.rn.f16x2.f32 $d, $1, $0").shape(&[NARROWED, NARROWED]).needs(sm(80)).cost(0),
    row(Op::Build, BF16X2, "cvt.rn.bf16x2.f32 $d, $1, $0").shape(&[NARROWED, NARROWED]).needs(sm(80)).cost(0),
    row(Op::ExtractLane, F16 | BF16, "mov.b32 {$d, $t}, $0").shape(&[Any, ZERO]).cost(1),
    row(Op::ExtractLane, F16 | BF16, "mov.b32 {$t, $d}, $0").shape(&[Any, CONSTANT]),
    row(Op::Sreg, I32, "mov.u32 $d, $X"),
];

/// Where the rows of each operation start and end. The compiler works it out, and checks that they stand together.
static SPANS: [Range<u16>; Op::ALL.len()] = {
    let mut spans = [const { 0..0 }; Op::ALL.len()];
    let mut at = 0;
    while at < PATTERNS.len() {
        let span = &mut spans[PATTERNS[at].op as usize];
        if span.end == 0 {
            *span = at as u16..at as u16;
        }
        assert!(span.end == at as u16, "the rows of one operation must stand together");
        span.end += 1;
        at += 1;
    }
    spans
};

/// The indices of the rows for `op`.
#[inline]
pub fn rows_of(op: Op) -> Range<usize> {
    let span = &SPANS[op as usize];
    span.start.into()..span.end.into()
}

/// The kind of an instruction's first operand.
#[inline]
pub fn operand_kind(f: &Func, inst: &Inst) -> Kind {
    inst.operands(&f.state.pool).first().map_or(Kind::Other, |&operand| Kind::of(f.ty(operand)))
}
