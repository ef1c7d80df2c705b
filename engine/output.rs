//! What a compilation gives back.

use std::collections::BTreeMap;
use std::time::Duration;

/// A compiled module. All but the timings is the same on any number of threads.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// The PTX, or the LLVM IR.
    pub text: String,
    /// Its machine code, where [`Options::assembler`](crate::Options::assembler) had Heddle write that.
    pub cubin: Option<Vec<u8>>,
    /// The kernels that it holds, in order.
    pub kernels: Vec<crate::Kernel>,
    /// The same kernels in modules of their own, under [`Options::split_kernels`](crate::Options::split_kernels).
    pub units: Vec<crate::Unit>,
    /// How many instructions were read for it.
    pub instructions: u64,
    /// What `print_after` and `bisect` have to say.
    pub log: String,
    /// For each step that ran, in the order of the pipeline.
    pub timings: Vec<Timing>,
    /// How much of that time could have run at once.
    pub parallelism: crate::Parallelism,
    /// What the passes did, named `pass.what`.
    pub counters: BTreeMap<&'static str, u64>,
    /// Why passes left code as it was, in the order of the functions. No two are the same.
    pub remarks: Vec<crate::Remark>,
}

/// The cost of a pass, or of a step such as reading.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Timing {
    /// The pass or the step.
    pub name: &'static str,
    /// Summed over all threads.
    pub time: Duration,
    /// How often it ran.
    pub runs: u64,
    /// The sizes of what it ran on, summed.
    pub instructions: u64,
}

impl Timing {
    /// Adds other runs of the same step.
    pub fn add(&mut self, other: &Self) {
        self.time += other.time;
        self.runs += other.runs;
        self.instructions += other.instructions;
    }
}
