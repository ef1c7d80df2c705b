//! The ways to make a module smaller. An edit need not leave it valid, since each result is checked.

use std::collections::HashMap;

use super::module::{Entity, Module, NOTHING, split_result, targets};
use crate::ir_text::{names, without_metadata};

#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    /// Drops all that nothing uses.
    Sweep,
    /// Drops a line of the top level, or a whole function.
    DropEntity,
    /// Makes a definition a declaration.
    DropBody,
    /// Drops a function's attached metadata and its records of variables.
    DropMetadata,
    /// Makes a branch always go to its first or its second target.
    Decide(usize),
    /// Ends a block with `unreachable`.
    Stop,
    /// Drops an instruction, and puts zero in place of its result.
    DropInstruction,
    /// Drops an instruction, and puts one of the values that it uses in place of its result.
    Bypass(usize),
    /// Appends a block to the only one that leads to it.
    Join,
}

use Edit::*;

/// Those that can gain most come first.
pub const EDITS: &[Edit] = &[
    DropBody,
    DropMetadata,
    Sweep,
    DropEntity,
    Decide(0),
    Decide(1),
    DropInstruction,
    Stop,
    Bypass(0),
    Bypass(1),
    Bypass(2),
    Join,
];

/// An entity, a block of it and a line of that, as far as the edit needs them.
type Place = [usize; 3];

impl Edit {
    pub fn places(self, module: &Module) -> Vec<Place> {
        let entities = module.0.iter().enumerate();
        match self {
            Sweep => return vec![[0; 3]],
            DropEntity | DropBody | DropMetadata => {
                let fitting = entities.filter(|(_, it)| self == DropEntity || !it.blocks.is_empty());
                // Numbered metadata goes with what uses it.
                let is_node =
                    |it: &Entity| it.head.strip_prefix('!').is_some_and(|it| it.starts_with(char::is_numeric));
                return fitting.filter(|(_, it)| !is_node(it)).map(|(index, _)| [index, 0, 0]).collect();
            }
            _ => {}
        }
        let mut places = Vec::new();
        for (entity, function) in entities {
            for (block, lines) in function.blocks.iter().map(|block| &block.lines).enumerate() {
                let fits = |&index: &usize| match (self, index + 1 == lines.len()) {
                    (Decide(_), true) => targets(&lines[index]).count() > 1,
                    (Stop, true) => targets(&lines[index]).count() > 0,
                    (Join, true) => block > 0,
                    (Bypass(nth), false) => bypass(&lines[index], nth).is_some(),
                    (edit, is_last) => edit == DropInstruction && !is_last,
                };
                places.extend((0..lines.len()).filter(fits).map(|index| [entity, block, index]));
            }
        }
        places
    }

    /// `places` are in order.
    pub fn apply(self, module: &Module, places: &[Place]) -> Module {
        let mut module = module.clone();
        for places in places.chunk_by(|one, other| one[0] == other[0]).rev() {
            match self {
                Sweep => module.sweep(),
                DropEntity => _ = module.0.remove(places[0][0]),
                _ => self.change(&mut module.0[places[0][0]], places),
            }
        }
        module
    }

    fn change(self, function: &mut Entity, places: &[Place]) {
        let mut replacements = HashMap::new();
        for &[_, block, index] in places.iter().rev() {
            let lines = &mut function.blocks[block].lines;
            match self {
                DropBody => return *function = Entity { head: declaration(&function.head), blocks: Vec::new() },
                DropMetadata => {
                    function.head = without_metadata(&function.head);
                    for block in &mut function.blocks {
                        block.lines.retain(|line| !line.starts_with("#dbg_") && !line.contains("@llvm.dbg."));
                        block.lines.iter_mut().for_each(|line| *line = without_metadata(line));
                    }
                }
                Decide(nth) => {
                    lines[index] = format!("br label {}", targets(&lines[index]).nth(nth).unwrap_or_default())
                }
                Stop => lines[index] = "unreachable".to_owned(),
                Join => {
                    let label = function.blocks[block].label.clone();
                    function.join(&label);
                }
                _ => {
                    let line = lines.remove(index);
                    let new = if let Bypass(nth) = self { bypass(&line, nth) } else { None };
                    replacements
                        .extend(split_result(&line).0.map(|old| (old.to_owned(), new.unwrap_or(NOTHING).to_owned())));
                }
            }
        }
        function.substitute(&replacements);
        if matches!(self, Decide(_) | Stop) {
            function.mend();
        }
    }
}

/// The `nth` local name that an instruction with a result uses.
fn bypass(line: &str, nth: usize) -> Option<&str> {
    let (result, rest) = split_result(line);
    result.and(names(rest, "%").nth(nth)).map(|(_, name)| name)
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
