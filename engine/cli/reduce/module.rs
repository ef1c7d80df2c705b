//! A module as lines of text, with just enough structure to be repaired after an edit.
//!
//! It does not use Heddle's reader, since the fault may lie there.

use std::collections::{HashMap, HashSet};
use std::fmt;

use super::lines::{Phi, split_result, targets};
use crate::ir_text::{names, rename, without_comment};

/// What stands for a value that is gone. It fits every type.
pub const PLACEHOLDER: &str = "zeroinitializer";
const ALL_SIGILS: &str = "%@$#!";

#[derive(Clone)]
pub struct Module {
    pub entities: Vec<Entity>,
}

/// Sizes compare field by field. Every edit that is kept must lower the size, so the search ends.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    lines: usize,
    names: usize,
    bytes: usize,
}

/// A line at the top level. That of a function's definition has blocks.
#[derive(Clone)]
pub struct Entity {
    pub head: String,
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
pub struct Block {
    /// With its `%`.
    pub label: String,
    pub lines: Vec<String>,
}

impl Module {
    pub fn parse(text: &str) -> Self {
        let all_lines = text.split(['\n', '\r']).map(|line| without_comment(line).trim());
        let mut lines = all_lines.filter(|line| !line.is_empty());
        let mut entities = Vec::new();
        while let Some(head) = lines.next() {
            let mut entity = Entity { head: head.to_owned(), blocks: Vec::new() };
            if entity.opens_body() {
                entity.parse_body(&mut lines);
            }
            entities.push(entity);
        }
        Self { entities }
    }

    pub fn size(&self) -> Size {
        let mut size = Size::default();
        for line in self.entities.iter().flat_map(Entity::lines) {
            size.lines += 1;
            size.names += names(line, "%@").count();
            size.bytes += line.len();
        }
        size
    }

    /// Drops the declarations, types, attributes and metadata that no definition leads to.
    pub fn drop_unused(&mut self) {
        let mut unreached = HashMap::new();
        let mut worklist = Vec::new();
        for (index, entity) in self.entities.iter().enumerate() {
            if let Some(name) = entity.droppable_name() {
                unreached.insert(name, index);
            } else {
                worklist.push(index);
            }
        }
        while let Some(index) = worklist.pop() {
            let used = self.entities[index].lines().flat_map(|line| names(line, ALL_SIGILS));
            worklist.extend(used.filter_map(|(_, name)| unreached.remove(name)));
        }
        let unused: HashSet<_> = unreached.into_values().collect();
        let entities = std::mem::take(&mut self.entities).into_iter().enumerate();
        self.entities = entities.filter(|(index, _)| !unused.contains(index)).map(|(_, entity)| entity).collect();
    }
}

impl Block {
    fn successors(&self) -> impl Iterator<Item = &str> {
        self.lines.last().into_iter().flat_map(|terminator| targets(terminator))
    }
}

impl Entity {
    fn opens_body(&self) -> bool {
        self.head.starts_with("define ") && self.head.ends_with('{')
    }

    /// Takes lines up to the closing brace.
    fn parse_body<'t>(&mut self, lines: &mut impl Iterator<Item = &'t str>) {
        while let Some(line) = lines.next() {
            if line == "}" {
                return self.name_entry();
            }
            let mut line = line.to_owned();
            // The cases of a switch have lines of their own.
            while line.starts_with("switch ")
                && !line.contains(']')
                && let Some(more) = lines.next()
            {
                line.extend([" ", more]);
            }
            if let Some(label) = line.strip_suffix(':') {
                self.blocks.push(Block { label: format!("%{label}"), lines: Vec::new() });
            } else if let Some(block) = self.blocks.last_mut() {
                block.lines.push(line);
            } else {
                self.blocks.push(Block { label: String::new(), lines: vec![line] });
            }
        }
    }

    /// The name that it defines, if it matters only where that name is used.
    fn droppable_name(&self) -> Option<&str> {
        let head = &self.head;
        let is_function = head.starts_with("define ");
        let is_variable = head.starts_with('@') && !head.contains("= external ");
        let is_named_metadata = head.strip_prefix('!').is_some_and(|name| name.starts_with(char::is_alphabetic));
        if is_function || is_variable || is_named_metadata {
            return None;
        }
        let sigils = if head.starts_with("declare ") { "@" } else { ALL_SIGILS };
        names(head, sigils).next().map(|(_, name)| name)
    }

    fn lines(&self) -> impl Iterator<Item = &String> {
        [&self.head].into_iter().chain(self.blocks.iter().flat_map(|block| &block.lines))
    }

    /// An entry block without a label has the first number that no parameter has.
    fn name_entry(&mut self) {
        let numbered = names(&self.head, "%").filter(|(_, name)| name[1..].parse::<u32>().is_ok()).count();
        if let Some(entry) = self.blocks.first_mut().filter(|entry| entry.label.is_empty()) {
            entry.label = format!("%{numbered}");
        }
    }

    /// Puts other names or constants in place of some. A replacement may itself be replaced.
    pub fn substitute(&mut self, replacements: &HashMap<String, String>) {
        if replacements.is_empty() {
            return;
        }
        let resolve = |name: &str| {
            let chain = std::iter::successors(replacements.get(name), |name| replacements.get(*name));
            // Phis can make the chain a cycle.
            chain.take(replacements.len()).last().map(String::as_str)
        };
        for line in self.blocks.iter_mut().flat_map(|block| &mut block.lines) {
            *line = rename(line, resolve);
        }
    }

    /// Drops the blocks that nothing leads to, and the phi entries of edges that are gone.
    pub fn repair_cfg(&mut self) {
        let predecessors = self.reachable_predecessors();
        self.blocks.retain(|block| predecessors.contains_key(&block.label));
        for block in &mut self.blocks {
            for line in &mut block.lines {
                let Some(phi) = Phi::parse(line) else { break };
                let mut entries = Vec::new();
                for predecessor in &predecessors[&block.label] {
                    let incoming = phi.incoming.iter().find(|incoming| incoming.block == predecessor);
                    let value = incoming.map_or(PLACEHOLDER, |incoming| incoming.value);
                    entries.push(format!("[ {value}, {predecessor} ]"));
                }
                *line = format!("{}{}", phi.head, entries.join(", "));
            }
        }
    }

    /// By label, for each block that the entry leads to.
    fn reachable_predecessors(&self) -> HashMap<String, Vec<String>> {
        let Some(entry) = self.blocks.first() else { return HashMap::new() };
        let blocks: HashMap<_, _> = self.blocks.iter().map(|block| (block.label.as_str(), block)).collect();
        let mut predecessors = HashMap::from([(entry.label.clone(), Vec::new())]);
        let mut worklist = vec![entry];
        while let Some(block) = worklist.pop() {
            for successor in block.successors() {
                if !predecessors.contains_key(successor) {
                    worklist.extend(blocks.get(successor));
                }
                predecessors.entry(successor.to_owned()).or_default().push(block.label.clone());
            }
        }
        predecessors
    }

    /// Appends a block to the one that always goes to it, if no other leads there.
    pub fn merge_into_predecessor(&mut self, index: usize) {
        let label = &self.blocks[index].label;
        let leads_here = |block: &&Block| block.successors().any(|successor| successor == label);
        let predecessors: Vec<_> = self.blocks.iter().filter(leads_here).collect();
        let [predecessor] = predecessors[..] else { return };
        let is_jump = predecessor.lines.last().is_some_and(|terminator| terminator.starts_with("br label"));
        if predecessor.label == *label || !is_jump {
            return;
        }

        let kept_label = predecessor.label.clone();
        let merged = self.blocks.remove(index);
        let Some(kept) = self.blocks.iter_mut().find(|block| block.label == kept_label) else { return };
        kept.lines.pop();
        let mut replacements = HashMap::from([(merged.label, kept_label)]);
        for line in merged.lines {
            if let (Some(result), _) = split_result(&line)
                && let Some(phi) = Phi::parse(&line)
            {
                replacements.insert(result.to_owned(), phi.incoming[0].value.to_owned());
            } else {
                kept.lines.push(line);
            }
        }
        self.substitute(&replacements);
    }
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for entity in &self.entities {
            writeln!(out, "{}", entity.head)?;
            for block in &entity.blocks {
                if let Some(label) = block.label.strip_prefix('%') {
                    writeln!(out, "{label}:")?;
                }
                for line in &block.lines {
                    writeln!(out, "  {line}")?;
                }
            }
            if entity.opens_body() {
                writeln!(out, "}}")?;
            }
        }
        Ok(())
    }
}
