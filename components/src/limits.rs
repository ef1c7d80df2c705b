//! The largest inputs that Heddle takes. Past one of these, it refuses the input and names the limit.

/// Bits in an integer type.
pub const INTEGER_BITS: u32 = 4096;
/// Lanes in a vector type.
pub const VECTOR_LANES: u32 = 4096;
/// Levels of nesting in a type, a constant or a metadata node.
pub const NESTING: u32 = 256;
/// Registers that one aggregate value takes. An aggregate that stays in memory may be any size.
pub const VALUE_PARTS: u64 = 65_536;
/// Bytes in one stack object.
pub const ALLOCA_BYTES: u64 = 1 << 30;
/// Bytes in all of a program's initialisers, without their trailing zeros, beyond `INITIALISER_GROWTH`.
/// PTX spells out each zero that comes before another value.
pub const INITIALISER_BYTES: u64 = 1 << 26;
/// Bytes of initialisers for each byte of input, beyond `INITIALISER_BYTES`.
pub const INITIALISER_GROWTH: u64 = 16;
/// Alignments in a data layout.
pub const LAYOUT_RULES: usize = 256;
/// Values in one function, at any stage.
pub const FUNCTION_VALUES: usize = 1 << 24;
/// Machine instructions in one function, together with their operands.
pub const MACHINE_ENTRIES: usize = 1 << 25;
/// Bytes in the PTX of all of a program's functions.
pub const TEXT_BYTES: usize = 1 << 29;
/// Values in all of a program's functions, each counted at the end of each stage that it goes through.
pub const PROGRAM_VALUES: u64 = 1 << 27;
/// Bytes in an argument that a call passes `byval`.
pub const BYVAL_BYTES: u64 = 1 << 16;
/// Values that splitting wide types into registers may make of each one that was read, before `SPLIT_VALUES` counts them.
pub const SPLIT_FACTOR: usize = 32;
/// Further values that splitting may make, in all of a program's functions.
pub const SPLIT_VALUES: usize = 1 << 21;
