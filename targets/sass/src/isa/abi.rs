//! Registers with a fixed job, and the values that the driver provides.

pub const INSTRUCTION_BYTES: u32 = 16;

/// The hardware takes these from the top of the count that a kernel declares.
pub const HIDDEN_REGISTERS: u32 = 2;
pub const MOST_REGISTERS: u32 = 255;
/// No limit is lower, and a kernel that calls the driver declares at least this many.
pub const FEWEST_REGISTERS: u32 = 24;
/// The most registers that a thread can have at each number of resident warps, from 64 warps down.
pub const OCCUPANCY_STEPS: [u32; 11] = [32, 40, 48, 56, 64, 72, 80, 96, 128, 168, 255];
pub const PREDICATES: u32 = 7;
pub const SCOREBOARD_BARRIERS: usize = 6;

pub const STACK_POINTER: u32 = 1;
/// Only in a function whose stack pointer moves by an amount that is not constant.
pub const FRAME_POINTER: u32 = 0;
/// With the next one, it holds the target of an indirect call.
pub const CALL_TARGET: u32 = 2;
/// Arguments and results start here.
pub const FIRST_ARGUMENT: u32 = 4;
/// How many registers Heddle's own functions take their arguments in, and give their result in.
pub const ARGUMENT_WORDS: usize = 8;
/// With the next one, it holds the offset that a function returns to.
pub const RETURN_ADDRESS: u32 = 20;

/// The uniform pair that holds the descriptor of global memory, throughout a kernel and its callees.
pub const DESCRIPTOR_REGISTER: u32 = 60;
/// Written and read within one short sequence.
pub const UNIFORM_SCRATCH: u32 = 62;
/// The lowest uniform register that is handed out.
pub const FIRST_UNIFORM: u32 = 4;
/// The lowest that a function of the driver keeps.
pub const FIRST_KEPT_UNIFORM: u32 = 36;

/// The convergence barrier around one call or one collective. Regions of the flow graph get those below it.
pub const INNERMOST_BARRIER: u16 = 15;
/// Routines have the barriers from this one up to that. Lanes that wait at a barrier count as arrived wherever they
/// wait, so a routine that used its caller's would let the caller's other lanes go on too soon.
pub const FIRST_ROUTINE_BARRIER: u16 = 11;

/// Offsets in constant bank 0.
pub mod driver {
    pub const BLOCK_SIZE: u32 = 0;
    pub const GRID_SIZE: u32 = 0xc;
    pub const LOCAL_WINDOW: u32 = 0x20;
    pub const STACK_TOP: u32 = 0x28;
    pub const DYNAMIC_SHARED_BYTES: u32 = 0x2c;
    pub const GRID_ID: u32 = 0x30;
    /// The first of 32 words, for `%envreg0` and the rest.
    pub const ENVIRONMENT: u32 = 0x40;
    /// Where cooperative groups have their part of the shared memory that the system reserves.
    pub const GROUPS_SCRATCH: u32 = 0x6c;
    pub const CONSTANT_WINDOW: u32 = 0xd0;
    pub const MULTIPROCESSORS: u32 = 0x10c;
    pub const PARAMETER_WINDOW: u32 = 0x198;
    pub const DESCRIPTOR: u32 = 0x208;
    pub const PARAMETERS: u32 = 0x210;
}

/// Constant banks.
pub mod bank {
    /// The driver's values, and the kernel's parameters.
    pub const LAUNCH: u16 = 0;
    /// Where each function starts in the kernel's code, by the function's address.
    pub const FUNCTIONS: u16 = 2;
    pub const VARIABLES: u16 = 3;
    /// The addresses of global variables and of the driver's functions.
    pub const ADDRESSES: u16 = 4;
    pub const BYTES: u64 = 1 << 16;
}

/// Numbers of special registers.
pub mod special {
    pub const LANE: u32 = 0;
    pub const WARP_CONFIGURATION: u32 = 2;
    pub const WARP_AND_LANE: u32 = 3;
    pub const THREAD: u32 = 0x21;
    pub const BLOCK: u32 = 0x25;
    pub const SHARED_WINDOW: u32 = 0x2f;
    /// Of the lanes that are equal; then less, less or equal, greater, and greater or equal.
    pub const LANE_MASKS: u32 = 0x38;
    pub const MULTIPROCESSOR: u32 = 0x43;
    pub const CLOCK: u32 = 0x50;
    pub const GLOBAL_TIMER: u32 = 0x52;
}

/// Shared variables start here. What lies below is the system's.
pub const SHARED_START: u64 = 0x400;
/// The most static shared memory that a kernel can have.
pub const STATIC_SHARED_BYTES: u64 = 48 << 10;
pub const PARAMETER_BYTES: u64 = 32_764;
/// The most local memory that a thread can have.
pub const STACK_BYTES: u32 = 512 << 10;
pub const STACK_ALIGNMENT: u32 = 16;

/// The functions that the driver supplies.
pub const DRIVER_FUNCTIONS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];
