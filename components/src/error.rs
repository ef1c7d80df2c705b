//! Why an input was refused, and where.

use std::fmt;

use crate::demangle::demangle;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an input was refused, and where. Its fields are those of [`Diagnostic`].
///
/// Boxed, so that a `Result` on a hot path stays small.
#[derive(Clone, Debug)]
pub struct Error(pub Box<Diagnostic>);

/// What an [`Error`] holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnostic {
    /// What sort of failure it is.
    pub kind: ErrorKind,
    /// The cause, without the place.
    pub message: String,
    /// The name of the input.
    pub file: Option<String>,
    /// Known for text input.
    pub position: Option<Position>,
    /// The function that was being read or compiled.
    pub function: Option<String>,
}

/// The kinds of failure that a caller may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is not well-formed LLVM IR.
    Invalid,
    /// The input is well formed, but Heddle or the target cannot compile it.
    Unsupported,
    /// The input is past one of Heddle's limits.
    Limit,
    /// The inputs do not fit together, or need libdevice and it is absent.
    Link,
    /// An option is wrong.
    Options,
    /// A file cannot be read or written.
    Io,
    /// Another program, such as ptxas, is missing or has failed.
    Tool,
    /// The host cancelled the compilation.
    Cancelled,
    /// A fault in Heddle itself.
    Internal,
}

/// A place in a text input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// Counted from 1.
    pub line: u32,
    /// In characters, counted from 1.
    pub column: u32,
    /// The whole line, without its ending.
    pub text: String,
}

impl Position {
    /// The place of the byte at `offset` in `source`.
    pub fn in_text(source: &[u8], offset: usize) -> Self {
        let (before, after) = source.split_at(offset.min(source.len()));
        let start = before.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let end = before.len() + after.iter().position(|&byte| byte == b'\n').unwrap_or(after.len());
        Self {
            line: before.iter().filter(|&&byte| byte == b'\n').count() as u32 + 1,
            column: String::from_utf8_lossy(&before[start..]).chars().count() as u32 + 1,
            text: String::from_utf8_lossy(&source[start..end]).trim_end_matches(['\r', '\0']).to_owned(),
        }
    }
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Diagnostic { kind, message: message.into(), file: None, position: None, function: None }))
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    /// Names the input, unless one is named already.
    pub fn in_file(mut self, file: &str) -> Self {
        self.0.file.get_or_insert_with(|| file.to_owned());
        self
    }

    /// Names the function, unless one is named already.
    pub fn in_function(mut self, function: &str) -> Self {
        self.0.function.get_or_insert_with(|| function.to_owned());
        self
    }

    /// Gives the place, unless one is given already.
    pub fn at(mut self, position: Position) -> Self {
        self.0.position.get_or_insert(position);
        self
    }
}

impl std::ops::Deref for Error {
    type Target = Diagnostic;

    fn deref(&self) -> &Diagnostic {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Diagnostic { message, file, position, function, .. } = &*self.0;
        match (file, position) {
            (Some(file), Some(at)) => write!(out, "{file}:{}:{}: ", at.line, at.column)?,
            (Some(file), None) => write!(out, "{file}: ")?,
            (None, _) => {}
        }
        if let Some(function) = function {
            out.write_str(&demangle(&format!("in @{function}: ")))?;
        }
        out.write_str(&demangle(message))
    }
}

impl std::error::Error for Error {}
