//! A module as lines of text, with just enough structure to be mended after an edit.
//!
//! It does not use Heddle's reader, since the fault may lie there.

use std::collections::{HashMap, HashSet};
use std::fmt;

use crate::ir_text::{names, rename, without_comment};

/// What stands for a value that is gone. It fits every type.
pub const NOTHING: &str = "zeroinitializer";

#[derive(Clone)]
pub struct Module(pub Vec<Entity>);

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

/// The name that a line defines, and the rest of it.
pub fn split_result(line: &str) -> (Option<&str>, &str) {
    let result = names(line, "%").next().filter(|&(start, _)| start == 0).map(|(_, name)| name);
    let rest = result.and_then(|name| line[name.len()..].trim_start().strip_prefix('='));
    rest.map_or((None, line), |rest| (result, rest.trim_start()))
}

/// The blocks that a terminator names.
pub fn targets(line: &str) -> impl Iterator<Item = &str> {
    names(line, "%").filter(|&(start, _)| line[..start].trim_end().ends_with("label")).map(|(_, name)| name)
}

/// A phi up to its first entry, and the value and the block of each entry.
fn phi_entries(line: &str) -> Option<(&str, Vec<(&str, &str)>)> {
    if !split_result(line).1.starts_with("phi ") {
        return None;
    }
    let (mut depth, mut opened, mut first, mut entries) = (0, 0, None, Vec::new());
    for (at, bracket) in line.match_indices(['[', ']']) {
        (depth, opened) =
            if bracket == "[" { (depth + 1, if depth == 0 { at } else { opened }) } else { (depth - 1, opened) };
        let entry = (depth == 0).then(|| line[opened..at].get(1..)?.rsplit_once(',')).flatten();
        if let Some((value, block)) = entry.filter(|(_, block)| block.trim_start().starts_with('%')) {
            first.get_or_insert(opened);
            entries.push((value.trim(), block.trim()));
        }
    }
    Some((&line[..first?], entries))
}

impl Module {
    pub fn parse(text: &str) -> Self {
        let (mut entities, mut is_in_body) = (Vec::<Entity>::new(), false);
        let mut lines =
            text.split(['\n', '\r']).map(|line| without_comment(line).trim()).filter(|line| !line.is_empty());
        while let Some(line) = lines.next() {
            let mut line = line.to_owned();
            // The cases of a switch have lines of their own.
            while is_in_body
                && line.starts_with("switch ")
                && !line.contains(']')
                && let Some(more) = lines.next()
            {
                line.extend([" ", more]);
            }
            match entities.last_mut().filter(|_| is_in_body) {
                None => {
                    is_in_body = line.starts_with("define ") && line.ends_with('{');
                    entities.push(Entity { head: line, blocks: Vec::new() });
                }
                Some(function) if line == "}" => {
                    function.name_entry();
                    is_in_body = false;
                }
                Some(function) => match (line.strip_suffix(':'), function.blocks.last_mut()) {
                    (Some(label), _) => function.blocks.push(Block { label: format!("%{label}"), lines: Vec::new() }),
                    (None, Some(block)) => block.lines.push(line),
                    (None, None) => function.blocks.push(Block { label: String::new(), lines: vec![line] }),
                },
            }
        }
        Self(entities)
    }

    /// Every edit that is kept must lower this, so the search ends.
    pub fn weight(&self) -> (usize, usize, usize) {
        let lines = || self.0.iter().flat_map(Entity::lines);
        (lines().count(), lines().map(|line| names(line, "%@").count()).sum(), lines().map(String::len).sum())
    }

    /// Drops the declarations, types, attributes and metadata that no definition leads to.
    pub fn sweep(&mut self) {
        const SIGILS: &str = "%@$#!";
        let mut unreached = HashMap::new();
        let mut reached = Vec::new();
        for (index, Entity { head, .. }) in self.0.iter().enumerate() {
            let is_named_metadata = head.strip_prefix('!').is_some_and(|it| it.starts_with(char::is_alphabetic));
            let defined = names(head, if head.starts_with("declare ") { "@" } else { SIGILS }).next();
            match defined.filter(|_| !head.starts_with("define ") && !is_named_metadata) {
                Some((_, name)) if !head.starts_with('@') || head.contains("= external ") => {
                    _ = unreached.insert(name, index)
                }
                _ => reached.push(index),
            }
        }
        while let Some(index) = reached.pop() {
            let used = self.0[index].lines().flat_map(|line| names(line, SIGILS));
            reached.extend(used.filter_map(|(_, name)| unreached.remove(name)));
        }
        let (unreached, mut indices) = (unreached.into_values().collect::<HashSet<_>>(), 0..);
        self.0.retain(|_| indices.next().is_some_and(|index| !unreached.contains(&index)));
    }
}

impl Entity {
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
        let last = |name: &str| {
            let chain = std::iter::successors(replacements.get(name), |name| replacements.get(*name));
            chain.take(replacements.len()).last().map(String::as_str)
        };
        for line in self.blocks.iter_mut().flat_map(|block| &mut block.lines).filter(|_| !replacements.is_empty()) {
            *line = rename(line, last);
        }
    }

    /// Drops the blocks that nothing leads to, and the phi entries of edges that are gone.
    pub fn mend(&mut self) {
        let Some(entry) = self.blocks.first() else { return };
        let exits: HashMap<_, _> = self.blocks.iter().filter_map(|it| Some((&*it.label, it.lines.last()?))).collect();
        let (mut sources, mut waiting) = (HashMap::from([(entry.label.clone(), Vec::new())]), vec![&*entry.label]);
        while let Some(from) = waiting.pop() {
            for target in exits.get(from).into_iter().flat_map(|exit| targets(exit)) {
                waiting.extend((!sources.contains_key(target)).then_some(target));
                sources.entry(target.to_owned()).or_default().push(from.to_owned());
            }
        }
        self.blocks.retain(|block| sources.contains_key(&block.label));
        for block in &mut self.blocks {
            for line in &mut block.lines {
                let Some((start, entries)) = phi_entries(line) else { break };
                let entry_for = |from: &String| {
                    let value = entries.iter().find(|(_, block)| block == from).map_or(NOTHING, |(value, _)| value);
                    format!("[ {value}, {from} ]")
                };
                *line = start.to_owned() + &sources[&block.label].iter().map(entry_for).collect::<Vec<_>>().join(", ");
            }
        }
    }

    /// Appends the block `label` to the one that always goes to it, if no other leads there.
    pub fn join(&mut self, label: &str) {
        let leads_here = |block: &&Block| block.lines.last().is_some_and(|exit| targets(exit).any(|it| it == label));
        let sources: Vec<_> = self.blocks.iter().filter(leads_here).collect();
        let (Some(at), [source]) = (self.blocks.iter().position(|block| block.label == label), &sources[..]) else {
            return;
        };
        if source.label == label || !source.lines.last().is_some_and(|exit| exit.starts_with("br label")) {
            return;
        }
        let (source, mut joined) = (source.label.clone(), self.blocks.remove(at));
        let mut replacements = HashMap::from([(joined.label, source.clone())]);
        joined.lines.retain(|line| {
            let Some((result, (_, entries))) = split_result(line).0.zip(phi_entries(line)) else { return true };
            replacements.insert(result.to_owned(), entries[0].0.to_owned());
            false
        });
        if let Some(source) = self.blocks.iter_mut().find(|block| block.label == source) {
            source.lines.pop();
            source.lines.append(&mut joined.lines);
        }
        self.substitute(&replacements);
    }
}

impl fmt::Display for Module {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Entity { head, blocks } in &self.0 {
            writeln!(out, "{head}")?;
            for Block { label, lines } in blocks {
                label.strip_prefix('%').iter().try_for_each(|label| writeln!(out, "{label}:"))?;
                lines.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
            }
            if head.starts_with("define ") && head.ends_with('{') {
                writeln!(out, "}}")?;
            }
        }
        Ok(())
    }
}
