//! What a machine instruction does: its operation, types and modifiers, and the descriptor that holds them.

use std::hash::{Hash, Hasher};

use super::needs::Needs;
use crate::id;
use crate::ir::Effects;

/// Declares one field of an opcode, with PTX's word for each value.
macro_rules! opcode_field {
    ($(#[$doc:meta])* $name:ident: $($(#[$variant_doc:meta])* $variant:ident $word:literal),+ $(,)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[repr(u8)]
        pub enum $name {
            #[default]
            None,
            $($(#[$variant_doc])* $variant),+
        }

        impl $name {
            /// Without a dot; empty for `None`.
            pub fn word(self) -> &'static str {
                match self {
                    Self::None => "",
                    $(Self::$variant => $word),+
                }
            }

            pub fn from_word(word: &[u8]) -> Option<Self> {
                $(if word == $word.as_bytes() {
                    return Some(Self::$variant);
                })+
                None
            }
        }
    };
}

opcode_field!(
    /// `None` is an instruction that only its spelling and its effects describe, such as a texture fetch.
    Operation:
    Add "add", Sub "sub", Mul "mul", Mad "mad", Mul24 "mul24", Sad "sad", Div "div", Rem "rem", Abs "abs", Neg "neg",
    Min "min", Max "max", Dp4a "dp4a", Dp2a "dp2a", Popc "popc", Clz "clz", Bfind "bfind", Fns "fns", Brev "brev",
    Bfe "bfe", Bmsk "bmsk", Szext "szext", And "and", Or "or", Xor "xor", Not "not", Shl "shl", Shr "shr", Shf "shf",
    Prmt "prmt", Fma "fma", Rcp "rcp", Sqrt "sqrt", Rsqrt "rsqrt", Sin "sin", Cos "cos", Lg2 "lg2", Ex2 "ex2",
    Tanh "tanh", CopySign "copysign", Setp "setp", Selp "selp", Mov "mov", Cvt "cvt", Cvta "cvta",
    IsSpace "isspacep", Load "ld", LoadUniform "ldu", Store "st", Atom "atom", Prefetch "prefetch", Copy "cp",
    Fence "fence", Membar "membar", Alloca "alloca", StackSave "stacksave", StackRestore "stackrestore",
    Bar "bar", Barrier "barrier", Mbarrier "mbarrier", Shfl "shfl", Vote "vote", Match "match", Redux "redux",
    ActiveMask "activemask", Elect "elect", Mma "mma", Wmma "wmma", LoadMatrix "ldmatrix", StoreMatrix "stmatrix",
    MoveMatrix "movmatrix", Sleep "nanosleep", Branch "bra", IndexedBranch "brx", Call "call", Return "ret",
    Exit "exit", Trap "trap",
    /// Inline assembly.
    Assembly "(assembly)",
    /// Several instructions that have labels or registers of their own, and stay together.
    Bundle "(bundle)",
    /// Defines the label that is its operand, and starts a block.
    Label "(label)",
    /// The source location of what follows, and perhaps that of the call which it was inlined into.
    Location "(location)",
    /// The loop that this block heads must not be unrolled.
    NoUnroll "(no unroll)",
    /// A label for the table, then its targets.
    JumpTable "(jump table)",
    /// Opens the scope of one call's arguments and result.
    BeginCall "(begin call)",
    EndCall "(end call)",
    /// An argument or the result of a call, then its layout.
    DeclareParameter "(declare parameter)",
    /// Of an indirect call: a list with the result's layout if it has one, then a list with the parameters'.
    Prototype "(prototype)",
);
opcode_field!(
    DataType: Pred "pred", B1 "b1", B8 "b8", B16 "b16", B32 "b32", B64 "b64", B128 "b128", U4 "u4", U8 "u8",
    U16 "u16", U32 "u32", U64 "u64", S4 "s4", S8 "s8", S16 "s16", S32 "s32", S64 "s64", F16 "f16", F16x2 "f16x2",
    Bf16 "bf16", Bf16x2 "bf16x2", Tf32 "tf32", F32 "f32", F64 "f64", E4m3 "e4m3", E5m2 "e5m2", E4m3x2 "e4m3x2",
    E5m2x2 "e5m2x2",
);
opcode_field!(
    /// `None` is the generic space.
    StateSpace: Global "global", Shared "shared", SharedCluster "shared::cluster", Constant "const", Local "local",
    Param "param",
);
opcode_field!(
    /// The memory order of an access or a fence.
    Semantics: Volatile "volatile", Relaxed "relaxed", Acquire "acquire", Release "release", AcqRel "acq_rel",
    SeqCst "sc",
);
opcode_field!(
    /// The threads among which a memory order holds. `Global` is `membar`'s word for `Device`.
    ThreadScope: Block "cta", Cluster "cluster", Device "gpu", Global "gl", System "sys",
);
opcode_field!(
    /// Picks among the variants of an operation: a comparison, a half of a product, an atomic operation and so on.
    Mode: Eq "eq", Ne "ne", Lt "lt", Le "le", Gt "gt", Ge "ge", Equ "equ", Neu "neu", Ltu "ltu", Leu "leu",
    Gtu "gtu", Geu "geu", Num "num", Nan "nan", Low "lo", High "hi", Wide "wide", Left "l", Right "r", Wrap "wrap",
    Clamp "clamp", Add "add", And "and", Or "or", Xor "xor", Min "min", Max "max", Inc "inc", Dec "dec",
    Exchange "exch", CompareAndSwap "cas", Index "idx", Up "up", Down "down", Butterfly "bfly", All "all", Any "any",
    Ballot "ballot", Popc "popc", Reduce "red", Arrive "arrive", Warp "warp", Row "row", Column "col",
    CacheAll "ca", CacheGlobal "cg", CommitGroup "commit_group", WaitGroup "wait_group", WaitAll "wait_all",
    LowerOrSame "ls", HigherOrSame "hs",
);
opcode_field!(
    /// The last four round to an integral value.
    RoundingMode: Nearest "rn", NearestAway "rna", Zero "rz", Down "rm", Up "rp", Approximate "approx",
    FullRange "full", NearestInteger "rni", ZeroInteger "rzi", DownInteger "rmi", UpInteger "rpi",
);
opcode_field!(
    MatrixShape: M8n8 "m8n8", M8n8k4 "m8n8k4", M8n8k16 "m8n8k16", M8n8k32 "m8n8k32", M16n8k4 "m16n8k4",
    M16n8k8 "m16n8k8", M16n8k16 "m16n8k16", M16n8k32 "m16n8k32", M16n8k64 "m16n8k64", M16n16k16 "m16n16k16",
);

bitflags::bitflags! {
    /// The qualifiers that an instruction either has or lacks.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Modifiers: u32 {
        /// All threads of a warp go the same way.
        const UNIFORM = 1;
        /// Of `cvta`: from the generic space, and not to it.
        const TO_SPACE = 1 << 1;
        /// Of a load: through the cache for data that does not change.
        const NON_COHERENT = 1 << 2;
        const VECTOR_2 = 1 << 3;
        const VECTOR_4 = 1 << 4;
        const FLUSH = 1 << 5;
        const NO_FLUSH = 1 << 6;
        const SATURATE = 1 << 7;
        const SATURATE_FINITE = 1 << 8;
        const RELU = 1 << 9;
        const PROPAGATE_NAN = 1 << 10;
        const SYNC = 1 << 11;
        const ALIGNED = 1 << 12;
        const ASYNC = 1 << 13;
        const TRANSPOSE = 1 << 14;
        const ONE_MATRIX = 1 << 15;
        const TWO_MATRICES = 1 << 16;
        const FOUR_MATRICES = 1 << 17;
        const SHIFT_AMOUNT = 1 << 18;
        /// It has a qualifier that no field holds, so only its spelling says all that it does.
        const OTHER = 1 << 31;
    }
}

/// What an instruction does.
#[derive(Clone, Copy, Debug, Default, Eq)]
#[repr(C)]
pub struct Opcode {
    pub operation: Operation,
    pub space: StateSpace,
    pub semantics: Semantics,
    pub scope: ThreadScope,
    /// In PTX's order: a conversion names its result's type, then its operand's.
    pub types: [DataType; 4],
    pub modes: [Mode; 2],
    pub rounding: RoundingMode,
    pub shape: MatrixShape,
    pub modifiers: Modifiers,
}

impl Hash for Opcode {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(self.bits());
    }
}

impl PartialEq for Opcode {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}

impl Opcode {
    /// The fields in the order of memory, so that hashing or comparing them is one load.
    #[inline]
    #[rustfmt::skip]
    fn bits(&self) -> u128 {
        let Self { operation, space, semantics, scope, types, modes, rounding, shape, modifiers } = *self;
        let modifiers = modifiers.bits().to_le_bytes();
        u128::from_le_bytes([
            operation as u8, space as u8, semantics as u8, scope as u8,
            types[0] as u8, types[1] as u8, types[2] as u8, types[3] as u8,
            modes[0] as u8, modes[1] as u8, rounding as u8, shape as u8,
            modifiers[0], modifiers[1], modifiers[2], modifiers[3],
        ])
    }

    #[inline]
    pub fn new(operation: Operation) -> Self {
        Self { operation, ..Self::default() }
    }

    #[inline]
    pub fn typed(operation: Operation, ty: DataType) -> Self {
        Self::converting(operation, ty, DataType::None)
    }

    #[inline]
    pub fn converting(operation: Operation, to: DataType, from: DataType) -> Self {
        Self { operation, types: [to, from, DataType::None, DataType::None], ..Self::default() }
    }

    #[inline]
    pub fn in_space(self, space: StateSpace) -> Self {
        Self { space, ..self }
    }

    #[inline]
    pub fn with_mode(self, mode: Mode) -> Self {
        Self { modes: [mode, Mode::None], ..self }
    }

    #[inline]
    pub fn with(self, modifiers: Modifiers) -> Self {
        Self { modifiers: self.modifiers | modifiers, ..self }
    }
}

bitflags::bitflags! {
    /// What the passes that know no target need to know of an instruction, besides the roles of its operands.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Properties: u8 {
        /// It ends its block. Control goes on to the next one only where its guard fails.
        const TERMINATOR = 1;
        /// It only copies its second operand to its first.
        const MOVE = 1 << 1;
        /// Where it reads no register, it gives the same result wherever it stands.
        const REMATERIALIZABLE = 1 << 2;
        /// Its results arrive later, so they must not be stored or moved in between.
        const ASYNCHRONOUS = 1 << 3;
        /// It stands for an intrinsic or for inline assembly.
        const INTRINSIC = 1 << 4;
    }
}

/// How an instruction is written.
#[derive(Debug)]
pub enum Spelling {
    /// A tab, the mnemonic and a space. The operands follow, with commas between them.
    Mnemonic(Vec<u8>),
    /// The text before, between and after the operands.
    Text(Vec<Vec<u8>>),
    /// It is no instruction, and has a form of its own.
    Directive,
}

id!(
    /// A row of `MachineState::descriptors`.
    OpcodeId
);

/// All that the instructions with one opcode have in common.
#[derive(Debug)]
pub struct Descriptor {
    pub opcode: Opcode,
    pub properties: Properties,
    pub effects: Effects,
    pub needs: Needs,
    pub spelling: Spelling,
}
