//! What a launch gives back: its counts, or why it stopped.

use std::fmt;

/// What the simulator executed. Each figure is summed over all threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Instructions of the PTX or of the cubin, including those that a predicate turned off.
    pub instructions: u64,
    /// Accesses to buffers, `.global` variables and the heap.
    pub global: Accesses,
    /// Accesses to shared memory.
    pub shared: Accesses,
    /// Accesses to a thread's stack.
    pub local: Accesses,
    /// Accesses to `.const` variables.
    pub constant: Accesses,
}

/// The accesses to one address space. A vector access counts once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Accesses {
    /// How many loads.
    pub loads: u64,
    /// How many stores.
    pub stores: u64,
    /// How many atomic operations.
    pub atomics: u64,
    /// The bytes that all of these touched.
    pub bytes: u64,
}

/// Why PTX could not be read, or a launch did not finish.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// Its kind.
    pub kind: FailureKind,
    /// What happened, with the thread and the line where there is one.
    pub message: String,
    /// What the kernel had printed by then.
    pub printed: String,
}

/// The kinds of [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// The PTX or the cubin is not well formed.
    Invalid,
    /// A thread reached an instruction that the simulator does not cover.
    Unsupported,
    /// The launch or its arguments do not fit the kernel.
    Launch,
    /// An access was out of bounds or misaligned, or the kernel did something else that PTX forbids.
    Fault,
    /// The kernel executed `trap`, or an assertion failed.
    Trap,
    /// Every thread that is left waits for one that will never come.
    Deadlock,
    /// The kernel reached the limit on steps, on its stack or on memory.
    Limit,
    /// There is no GPU, or its driver reported an error.
    Driver,
}

impl Failure {
    /// A failure before which nothing was printed.
    #[cold]
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), printed: String::new() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
