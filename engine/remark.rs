//! What a pass has to say of a function.

/// Why a pass left something as it was.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Remark {
    /// The function that was being compiled.
    pub function: String,
    /// The pass that speaks.
    pub pass: &'static str,
    /// What it says.
    pub message: String,
    /// File, line and column in the kernel's source, where the input has line information.
    pub source: Option<(String, u32, u32)>,
}
