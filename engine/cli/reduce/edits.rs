//! The ways to make a module smaller. An edit need not leave it valid, since each result is checked.

use std::collections::HashMap;

use super::lines::{split_result, targets};
use super::module::{Entity, Module, PLACEHOLDER};
use crate::ir_text::{names, without_metadata};

#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    /// Drops all that nothing uses.
    DropUnused,
    /// Drops a line of the top level, or a whole function.
    DropEntity,
    /// Makes a definition a declaration.
    DropBody,
    /// Drops a function's attached metadata and its records of variables.
    DropMetadata,
    /// Makes a branch always go to its first or its second target.
    FoldBranch(usize),
    /// Ends a block with `unreachable`.
    MakeUnreachable,
    /// Drops an instruction, and puts zero in place of its result.
    DropInstruction,
    /// Drops an instruction, and puts one of the values that it uses in place of its result.
    Bypass(usize),
    /// Appends a block to the only one that leads to it.
    MergeBlock,
}

use Edit::*;

/// Those that can gain most come first.
pub const EDITS: &[Edit] = &[
    DropBody,
    DropMetadata,
    DropUnused,
    DropEntity,
    FoldBranch(0),
    FoldBranch(1),
    DropInstruction,
    MakeUnreachable,
    Bypass(0),
    Bypass(1),
    Bypass(2),
    MergeBlock,
];

/// Where an edit applies. One that works on a whole entity or module leaves the other indices at 0.
#[derive(Clone, Copy, Default)]
pub struct Site {
    entity: usize,
    block: usize,
    line: usize,
}

impl Edit {
    /// In the order of the text.
    pub fn sites(self, module: &Module) -> Vec<Site> {
        if self == DropUnused {
            return vec![Site::default()];
        }
        let mut sites = Vec::new();
        for (index, entity) in module.entities.iter().enumerate() {
            if self.applies_to_entity(entity) {
                sites.push(Site { entity: index, ..Site::default() });
            }
            for (block, lines) in entity.blocks.iter().map(|block| &block.lines).enumerate() {
                for (line, text) in lines.iter().enumerate() {
                    let is_terminator = line + 1 == lines.len();
                    let applies = if is_terminator {
                        self.applies_to_terminator(text, block)
                    } else {
                        self.applies_to_instruction(text)
                    };
                    if applies {
                        sites.push(Site { entity: index, block, line });
                    }
                }
            }
        }
        sites
    }

    fn applies_to_entity(self, entity: &Entity) -> bool {
        match self {
            // Numbered metadata goes with what uses it.
            DropEntity => !entity.head.strip_prefix('!').is_some_and(|name| name.starts_with(char::is_numeric)),
            DropBody | DropMetadata => !entity.blocks.is_empty(),
            _ => false,
        }
    }

    fn applies_to_terminator(self, line: &str, block: usize) -> bool {
        match self {
            FoldBranch(_) => targets(line).count() > 1,
            MakeUnreachable => targets(line).count() > 0,
            MergeBlock => block > 0,
            _ => false,
        }
    }

    fn applies_to_instruction(self, line: &str) -> bool {
        match self {
            DropInstruction => true,
            Bypass(nth) => bypass(line, nth).is_some(),
            _ => false,
        }
    }

    /// `sites` are in order. They are edited last to first, so that the indices of the others stay right.
    pub fn apply(self, module: &Module, sites: &[Site]) -> Module {
        let mut module = module.clone();
        for sites in sites.chunk_by(|one, other| one.entity == other.entity).rev() {
            let index = sites[0].entity;
            match self {
                DropUnused => module.drop_unused(),
                DropEntity => drop(module.entities.remove(index)),
                DropBody => drop_body(&mut module.entities[index]),
                DropMetadata => drop_metadata(&mut module.entities[index]),
                _ => self.edit_body(&mut module.entities[index], sites),
            }
        }
        module
    }

    fn edit_body(self, function: &mut Entity, sites: &[Site]) {
        let mut replacements = HashMap::new();
        for site in sites.iter().rev() {
            let lines = &mut function.blocks[site.block].lines;
            match self {
                FoldBranch(nth) => {
                    let target = targets(&lines[site.line]).nth(nth).unwrap_or_default();
                    lines[site.line] = format!("br label {target}");
                }
                MakeUnreachable => lines[site.line] = "unreachable".to_owned(),
                MergeBlock => function.merge_into_predecessor(site.block),
                _ => {
                    let line = lines.remove(site.line);
                    let operand = if let Bypass(nth) = self { bypass(&line, nth) } else { None };
                    if let (Some(result), _) = split_result(&line) {
                        replacements.insert(result.to_owned(), operand.unwrap_or(PLACEHOLDER).to_owned());
                    }
                }
            }
        }
        function.substitute(&replacements);
        if matches!(self, FoldBranch(_) | MakeUnreachable) {
            function.repair_cfg();
        }
    }
}

fn drop_body(function: &mut Entity) {
    function.head = declaration(&function.head);
    function.blocks.clear();
}

fn drop_metadata(function: &mut Entity) {
    function.head = without_metadata(&function.head);
    for block in &mut function.blocks {
        block.lines.retain(|line| !line.starts_with("#dbg_") && !line.contains("@llvm.dbg."));
        for line in &mut block.lines {
            *line = without_metadata(line);
        }
    }
}

/// The `nth` local name that an instruction with a result uses.
fn bypass(line: &str, nth: usize) -> Option<&str> {
    let (Some(_), operation) = split_result(line) else { return None };
    names(operation, "%").nth(nth).map(|(_, name)| name)
}

/// Of a function's header. A declaration has no linkage, comdat or attachments.
fn declaration(header: &str) -> String {
    const LINKAGES: [&str; 7] =
        ["internal", "private", "weak", "weak_odr", "linkonce", "linkonce_odr", "available_externally"];
    let header = without_metadata(header);
    let words = header.trim_end_matches([' ', '{']).split(' ').skip(1);
    let kept = words.filter(|word| !LINKAGES.contains(word) && !word.starts_with("comdat"));
    ["declare"].into_iter().chain(kept).collect::<Vec<_>>().join(" ")
}
