//! The opcode table: what each operation takes, and what it does besides computing a value.

bitflags::bitflags! {
    /// Passes ask these, and keep no lists of operations of their own.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Effects: u16 {
        const READS = 1;
        const WRITES = 1 << 1;
        /// Stays even if unused, is never merged, and keeps its order with the others of its kind.
        const SIDE = 1 << 2;
        /// Depends on which threads run it together: never merged, nor put under another condition.
        const CONVERGENT = 1 << 3;
        /// Must not run on a path where it did not.
        const MAY_TRAP = 1 << 4;
        /// `READS` and `WRITES` reach only the objects that its pointer operands point into, and it keeps none.
        const ARGUMENT_MEMORY = 1 << 5;
        /// Can differ between the threads of a warp even if its operands do not.
        const DIVERGENT = 1 << 6;
        const NO_RETURN = 1 << 7;
        /// A generic pointer operand may be replaced by the same address in global or shared space.
        const ANY_SPACE = 1 << 8;
        /// The first two operands can be swapped.
        const COMMUTES = 1 << 9;
        /// Of a call: the call site says `noinline`.
        const NO_INLINE = 1 << 10;
        /// Of a call to code that is not known.
        const OPAQUE = Self::READS.bits() | Self::WRITES.bits() | Self::SIDE.bits() | Self::CONVERGENT.bits()
            | Self::MAY_TRAP.bits() | Self::DIVERGENT.bits();
    }
}

impl Effects {
    /// The result depends on the operands alone, so equal instructions can merge.
    #[inline]
    pub fn is_pure(self) -> bool {
        !self.intersects(Self::READS | Self::WRITES | Self::SIDE | Self::CONVERGENT)
    }

    /// It can run where it did not before.
    #[inline]
    pub fn is_speculatable(self) -> bool {
        self.is_pure() && !self.contains(Self::MAY_TRAP)
    }

    /// It can go if nothing uses its result.
    #[inline]
    pub fn is_removable(self) -> bool {
        !self.intersects(Self::WRITES | Self::SIDE)
    }
}

/// The operand count of an operation whose operands are in the pool.
pub const LIST: u8 = 4;

macro_rules! opcodes {
    ($($(#[$doc:meta])* $op:ident $name:literal $operands:tt $($effect:ident)*;)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum Op {
            /// The row of `Value::NONE`, and of an instruction that was removed.
            #[default]
            None,
            $($(#[$doc])* $op,)*
        }

        impl Op {
            pub const ALL: &[Op] = &[Op::None, $(Op::$op),*];
        }

        const NAMES: [&str; Op::ALL.len()] = ["none", $($name),*];
        const OPERANDS: [u8; Op::ALL.len()] = [0, $($operands),*];
        const EFFECTS: [Effects; Op::ALL.len()] =
            [Effects::empty(), $(Effects::empty()$(.union(Effects::$effect))*),*];
    };
}

// Each row: the operation, its name in messages, its operand count, its effects. Arithmetic, comparisons and
// casts also work lane by lane on vectors. Operands have the result's type unless a row says otherwise.
opcodes! {
    // These float: they are in no block, and dominate everything.
    /// The parameter numbered `imm`.
    Param "parameter" 0;
    /// A constant of a type that fits a register: see `Inst::constant`.
    Const "constant" 0;
    /// `undef`, of any type. `poison` is read as this, which is always allowed.
    Undef "undef" 0;
    /// `zeroinitializer` of a type that does not fit a register.
    Zero "zeroinitializer" 0;
    /// The address of a symbol, in the space that the type gives: see `Inst::global`.
    Global "global" 0;
    /// A stack object of `imm` bytes, aligned to `1 << aux`. Its type is a generic or a local pointer.
    Alloca "alloca" 0;
    /// Stands for its operand until `Func::resolve_replacements`: see `Func::replace`.
    Forward "forward" 1;

    Add "add" 2 COMMUTES;
    Sub "sub" 2;
    Mul "mul" 2 COMMUTES;
    /// The high half of the unsigned product.
    MulHiU "mulhi.u" 2 COMMUTES;
    /// The high half of the signed product.
    MulHiS "mulhi.s" 2 COMMUTES;
    UDiv "udiv" 2 MAY_TRAP;
    SDiv "sdiv" 2 MAY_TRAP;
    URem "urem" 2 MAY_TRAP;
    SRem "srem" 2 MAY_TRAP;
    Shl "shl" 2;
    LShr "lshr" 2;
    AShr "ashr" 2;
    And "and" 2 COMMUTES;
    Or "or" 2 COMMUTES;
    Xor "xor" 2 COMMUTES;
    SMin "smin" 2 COMMUTES;
    SMax "smax" 2 COMMUTES;
    UMin "umin" 2 COMMUTES;
    UMax "umax" 2 COMMUTES;
    /// The least integer stays as it is.
    Abs "abs" 1;
    /// Zero gives the width.
    Ctlz "ctlz" 1;
    /// Zero gives the width.
    Cttz "cttz" 1;
    Ctpop "ctpop" 1;
    Bswap "bswap" 1;
    BitReverse "bitreverse" 1;
    Fshl "fshl" 3;
    Fshr "fshr" 3;

    FAdd "fadd" 2 COMMUTES;
    FSub "fsub" 2;
    FMul "fmul" 2 COMMUTES;
    FDiv "fdiv" 2;
    FRem "frem" 2;
    FNeg "fneg" 1;
    FAbs "fabs" 1;
    Fma "fma" 3 COMMUTES;
    Sqrt "sqrt" 1;
    /// A NaN loses to a number.
    FMin "minnum" 2 COMMUTES;
    FMax "maxnum" 2 COMMUTES;
    /// A NaN wins, and -0 is below +0.
    FMinimum "minimum" 2 COMMUTES;
    FMaximum "maximum" 2 COMMUTES;
    CopySign "copysign" 2;
    /// To an integral value; `aux` is a `Rounding`.
    FRound "round" 1;

    Trunc "trunc" 1;
    ZExt "zext" 1;
    SExt "sext" 1;
    FTrunc "fptrunc" 1;
    FExt "fpext" 1;
    /// With `Flags::SATURATE`, `llvm.fptoui.sat`.
    FToU "fptoui" 1;
    /// With `Flags::SATURATE`, `llvm.fptosi.sat`.
    FToS "fptosi" 1;
    UToF "uitofp" 1;
    SToF "sitofp" 1;
    /// To an integer of the pointer's own width.
    PtrToInt "ptrtoint" 1;
    /// From an integer of the pointer's own width.
    IntToPtr "inttoptr" 1;
    /// Between types of one width, neither of them a pointer.
    Bitcast "bitcast" 1;
    SpaceCast "addrspacecast" 1;

    /// On integers or pointers; `aux` is a `Cond`.
    ICmp "icmp" 2;
    /// `aux` is a `FloatCond`.
    FCmp "fcmp" 2;
    /// A condition, then the values for true and false.
    Select "select" 3;
    Freeze "freeze" 1;
    /// A pointer plus a byte offset of the pointer's width.
    PtrAdd "getelementptr" 2;
    /// One value for each distinct predecessor: see `Func::blocks_of`.
    Phi "phi" LIST;

    /// A struct, array or vector from its direct members.
    Build "build" LIST;
    /// The member of an aggregate that starts at leaf `imm`, at whatever depth has the result's type.
    ExtractValue "extractvalue" 1;
    /// An aggregate with its second operand in place of the member that starts at leaf `imm`.
    InsertValue "insertvalue" 2;
    /// A vector and an index of any integer type.
    ExtractLane "extractelement" 2;
    /// A vector, the new lane and an index.
    InsertLane "insertelement" 3;
    /// Part `imm` of a value that does not fit a register: see `Types::for_each_part`.
    Part "part" 1;
    /// A value that does not fit a register, from all of its parts.
    Pack "pack" LIST;

    /// From a pointer. Like every access it has log2 of its alignment in `aux`; `imm` is a `TbaaId`.
    Load "load" 1 READS MAY_TRAP ARGUMENT_MEMORY;
    /// A pointer, then the value; `imm` is a `TbaaId`.
    Store "store" 2 WRITES MAY_TRAP ARGUMENT_MEMORY;
    /// A pointer and an operand; `imm` is an `RmwOp`. Gives the old value.
    Rmw "atomicrmw" 2 READS WRITES SIDE MAY_TRAP DIVERGENT;
    /// A pointer, the expected value and the new one. Gives the old value.
    CmpXchg "cmpxchg" 3 READS WRITES SIDE MAY_TRAP DIVERGENT;
    Fence "fence" 0 READS WRITES SIDE;
    /// Destination, source and a length of any integer type. `imm` holds `Inst::source_align` and
    /// `Inst::copied_tbaa`.
    Memcpy "memcpy" 3 READS WRITES MAY_TRAP ARGUMENT_MEMORY;
    Memmove "memmove" 3 READS WRITES MAY_TRAP ARGUMENT_MEMORY;
    /// Destination, an `i8` and a length.
    Memset "memset" 3 WRITES MAY_TRAP ARGUMENT_MEMORY;
    /// The stack object that the operand points to has no contents up to here.
    LifetimeStart "lifetime.start" 1 WRITES ARGUMENT_MEMORY;
    /// The stack object that the operand points to has no contents from here on.
    LifetimeEnd "lifetime.end" 1 WRITES ARGUMENT_MEMORY;
    /// A new stack object each time it runs, of as many bytes as its `i64` operand says, aligned to `1 << aux`.
    DynAlloca "dynamic alloca" 1 SIDE DIVERGENT;

    /// The callee, then the arguments; `imm` is the `SignatureId` of the call. Its effects are in its flags.
    Call "call" LIST;
    /// `imm` is a `IntrinsicId`. Its effects are in its flags.
    Intrinsic "intrinsic" LIST;
    /// Inline assembly, held as an `Intrinsic` is.
    Asm "asm" LIST;
    /// An `i32` special register that never changes in a thread; `aux` is an `Sreg`.
    Sreg "special register" 0;
    /// `__nvvm_reflect` of a pointer to a string.
    Reflect "__nvvm_reflect" 1;
    /// Its `i1` operand is true.
    Assume "assume" 1 SIDE;
    /// The source variable `DebugId(imm)` lies at its pointer operand, or if `aux` is 1, the variable's address does.
    /// Only at `-O0`.
    Declare "dbg.declare" 1 SIDE;
    Trap "trap" 0 READS SIDE NO_RETURN;

    // These end a block.
    Br "br" 0 SIDE;
    /// An `i1`; the targets are for true, then false.
    CondBr "br" 1 SIDE;
    /// The operands are the value, then each case's constant; the targets are the default, then each case's.
    Switch "switch" LIST SIDE;
    Ret "ret" 1 SIDE;
    RetVoid "ret" 0 SIDE;
    Unreachable "unreachable" 0 SIDE;
}

impl Op {
    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }

    /// From 0 to 3, or [`LIST`].
    #[inline(always)]
    pub fn operand_count(self) -> u8 {
        OPERANDS[self as usize]
    }

    /// What every instruction with this opcode does. `Inst::effects` adds what its flags say.
    #[inline(always)]
    pub fn effects(self) -> Effects {
        EFFECTS[self as usize]
    }

    #[inline(always)]
    pub fn is_floating(self) -> bool {
        self <= Op::Forward
    }

    #[inline(always)]
    pub fn is_terminator(self) -> bool {
        self >= Op::Br
    }

    #[inline(always)]
    pub fn is_cast(self) -> bool {
        (Op::Trunc..=Op::SpaceCast).contains(&self)
    }

    #[inline(always)]
    pub fn is_int_arithmetic(self) -> bool {
        (Op::Add..=Op::Fshr).contains(&self)
    }

    #[inline(always)]
    pub fn is_arithmetic(self) -> bool {
        self.is_int_arithmetic() || self.is_float_arithmetic()
    }

    /// Whether no operand can be a pointer.
    #[inline(always)]
    pub fn takes_only_numbers(self) -> bool {
        (Op::Add..=Op::SToF).contains(&self)
            || matches!(self, Op::IntToPtr | Op::Bitcast | Op::FCmp | Op::Br | Op::CondBr)
    }

    #[inline(always)]
    pub fn is_lifetime_marker(self) -> bool {
        matches!(self, Op::LifetimeStart | Op::LifetimeEnd)
    }

    #[inline(always)]
    pub fn is_float_arithmetic(self) -> bool {
        (Op::FAdd..=Op::FRound).contains(&self)
    }
}

/// A set of opcodes. It has a byte for each, since every new instruction is added to one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpSet([bool; Op::ALL.len()]);

impl Default for OpSet {
    fn default() -> Self {
        Self([false; _])
    }
}

impl OpSet {
    #[inline(always)]
    pub fn insert(&mut self, op: Op) {
        self.0[op as usize] = true;
    }

    pub fn remove(&mut self, op: Op) {
        self.0[op as usize] = false;
    }

    #[inline(always)]
    pub fn has(&self, op: Op) -> bool {
        self.0[op as usize]
    }

    #[inline]
    pub fn has_any(&self, ops: &[Op]) -> bool {
        ops.iter().any(|&op| self.has(op))
    }
}
