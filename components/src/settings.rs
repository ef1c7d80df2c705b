//! What a compilation is asked to do, as the passes see it.

use crate::launch::Launch;
use crate::pass_option::PassOption;
use crate::target::Target;

/// How hard to optimise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Level {
    /// Only what PTX requires.
    O0,
    /// Inlining and scalar clean-up, without the loop passes.
    O1,
    /// All but loop versioning and run-time unrolling.
    O2,
    /// Everything.
    #[default]
    O3,
    /// As `O2`, but without growing the code.
    Os,
}

/// Which multiplications may fuse with an addition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Contraction {
    /// None. Explicit `fma` calls stay.
    Off,
    /// Those that carry the `contract` flag.
    On,
    /// All of them.
    #[default]
    Fast,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub target: Target,
    pub level: Level,
    pub contraction: Contraction,
    /// Flush `f32` subnormals to zero. A function can also ask for this: see `FunctionInfo::ftz`.
    pub ftz: bool,
    pub precise_division: bool,
    pub precise_sqrt: bool,
    /// The version to write (78 is 7.8), in place of the lowest that fits.
    pub ptx_version: Option<u16>,
    /// Allocate registers so that at most this many 32-bit units are live.
    pub max_regs: Option<u32>,
    /// Keep the input's source locations.
    pub line_info: bool,
    pub launches: Vec<Launch>,
    pub verify_each: bool,
    pub stats: bool,
    pub remarks: bool,
    /// The options that differ from their defaults, by name.
    pub options: Vec<(&'static str, i64)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            target: Target::default(),
            level: Level::default(),
            contraction: Contraction::default(),
            ftz: false,
            precise_division: true,
            precise_sqrt: true,
            ptx_version: None,
            max_regs: None,
            line_info: true,
            launches: Vec::new(),
            verify_each: false,
            stats: false,
            remarks: false,
            options: Vec::new(),
        }
    }
}

impl Settings {
    /// The launch that is stated for a kernel: the last that names it, or else the last that names none.
    pub fn launch_of(&self, kernel: &str) -> Option<&Launch> {
        let find = |kernel: Option<&str>| self.launches.iter().rfind(|launch| launch.kernel.as_deref() == kernel);
        find(Some(kernel)).or_else(|| find(None))
    }

    /// The value of a number option, or the index of a choice.
    #[inline]
    pub fn number(&self, option: &PassOption) -> usize {
        self.options.iter().rev().find(|(name, _)| *name == option.name).map_or(option.default, |&(_, value)| value)
            as usize
    }

    /// The value of a switch.
    #[inline]
    pub fn is_on(&self, option: &PassOption) -> bool {
        self.number(option) != 0
    }
}
