//! Mends clang's device code where it differs from nvcc's, by the marks that the prelude leaves in it.
//!
//! A `__managed__` variable is in a section of its own. A kernel with `__maxnreg__` or `__cluster_dims__` is in
//! `llvm.global.annotations`, with the numbers in a constant beside it.
//!
//! So is a variable that the source calls `__constant__`. Clang puts every `const` variable in that memory too, which
//! holds 64 KB and serves one address at a time. Those go back to global memory, where nvcc has them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::ir_names;
use super::managed::SECTION;
use crate::Input;

const ANNOTATIONS: &str = "@llvm.global.annotations";

/// With an id, it follows the name of a static variable that the host uses, in relocatable code.
const STATIC_SUFFIX: &str = "__static__";
pub const CONSTANT_MARK: &str = "heddle.constant";
const CONSTANT_SPACE: &str = "addrspace(4) ";

/// Each mark, with the annotation for each of its numbers.
const KERNEL_MARKS: [(&str, &[&str]); 2] =
    [("heddle.maxnreg", &["maxnreg"]), ("heddle.cluster", &["cluster_dim_x", "cluster_dim_y", "cluster_dim_z"])];

/// Whether [`resolve`] may have work to do.
pub fn may_be_in(bitcode: &[u8]) -> bool {
    // Bitcode has the names of its symbols and sections as plain bytes.
    [SECTION, &ANNOTATIONS[1..], STATIC_SUFFIX]
        .iter()
        .any(|name| memchr::memmem::find(bitcode, name.as_bytes()).is_some())
        || (bitcode.starts_with(b"BC") && Input::new("", bitcode.to_vec()).has_constant_table())
}

pub fn resolve(module: &str) -> String {
    let module = &*join_static_names(module);
    let variables: Vec<_> = module.lines().filter_map(ir_names::variable).collect();
    let mut nodes = Vec::new();
    for (name, definition) in &variables {
        if definition.contains(&format!("section \"{SECTION}\"")) {
            nodes.push(format!("ptr addrspace(1) {name}, !\"managed\", i32 1"));
        }
    }
    let variables = HashMap::<_, _>::from_iter(variables);
    let mut constants = HashSet::new();
    for entry in variables.get(ANNOTATIONS).unwrap_or(&"").split('}') {
        let names = ir_names::names(entry);
        if let [variable, mark, _file] = names[..]
            && variables.get(mark).is_some_and(|mark| mark.contains(CONSTANT_MARK))
        {
            constants.insert(variable);
        }
        let [kernel, mark, _file, numbers] = names[..] else { continue };
        let (Some(mark), Some(numbers)) = (variables.get(mark), variables.get(numbers)) else { continue };
        let Some((_, keys)) = KERNEL_MARKS.iter().find(|(name, _)| mark.contains(name)) else { continue };
        let numbers = numbers.split([' ', ',']).take_while(|word| *word != "section");
        for (key, number) in keys.iter().zip(numbers.filter_map(|word| word.parse::<u32>().ok())) {
            nodes.push(format!("ptr {kernel}, !\"{key}\", i32 {number}"));
        }
    }
    // A declaration has no mark, and no initialiser for clang to go by.
    let is_defined = |name: &str| variables.get(name).is_some_and(|definition| !definition.starts_with("external "));
    with_annotations(module, &nodes, |line| {
        if !line.contains(CONSTANT_SPACE) {
            return line.into();
        }
        let line = in_global_memory(line, |name| is_defined(name) && !constants.contains(name));
        let is_constant = ir_names::variable(&line).is_some_and(|(name, _)| constants.contains(name));
        if is_constant { as_writable(&line).into() } else { line.into() }
    })
}

/// Clang adds the suffix when it meets the host's use, and a kernel above that is left with a declaration without it.
fn join_static_names(module: &str) -> Cow<'_, str> {
    let variables = module.lines().filter_map(ir_names::variable);
    let full_names: HashMap<_, _> =
        variables.filter_map(|(name, _)| Some((name.split_once(STATIC_SUFFIX)?.0, name))).collect();
    if full_names.is_empty() {
        return module.into();
    }
    let mut text = String::new();
    for line in
        module.lines().filter(|line| !ir_names::variable(line).is_some_and(|(name, _)| full_names.contains_key(name)))
    {
        let mut copied = 0;
        for place in ir_names::places(line) {
            let name = &line[place.clone()];
            text.extend([&line[copied..place.start], full_names.get(name).unwrap_or(&name)]);
            copied = place.end;
        }
        text.extend([&line[copied..], "\n"]);
    }
    text.into()
}

/// A static variable without contents is there for the host to write, even if clang sees no host code that does.
fn as_writable(definition: &str) -> String {
    let contents = definition.rsplit_once(", align").map_or(definition, |(contents, _)| contents);
    if ![" zeroinitializer", " 0", " 0.000000e+00", " null"].iter().any(|zero| contents.ends_with(zero)) {
        return definition.to_owned();
    }
    definition.replacen("addrspace(4) constant ", "addrspace(4) externally_initialized constant ", 1)
}

/// Moves each definition and use in the line of a variable that `is_moved` picks.
fn in_global_memory(line: &str, is_moved: impl Fn(&str) -> bool) -> String {
    let mut line = line.to_owned();
    for place in ir_names::places(&line) {
        let space = match place.start {
            0 => line.find(" constant ").and_then(|end| line[..=end].find(CONSTANT_SPACE)),
            start => line[..start].strip_suffix(CONSTANT_SPACE).map(str::len),
        };
        if let Some(space) = space.filter(|_| is_moved(&line[place])) {
            line.replace_range(space..space + CONSTANT_SPACE.len(), "addrspace(1) ");
        }
    }
    line
}

/// The module with each line as `rewrite` gives it, and with these nodes among its annotations.
fn with_annotations<'m>(module: &'m str, nodes: &[String], rewrite: impl Fn(&'m str) -> Cow<'m, str>) -> String {
    const LIST: &str = "!nvvm.annotations = !{";
    let number_of = |line: &str| line.strip_prefix('!')?.split_once(' ')?.0.parse::<usize>().ok();
    let first_free = module.lines().filter_map(number_of).max().map_or(0, |last| last + 1);
    let mut text = String::new();
    let mut members = Vec::new();
    for line in module.lines() {
        match line.strip_prefix(LIST) {
            Some(old) => members.extend(old.trim_end_matches('}').split_terminator(", ").map(String::from)),
            None => text.extend([&*rewrite(line), "\n"]),
        }
    }
    for (number, node) in (first_free..).zip(nodes) {
        members.push(format!("!{number}"));
        text += &format!("!{number} = !{{{node}}}\n");
    }
    format!("{text}{LIST}{}}}\n", members.join(", "))
}
