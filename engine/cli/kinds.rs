//! What the ending of a file's name implies about its contents.

use std::path::Path;

use heddle::Result;

use crate::usage;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Ptx,
    Cubin,
    Sass,
    Llvm,
    Manifest,
    Depfile,
    Page,
    Array,
    /// Something that Heddle never writes.
    Other(&'static str),
}

impl FileKind {
    /// `None` for an ending that implies nothing.
    pub fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "ptx" | "s" => Self::Ptx,
            "cubin" => Self::Cubin,
            "sass" => Self::Sass,
            "ll" => Self::Llvm,
            "json" => Self::Manifest,
            "d" => Self::Depfile,
            "html" | "htm" => Self::Page,
            "npy" => Self::Array,
            "o" | "obj" => Self::Other("an object file for the host"),
            "a" | "lib" | "so" | "dll" | "dylib" | "exe" => Self::Other("a library or a program for the host"),
            "bc" => Self::Other("LLVM bitcode"),
            "fatbin" => Self::Other("a fat binary"),
            "ltoir" | "optixir" => Self::Other("NVIDIA's own IR"),
            "c" | "cc" | "cpp" | "cu" | "cuh" | "h" | "hpp" => Self::Other("source code"),
            "gz" | "npz" | "xz" | "zip" | "zst" => Self::Other("an archive"),
            _ => return None,
        })
    }

    fn description(self) -> &'static str {
        match self {
            Self::Ptx => "PTX",
            Self::Cubin => "a cubin",
            Self::Sass => "a listing of machine code",
            Self::Llvm => "LLVM IR text",
            Self::Manifest => "a JSON manifest",
            Self::Depfile => "a depfile",
            Self::Page => "an HTML page",
            Self::Array => "a NumPy array",
            Self::Other(description) => description,
        }
    }

    /// Refuses to write this kind under a name that implies another.
    pub fn check_name(self, path: &Path) -> Result<()> {
        let Some(implied) = Self::of(path).filter(|&implied| implied != self) else { return Ok(()) };
        let name = path.display();
        let implied = implied.description();
        let actual = self.description();
        Err(usage(format!("{name} is a name for {implied}, but {actual} would be written to it")))
    }
}
