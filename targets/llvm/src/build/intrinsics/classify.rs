//! What each intrinsic becomes, by name. `expand` makes the instructions.

use heddle_components::prelude::*;

use super::fixed_point::FixedPoint;
use super::lanes::LaneIntrinsic;
use super::loops::LoopIntrinsic;
use super::masked::MaskedIntrinsic;
use super::names::{constrained_operation, is_mathematics, library_function, predicated_operation, reduction, stem};
use super::overflow::Signedness::{self, Signed, Unsigned};

/// When an `f32` intrinsic, which has its own rule for subnormals, is the same as the plain operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subnormals {
    Either,
    Kept,
    Flushed,
}

#[derive(Clone, Copy)]
pub enum Expansion {
    /// The back end lowers it.
    Backend,
    /// A function of libdevice does it, if that is linked.
    Library,
    /// A hint that is dropped. Any result is undefined.
    Ignore,
    /// The first argument.
    Identity,
    /// An operation on operands of the result's type, with its `aux`, and how many hints follow them.
    Plain {
        op: Op,
        aux: u8,
        hints: u8,
        when: Subnormals,
    },
    Cast {
        op: Op,
        flags: Flags,
        when: Subnormals,
    },
    /// A count of bits that is narrowed to `i32`.
    Count(Op),
    Rotate(Op),
    SwapHalves,
    MulAdd,
    Canonicalize,
    Overflow(Op, Signedness),
    Saturate(Op, Signedness),
    /// With the condition for "less".
    ThreeWay(Cond),
    Reduce(Op),
    /// Rounds, and converts to a signed integer.
    RoundToInt(Rounding),
    IsConstant,
    ObjectSize,
    FloatClass,
    PointerMask,
    FromHalfBits,
    ToHalfBits,
    /// The 32 bits of a double from this one up.
    DoubleHalf(u8),
    DoubleFromHalves,
    /// `ldg`, which reads memory that does not change.
    LoadInvariant,
    Atomic(RmwOp, Scope),
    CompareAndSwap(Scope),
    Masked(MaskedIntrinsic),
    Lanes(LaneIntrinsic),
    Loop(LoopIntrinsic),
    FixedPoint(FixedPoint),
    CarrylessProduct,
    /// The rest of its name says what it does.
    Constrained,
    Predicated,
    /// A question that has this one answer on a GPU.
    Constant(u8),
    LoadRelative,
    Transfer(Op),
    Lifetime(Op),
    Sreg(Sreg),
    Reflect,
    Assume,
    Trap,
    VaStart,
    VaCopy,
}

/// Whether a call of the intrinsic may become one of a library function.
pub fn needs_library(name: &str) -> bool {
    let Some(rest) = constrained_operation(name).or_else(|| name.strip_prefix("llvm.")) else { return false };
    // These are by far the commonest.
    if rest.starts_with("nvvm.") || rest.starts_with("lifetime.") {
        return false;
    }
    is_mathematics(stem(rest)) || LoopIntrinsic::of(stem(rest)).is_some()
}

fn plain(op: Op) -> Expansion {
    Expansion::Plain { op, aux: 0, hints: 0, when: Subnormals::Either }
}

fn rounded(rounding: Rounding, when: Subnormals) -> Expansion {
    Expansion::Plain { op: Op::FRound, aux: rounding as u8, hints: 0, when }
}

fn cast(op: Op) -> Expansion {
    Expansion::Cast { op, flags: Flags::empty(), when: Subnormals::Either }
}

impl Expansion {
    pub fn of(name: &str) -> Self {
        let expansion = match (name.strip_prefix("llvm.nvvm."), name.strip_prefix("llvm.")) {
            (Some(name), _) => nvvm(name),
            _ if library_function(name).is_some() => Some(Self::Library),
            _ if constrained_operation(name).is_some() => Some(Self::Constrained),
            _ if predicated_operation(name).is_some() => Some(Self::Predicated),
            (_, Some("canonicalize.f32" | "canonicalize.f64")) => None,
            (_, Some(name)) => generic(stem(name)),
            (_, None) => Some(Self::Reflect),
        };
        expansion.unwrap_or(Self::Backend)
    }

    /// What it becomes in a function that flushes subnormals because every function does, or by its own attribute.
    #[inline]
    pub fn under(self, program_flushes: bool, function_flushes: bool) -> Self {
        let (Self::Plain { when, .. } | Self::Cast { when, .. }) = self else { return self };
        match when {
            Subnormals::Kept if program_flushes || function_flushes => Self::Backend,
            Subnormals::Flushed if !program_flushes => Self::Backend,
            _ => self,
        }
    }
}

fn generic(name: &str) -> Option<Expansion> {
    use Expansion::*;
    let with_hint = |op| Plain { op, aux: 0, hints: 1, when: Subnormals::Either };
    let saturating = |op| Cast { op, flags: Flags::SATURATE, when: Subnormals::Either };
    let round = |rounding| rounded(rounding, Subnormals::Either);
    let reductions = ["vector.reduce.", "experimental.vector.reduce.v2.", "experimental.vector.reduce."];
    if let Some(operation) = reductions.iter().find_map(|prefix| name.strip_prefix(prefix)) {
        return reduction(operation).map(Reduce);
    }
    Some(match name {
        "lifetime.start" => Lifetime(Op::LifetimeStart),
        "lifetime.end" => Lifetime(Op::LifetimeEnd),
        "memcpy" | "memcpy.inline" => Transfer(Op::Memcpy),
        "memmove" => Transfer(Op::Memmove),
        "memset" | "memset.inline" => Transfer(Op::Memset),
        "smin" => plain(Op::SMin),
        "smax" => plain(Op::SMax),
        "umin" => plain(Op::UMin),
        "umax" => plain(Op::UMax),
        "abs" => with_hint(Op::Abs),
        "ctlz" => with_hint(Op::Ctlz),
        "cttz" => with_hint(Op::Cttz),
        "ctpop" => plain(Op::Ctpop),
        "bswap" => plain(Op::Bswap),
        "bitreverse" => plain(Op::BitReverse),
        "fshl" => plain(Op::Fshl),
        "fshr" => plain(Op::Fshr),
        "fabs" => plain(Op::FAbs),
        "fma" => plain(Op::Fma),
        "fmuladd" => MulAdd,
        "sqrt" => plain(Op::Sqrt),
        "minnum" | "minimumnum" => plain(Op::FMin),
        "maxnum" | "maximumnum" => plain(Op::FMax),
        "minimum" => plain(Op::FMinimum),
        "maximum" => plain(Op::FMaximum),
        "copysign" => plain(Op::CopySign),
        "canonicalize" => Canonicalize,
        "floor" => round(Rounding::Floor),
        "ceil" => round(Rounding::Ceil),
        "trunc" => round(Rounding::Trunc),
        "rint" | "nearbyint" | "roundeven" => round(Rounding::NearestEven),
        "round" => round(Rounding::NearestAway),
        "lrint" | "llrint" => RoundToInt(Rounding::NearestEven),
        "lround" | "llround" => RoundToInt(Rounding::NearestAway),
        "fptosi.sat" => saturating(Op::FToS),
        "fptoui.sat" => saturating(Op::FToU),
        "sadd.with.overflow" => Overflow(Op::Add, Signed),
        "uadd.with.overflow" => Overflow(Op::Add, Unsigned),
        "ssub.with.overflow" => Overflow(Op::Sub, Signed),
        "usub.with.overflow" => Overflow(Op::Sub, Unsigned),
        "smul.with.overflow" => Overflow(Op::Mul, Signed),
        "umul.with.overflow" => Overflow(Op::Mul, Unsigned),
        "sadd.sat" => Saturate(Op::Add, Signed),
        "uadd.sat" => Saturate(Op::Add, Unsigned),
        "ssub.sat" => Saturate(Op::Sub, Signed),
        "usub.sat" => Saturate(Op::Sub, Unsigned),
        "sshl.sat" => Saturate(Op::Shl, Signed),
        "ushl.sat" => Saturate(Op::Shl, Unsigned),
        "scmp" => ThreeWay(Cond::Slt),
        "ucmp" => ThreeWay(Cond::Ult),
        "expect" | "expect.with.probability" | "ssa.copy" | "annotation" | "ptr.annotation" => Identity,
        "launder.invariant.group" | "strip.invariant.group" | "arithmetic.fence" => Identity,
        "invariant.start" | "invariant.end" | "var.annotation" | "donothing" | "sideeffect" | "fake.use" => Ignore,
        "prefetch" | "pseudoprobe" | "va_end" => Ignore,
        "is.constant" => IsConstant,
        "objectsize" => ObjectSize,
        "is.fpclass" => FloatClass,
        "ptrmask" => PointerMask,
        "convert.from.fp16" => FromHalfBits,
        "convert.to.fp16" => ToHalfBits,
        "assume" => Assume,
        "trap" | "ubsantrap" => Trap,
        "va_start" => VaStart,
        "va_copy" => VaCopy,
        "clmul" => CarrylessProduct,
        "fptrunc.round" => Constrained,
        "load.relative" => LoadRelative,
        "threadlocal.address" | "preserve.static.offset" => Identity,
        "pcmarker" | "clear_cache" | "codeview.annotation" | "reloc.Flags::empty()" | "stackprotector" => Ignore,
        "experimental.convergence.entry" | "experimental.convergence.anchor" | "experimental.convergence.loop" => {
            Ignore
        }
        // Null says that the address is not known. Only a handler that never runs asks for the number of a type.
        "returnaddress" | "addressofreturnaddress" | "frameaddress" | "sponentry" | "eh.typeid.for" => Constant(0),
        "get.dynamic.area.offset" | "stackguard" => Constant(0),
        "allow.sanitize.address" | "allow.sanitize.hwaddress" | "allow.sanitize.memory" => Constant(0),
        "allow.sanitize.thread" => Constant(0),
        "eh.unwind.init" | "seh.scope.begin" | "seh.scope.end" | "seh.try.begin" | "seh.try.end" => Ignore,
        // Without the whole program, any pointer may have the type.
        "public.type.test" => Constant(1),
        // To nearest.
        "get.rounding" | "flt.rounds" => Constant(1),
        "allow.ubsan.check" | "allow.runtime.check" | "experimental.widenable.condition" | "vscale" => Constant(1),
        _ => {
            return self::FixedPoint::of(name)
                .map(FixedPoint)
                .or_else(|| MaskedIntrinsic::of(name).map(Masked))
                .or_else(|| LaneIntrinsic::of(name).map(Lanes))
                .or_else(|| LoopIntrinsic::of(name).map(Loop));
        }
    })
}

fn nvvm(name: &str) -> Option<Expansion> {
    use Expansion::*;
    if let Some(register) = name.strip_prefix("read.ptx.sreg.") {
        return heddle_components::ir::Sreg::from_word(register.as_bytes()).map(Sreg);
    }
    if let Some(name) = name.strip_prefix("atomic.") {
        return atomic(stem(name));
    }
    Some(match name {
        "reflect" => Reflect,
        "min.s" | "min.i" | "min.ll" => plain(Op::SMin),
        "max.s" | "max.i" | "max.ll" => plain(Op::SMax),
        "min.us" | "min.ui" | "min.ull" => plain(Op::UMin),
        "max.us" | "max.ui" | "max.ull" => plain(Op::UMax),
        "abs.i" | "abs.ll" => plain(Op::Abs),
        "mulhi.s" | "mulhi.i" | "mulhi.ll" => plain(Op::MulHiS),
        "mulhi.us" | "mulhi.ui" | "mulhi.ull" => plain(Op::MulHiU),
        "clz.i" | "clz.ll" => Count(Op::Ctlz),
        "popc.i" | "popc.ll" => Count(Op::Ctpop),
        "brev32" | "brev64" => plain(Op::BitReverse),
        "rotate.b32" | "rotate.b64" => Rotate(Op::Fshl),
        "rotate.right.b64" => Rotate(Op::Fshr),
        "swap.lo.hi.b64" => SwapHalves,
        "bitcast.f2i" | "bitcast.i2f" | "bitcast.ll2d" | "bitcast.d2ll" => cast(Op::Bitcast),
        "i2f.rn" | "i2d.rn" | "ll2f.rn" | "ll2d.rn" => cast(Op::SToF),
        "ui2f.rn" | "ui2d.rn" | "ull2f.rn" | "ull2d.rn" => cast(Op::UToF),
        "d2f.rn" => Cast { op: Op::FTrunc, flags: Flags::empty(), when: Subnormals::Kept },
        "d2f.rn.ftz" => Cast { op: Op::FTrunc, flags: Flags::empty(), when: Subnormals::Flushed },
        "h2f" => FromHalfBits,
        "d2i.lo" => DoubleHalf(0),
        "d2i.hi" => DoubleHalf(32),
        "lohi.i2d" => DoubleFromHalves,
        "fabs.f" | "fabs.f32" | "fabs.d" | "fabs.f64" => plain(Op::FAbs),
        "sqrt.f" | "sqrt.rn.d" => plain(Op::Sqrt),
        "move.i16" | "move.i32" | "move.i64" | "move.float" | "move.double" => Identity,
        _ => match stem(name) {
            "ldg.global.i" | "ldg.global.f" | "ldg.global.p" => LoadInvariant,
            "ldu.global.i" | "ldu.global.f" | "ldu.global.p" => LoadInvariant,
            "ptr.gen.to.global" | "ptr.gen.to.shared" | "ptr.gen.to.constant" | "ptr.gen.to.local" => {
                cast(Op::SpaceCast)
            }
            "ptr.global.to.gen" | "ptr.shared.to.gen" | "ptr.constant.to.gen" | "ptr.local.to.gen" => {
                cast(Op::SpaceCast)
            }
            _ => return float_operation(name),
        },
    })
}

/// Those that come in the three forms `.d`, `.f` and `.ftz.f`.
fn float_operation(name: &str) -> Option<Expansion> {
    let forms = [(".ftz.f", Subnormals::Flushed), (".f", Subnormals::Kept), (".d", Subnormals::Either)];
    let (name, when) = forms.into_iter().find_map(|(suffix, when)| Some((name.strip_suffix(suffix)?, when)))?;
    let op = match name {
        "fmin" => Op::FMin,
        "fmax" => Op::FMax,
        "fma.rn" => Op::Fma,
        "floor" => return Some(rounded(Rounding::Floor, when)),
        "ceil" => return Some(rounded(Rounding::Ceil, when)),
        "trunc" => return Some(rounded(Rounding::Trunc, when)),
        "round" => return Some(rounded(Rounding::NearestEven, when)),
        _ => return None,
    };
    Some(Expansion::Plain { op, aux: 0, hints: 0, when })
}

/// `load.add`, `load.inc.32` and the like, or a scoped form such as `add.gen.i.cta`.
fn atomic(name: &str) -> Option<Expansion> {
    let (operation, scope) = match name.split('.').collect::<Vec<_>>()[..] {
        ["load", "add"] => ("fadd", Scope::Device),
        ["load", operation @ ("inc" | "dec"), "32"] => (operation, Scope::Device),
        [operation, "gen", class, scope @ ("cta" | "sys")] => {
            let operation = if (operation, class) == ("add", "f") { "fadd" } else { operation };
            (operation, if scope == "cta" { Scope::Block } else { Scope::System })
        }
        _ => return None,
    };
    let operation = match operation {
        "cas" => return Some(Expansion::CompareAndSwap(scope)),
        "exch" => RmwOp::Xchg,
        "inc" => RmwOp::UIncWrap,
        "dec" => RmwOp::UDecWrap,
        _ => RmwOp::from_word(operation.as_bytes())?,
    };
    Some(Expansion::Atomic(operation, scope))
}
