//! The small enums that modify an opcode: conditions, roundings, memory orders and so on.

use super::Op;

/// Declares an enum that an instruction holds in a few bits, with LLVM's word for each variant.
macro_rules! small_enum {
    ($(#[$doc:meta])* $name:ident: $($variant:ident $word:literal),+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }

            pub fn from_word(word: &[u8]) -> Option<Self> {
                Self::ALL.iter().copied().find(|variant| variant.word().as_bytes() == word)
            }
        }
    };
}

small_enum!(
    /// In the order of LLVM's predicates 32 to 41.
    Cond: Eq "eq", Ne "ne", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Sgt "sgt", Sge "sge", Slt "slt", Sle "sle"
);
small_enum!(
    /// As LLVM numbers them: bit 0 is true for equal, bit 1 for greater, bit 2 for less, bit 3 for unordered.
    FloatCond: False "false", Oeq "oeq", Ogt "ogt", Oge "oge", Olt "olt", Ole "ole", One "one", Ord "ord", Uno "uno",
    Ueq "ueq", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Une "une", True "true"
);
small_enum!(Rounding: Floor "floor", Ceil "ceil", Trunc "trunc", NearestEven "rint", NearestAway "round");
small_enum!(
    /// LLVM's `unordered` is read as `Relaxed`.
    MemoryOrder: Plain "", Relaxed "monotonic", Acquire "acquire", Release "release", AcqRel "acq_rel", SeqCst "seq_cst"
);
small_enum!(Scope: System "", Device "device", Cluster "cluster", Block "block", Thread "singlethread");
small_enum!(
    /// In the order of LLVM's bitcode.
    RmwOp: Xchg "xchg", Add "add", Sub "sub", And "and", Nand "nand", Or "or", Xor "xor", Max "max", Min "min",
    UMax "umax", UMin "umin", FAdd "fadd", FSub "fsub", FMax "fmax", FMin "fmin", UIncWrap "uinc_wrap",
    UDecWrap "udec_wrap", USubCond "usub_cond", USubSat "usub_sat", FMaximum "fmaximum", FMinimum "fminimum"
);
small_enum!(
    /// The word follows `llvm.nvvm.read.ptx.sreg.`. Other special registers are read by an `Intrinsic`.
    Sreg: TidX "tid.x", TidY "tid.y", TidZ "tid.z", NtidX "ntid.x", NtidY "ntid.y", NtidZ "ntid.z",
    CtaidX "ctaid.x", CtaidY "ctaid.y", CtaidZ "ctaid.z", NctaidX "nctaid.x", NctaidY "nctaid.y", NctaidZ "nctaid.z",
    WarpSize "warpsize", LaneId "laneid"
);

impl RmwOp {
    /// The operation that gives the new value from the old one and the operand, where one does.
    pub fn operation(self) -> Option<Op> {
        Some(match self {
            Self::Add => Op::Add,
            Self::Sub => Op::Sub,
            Self::And => Op::And,
            Self::Or => Op::Or,
            Self::Xor => Op::Xor,
            Self::Max => Op::SMax,
            Self::Min => Op::SMin,
            Self::UMax => Op::UMax,
            Self::UMin => Op::UMin,
            Self::FAdd => Op::FAdd,
            Self::FSub => Op::FSub,
            Self::FMax => Op::FMax,
            Self::FMin => Op::FMin,
            Self::FMaximum => Op::FMaximum,
            Self::FMinimum => Op::FMinimum,
            Self::Xchg | Self::Nand | Self::UIncWrap | Self::UDecWrap | Self::USubCond | Self::USubSat => return None,
        })
    }
}

impl Cond {
    /// The condition that holds when this one does not.
    #[inline]
    pub fn inverse(self) -> Self {
        use Cond::*;
        match self {
            Eq => Ne,
            Ne => Eq,
            Ugt => Ule,
            Uge => Ult,
            Ult => Uge,
            Ule => Ugt,
            Sgt => Sle,
            Sge => Slt,
            Slt => Sge,
            Sle => Sgt,
        }
    }

    /// The same test with its operands swapped.
    #[inline]
    pub fn swapped(self) -> Self {
        use Cond::*;
        match self {
            Eq | Ne => self,
            Ugt => Ult,
            Uge => Ule,
            Ult => Ugt,
            Ule => Uge,
            Sgt => Slt,
            Sge => Sle,
            Slt => Sgt,
            Sle => Sge,
        }
    }

    /// The same order on unsigned numbers.
    #[inline]
    pub fn unsigned(self) -> Self {
        use Cond::*;
        match self {
            Sgt => Ugt,
            Sge => Uge,
            Slt => Ult,
            Sle => Ule,
            _ => self,
        }
    }

    /// The same order on signed numbers.
    #[inline]
    pub fn signed(self) -> Self {
        use Cond::*;
        match self {
            Ugt => Sgt,
            Uge => Sge,
            Ult => Slt,
            Ule => Sle,
            _ => self,
        }
    }

    /// The same order without equality.
    #[inline]
    pub fn strict(self) -> Self {
        use Cond::*;
        match self {
            Uge => Ugt,
            Ule => Ult,
            Sge => Sgt,
            Sle => Slt,
            _ => self,
        }
    }

    /// Whether it is an order that excludes equality.
    #[inline]
    pub fn is_strict(self) -> bool {
        matches!(self.unsigned(), Cond::Ult | Cond::Ugt)
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        self >= Cond::Sgt
    }

    #[inline]
    pub fn is_equality(self) -> bool {
        self <= Cond::Ne
    }
}

impl FloatCond {
    #[inline]
    pub fn inverse(self) -> Self {
        Self::ALL[self as usize ^ 15]
    }

    #[inline]
    pub fn swapped(self) -> Self {
        const GREATER: usize = 2;
        const LESS: usize = 4;
        let bits = self as usize;
        let is_symmetric = (bits & GREATER == 0) == (bits & LESS == 0);
        if is_symmetric { self } else { Self::ALL[bits ^ (GREATER | LESS)] }
    }
}

impl Sreg {
    /// Of a register with an axis: 0 for x, 1 for y and 2 for z.
    #[inline]
    pub fn axis(self) -> usize {
        self as usize % 3
    }

    /// Of a thread's or a block's index: the register that it is below.
    pub fn extent(self) -> Option<Self> {
        match self {
            Self::TidX | Self::TidY | Self::TidZ => Some([Self::NtidX, Self::NtidY, Self::NtidZ][self.axis()]),
            Self::CtaidX | Self::CtaidY | Self::CtaidZ => {
                Some([Self::NctaidX, Self::NctaidY, Self::NctaidZ][self.axis()])
            }
            _ => None,
        }
    }
}
