//! Finds the headers in which host code uses a static or inline device variable, since they cannot be precompiled.
//!
//! Clang does not record such a use in a precompiled header. It would then take the variable for one that only the
//! device sees, and a kernel would read its initial value in place of what the host wrote.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::marks::CONSTANT_MARK;
use super::session::{Preamble, Session, Source};
use super::{Side, ir_names};

/// The mangled namespaces of the C++ library and the toolkit, whose device variables are constants.
const LIBRARY_NAMESPACES: [&str; 6] = ["@_ZSt", "@_ZNSt", "@_ZN9__gnu_cxx", "@_ZN4cuda", "@_ZN3cub", "@_ZN6thrust"];

/// Whether `header`, which was made of `source` and read `files`, has such a use.
pub fn are_lost(session: &Session, source: Source, header: &Path, files: &[PathBuf]) -> bool {
    if session.side == Side::Host {
        return false;
    }
    let module_of = |source, flag: &str, preamble| {
        let words = ["-S", "-emit-llvm", "-fuse-cuid=none", "-w", flag].map(OsString::from);
        let compiled = session.run(source, &words, preamble).ok()?;
        Some(String::from_utf8_lossy(&compiled.bytes).into_owned())
    };
    let is_of_user = |name: &str| !LIBRARY_NAMESPACES.iter().any(|namespace| name.starts_with(namespace));

    // The quick test: such a static variable is among those that clang loads from the header unasked.
    let preamble = Some(Preamble { path: header, covered: 0 });
    let Some(loaded) = module_of(Source::EMPTY, "-fkeep-persistent-storage-variables", preamble) else { return true };
    // Most of those are numbers and empty objects that are only `constexpr`.
    let has_constant = loaded.contains(CONSTANT_MARK);
    let is_static = |(name, rest): (&str, &str)| {
        let is_table = rest.starts_with("internal addrspace(4) constant [");
        is_of_user(name)
            && rest.starts_with("internal addrspace(")
            && (has_constant || is_table || rest.contains(" global "))
    };
    let mut own_files = files.iter().filter(|path| !session.is_of_toolkit(path));
    let is_suspect = loaded.lines().filter_map(ir_names::variable).any(is_static)
        || own_files.any(|path| fs::read(path).is_ok_and(|text| declares_inline_variable(&text)));
    if !is_suspect {
        return false;
    }

    // The exact one: without a precompiled header, clang lists each as used.
    let Some(module) = module_of(source, "-w", None) else { return true };
    let used = module.lines().filter_map(ir_names::variable).find(|(name, _)| *name == "@llvm.compiler.used");
    let members = used.into_iter().flat_map(|(_, list)| list.split(',')).filter(|member| member.contains("addrspace("));
    members.flat_map(ir_names::names).any(is_of_user)
}

fn declares_inline_variable(text: &[u8]) -> bool {
    String::from_utf8_lossy(text).lines().filter(|line| line.contains("inline ")).any(|line| {
        let Some((declaration, _)) = line.split_once([';', '=', '[', '{']) else { return false };
        let is_of_device = ["__device__", "__constant__", "__managed__"].iter().any(|word| declaration.contains(word));
        let is_function = declaration.contains("operator") || declaration.replace("__align__(", "").contains('(');
        is_of_device && !is_function
    })
}
