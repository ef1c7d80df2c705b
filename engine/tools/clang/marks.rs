//! Turns the marks that the prelude leaves in device code, for qualifiers that clang lacks, into `!nvvm.annotations`.
//!
//! A `__managed__` variable is in a section of its own. A kernel with `__maxnreg__` or `__cluster_dims__` is in
//! `llvm.global.annotations`, with the numbers in a constant beside it.

use std::collections::HashMap;

use super::ir_names;
use super::managed::SECTION;

const ANNOTATIONS: &str = "@llvm.global.annotations";

/// Each mark, with the annotation for each of its numbers.
const KERNEL_MARKS: [(&str, &[&str]); 2] =
    [("heddle.maxnreg", &["maxnreg"]), ("heddle.cluster", &["cluster_dim_x", "cluster_dim_y", "cluster_dim_z"])];

/// Bitcode has the names of its symbols and sections as plain bytes.
pub fn may_be_in(bitcode: &[u8]) -> bool {
    [SECTION, &ANNOTATIONS[1..]].iter().any(|name| memchr::memmem::find(bitcode, name.as_bytes()).is_some())
}

pub fn to_annotations(module: &str) -> String {
    let variables: Vec<_> = module.lines().filter_map(ir_names::variable).collect();
    let mut nodes = Vec::new();
    for (name, definition) in &variables {
        if definition.contains(&format!("section \"{SECTION}\"")) {
            nodes.push(format!("ptr addrspace(1) {name}, !\"managed\", i32 1"));
        }
    }
    let variables = HashMap::<_, _>::from_iter(variables);
    for entry in variables.get(ANNOTATIONS).unwrap_or(&"").split('}') {
        let [kernel, mark, _file, numbers] = ir_names::names(entry)[..] else { continue };
        let (Some(mark), Some(numbers)) = (variables.get(mark), variables.get(numbers)) else { continue };
        let Some((_, keys)) = KERNEL_MARKS.iter().find(|(name, _)| mark.contains(name)) else { continue };
        let numbers = numbers.split([' ', ',']).take_while(|word| *word != "section");
        for (key, number) in keys.iter().zip(numbers.filter_map(|word| word.parse::<u32>().ok())) {
            nodes.push(format!("ptr {kernel}, !\"{key}\", i32 {number}"));
        }
    }
    with_annotations(module, &nodes)
}

fn with_annotations(module: &str, nodes: &[String]) -> String {
    const LIST: &str = "!nvvm.annotations = !{";
    let number_of = |line: &str| line.strip_prefix('!')?.split_once(' ')?.0.parse::<usize>().ok();
    let first_free = module.lines().filter_map(number_of).max().map_or(0, |last| last + 1);
    let mut text = String::new();
    let mut members = Vec::new();
    for line in module.lines() {
        match line.strip_prefix(LIST) {
            Some(old) => members.extend(old.trim_end_matches('}').split_terminator(", ").map(String::from)),
            None => text.extend([line, "\n"]),
        }
    }
    for (number, node) in (first_free..).zip(nodes) {
        members.push(format!("!{number}"));
        text += &format!("!{number} = !{{{node}}}\n");
    }
    format!("{text}{LIST}{}}}\n", members.join(", "))
}
