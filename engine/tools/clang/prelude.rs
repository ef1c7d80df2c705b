//! Heddle's own headers, which clang reads ahead of each file.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::tools::cache::{Key, write_aside};

/// The first is the one that clang is given. Clang's wrapper includes the empty ones, and an install may lack them.
const WITH_TOOLKIT: &[(&str, &str)] = &[
    ("nvcc.cuh", include_str!("include/nvcc.cuh")),
    ("host_math.cuh", include_str!("include/host_math.cuh")),
    ("intrinsics.cuh", include_str!("include/intrinsics.cuh")),
    ("absent/curand_mtgp32_kernel.h", ""),
    ("absent/texture_fetch_functions.h", ""),
];
const WITHOUT_TOOLKIT: &[(&str, &str)] = &[("bare.cuh", include_str!("include/bare.cuh"))];

/// The guarded headers that `nvcc.cuh` includes, so that a file gains nothing by including them.
const INCLUDED_WITH_TOOLKIT: [&str; 12] = [
    "climits",
    "cmath",
    "cstdlib",
    "cuda_runtime.h",
    "cuda_runtime_api.h",
    "device_launch_parameters.h",
    "math.h",
    "new",
    "stdint.h",
    "stdio.h",
    "stdlib.h",
    "string.h",
];

/// With this flag, a use of a texture or a surface is an error.
pub const WITHOUT_TEXTURES: &str = "-D__HEDDLE_WITHOUT_TEXTURES";

/// The message of that error.
pub const NEEDS_TEXTURES: &str = "heddle.textures";

pub struct Prelude {
    folder: PathBuf,
    has_toolkit: bool,
}

impl Prelude {
    /// Writes the headers under `parent` unless they are there, in a folder that is named by their contents.
    pub fn install(parent: &Path, has_toolkit: bool) -> io::Result<Self> {
        let mut prelude = Self { folder: PathBuf::new(), has_toolkit };
        let key = prelude.texts().fold(Key::default(), Key::with).finish();
        prelude.folder = parent.join(format!("include-{}", &key.to_hex()[..16]));
        fs::create_dir_all(prelude.stand_ins())?;
        for (name, text) in prelude.files() {
            let path = prelude.folder.join(name);
            if !fs::read(&path).is_ok_and(|present| present == text.as_bytes()) {
                write_aside(&path, &[text.as_bytes()])?;
            }
        }
        Ok(prelude)
    }

    fn files(&self) -> &'static [(&'static str, &'static str)] {
        if self.has_toolkit { WITH_TOOLKIT } else { WITHOUT_TOOLKIT }
    }

    pub fn texts(&self) -> impl Iterator<Item = &'static str> {
        self.files().iter().map(|(_, text)| *text)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn header(&self) -> PathBuf {
        self.folder.join(self.files()[0].0)
    }

    /// The folder to search last.
    pub fn stand_ins(&self) -> PathBuf {
        self.folder.join("absent")
    }

    pub fn includes(&self, name: &str) -> bool {
        self.has_toolkit && INCLUDED_WITH_TOOLKIT.contains(&name)
    }

    /// Preprocessed text, with a name in angle brackets for each of these headers. Tools such as ccache would look
    /// for the files otherwise.
    pub fn anonymise(&self, preprocessed: &[u8]) -> Vec<u8> {
        let start = format!("\"{}", self.folder.display());
        let mut text = Vec::with_capacity(preprocessed.len());
        for line in preprocessed.split_inclusive(|&byte| byte == b'\n') {
            let name = line.starts_with(b"# ").then(|| memchr::memmem::find(line, start.as_bytes())).flatten();
            match name.zip(line.iter().rposition(|&byte| byte == b'"')) {
                Some((first, last)) => text.extend([&line[..first], b"\"<heddle>", &line[last..]].concat()),
                None => text.extend_from_slice(line),
            }
        }
        text
    }
}
