//! A command line in nvcc's notation, with its option files and the flags from the environment.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use heddle::Result;

use super::table::{FLAGS, Flag, Takes, Treatment, is_warning_kind};
use crate::{files, usage};

/// Files that name each other would never end.
const MOST_OPTION_FILES: usize = 256;

#[derive(Default)]
pub struct Line {
    /// Each flag by its short name, once for each value.
    given: Vec<(&'static str, String)>,
    pub inputs: Vec<PathBuf>,
    pub option_files: Vec<PathBuf>,
}

/// Stands for the flags that nvcc does not know.
const UNKNOWN: &str = "unknown";

impl Line {
    pub fn parse(arguments: Vec<OsString>) -> Result<Self> {
        let mut words = VecDeque::from(words_in_variable("NVCC_PREPEND_FLAGS")?);
        for argument in arguments {
            words.push_back(argument.into_string().map_err(|word| usage(format!("{} is not UTF-8", word.display())))?);
        }
        words.extend(words_in_variable("NVCC_APPEND_FLAGS")?);

        let mut line = Self::default();
        while let Some(word) = words.pop_front() {
            if let Some(path) = word.strip_prefix('@') {
                line.read_option_file(path.as_ref(), &mut words)?;
            } else if !word.starts_with('-') {
                // A shell gives an empty word for a quoted variable that is not set.
                line.inputs.extend((!word.is_empty()).then(|| word.into()));
            } else if let Some((flag, attached)) = recognise(&word) {
                line.add(flag, &word, attached, &mut words)?;
            } else {
                line.given.push((UNKNOWN, word));
            }
        }
        let forwards = ["forward-unknown-opts", "forward-unknown-to-host-compiler", "forward-unknown-to-host-linker"];
        match line.last(UNKNOWN) {
            Some(word) if !line.has_any(&forwards) => {
                Err(usage(format!("nvcc has no flag {word}; -Xcompiler passes one to the host compiler")))
            }
            _ => Ok(line),
        }
    }

    fn add(&mut self, flag: &Flag, word: &str, attached: Option<&str>, words: &mut VecDeque<String>) -> Result<()> {
        if let Treatment::Refused(reason) = flag.treatment {
            return Err(usage(format!("{word} is not supported: {reason}")));
        }
        let value = match (flag.takes, attached) {
            (Takes::Nothing, None) => String::new(),
            (Takes::Nothing, Some(_)) => return Err(usage(format!("-{} takes no value", flag.short))),
            (_, Some(value)) => value.to_owned(),
            (_, None) => words.pop_front().ok_or_else(|| usage(format!("{word} needs a value")))?,
        };
        let values = match flag.takes {
            Takes::OneOf(choices) if !choices.contains(&value.as_str()) => {
                return Err(usage(format!(
                    "-{} {value} is not supported; it takes {}",
                    flag.short,
                    choices.join(", ")
                )));
            }
            Takes::List if flag.short == "D" => split_list(&value),
            Takes::List => split_list(&value).iter().map(|item| item.trim_matches('"').to_owned()).collect(),
            Takes::Words => {
                let lists: Result<Vec<_>> = split_list(&value).iter().map(|item| split_words(item, word)).collect();
                lists?.concat()
            }
            _ => vec![value],
        };
        if flag.short == "optf" {
            return values.iter().rev().try_for_each(|path| self.read_option_file(path.as_ref(), words));
        }
        if let Some(kind) = values.iter().find(|kind| flag.short == "Werror" && !is_warning_kind(kind)) {
            return Err(usage(format!("-Werror has no kind {kind}; -Xcompiler passes a flag to the host compiler")));
        }
        self.given.extend(values.into_iter().map(|value| (flag.short, value)));
        Ok(())
    }

    /// Puts its words next.
    fn read_option_file(&mut self, path: &Path, words: &mut VecDeque<String>) -> Result<()> {
        if self.option_files.len() == MOST_OPTION_FILES {
            return Err(usage(format!("there are more than {MOST_OPTION_FILES} option files; does one name itself?")));
        }
        self.option_files.push(path.to_owned());
        let file = files::read(path)?;
        let text = str::from_utf8(file.bytes()).map_err(|_| usage(format!("{} is not UTF-8", path.display())))?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        for word in split_words(&text, file.name())?.into_iter().rev() {
            words.push_front(word);
        }
        Ok(())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.last(flag).is_some()
    }

    pub fn has_any(&self, flags: &[&str]) -> bool {
        flags.iter().any(|flag| self.has(flag))
    }

    pub fn last(&self, flag: &str) -> Option<&str> {
        self.given.iter().rev().find(|(name, _)| *name == flag).map(|(_, value)| value.as_str())
    }

    pub fn boolean(&self, flag: &str) -> Option<bool> {
        self.last(flag).map(|value| value == "true")
    }

    pub fn number(&self, flag: &str) -> Result<Option<usize>> {
        let parse = |value: &str| value.parse().map_err(|_| usage(format!("-{flag} takes a number, and not {value}")));
        self.last(flag).map(parse).transpose()
    }

    pub fn all<'l>(&'l self, flag: &'l str) -> impl Iterator<Item = &'l str> {
        self.given.iter().filter(move |(name, _)| *name == flag).map(|(_, value)| value.as_str())
    }

    /// Each of these flags with its value, in the order of the line.
    pub fn all_of<'l>(&'l self, flags: &'l [&str]) -> impl Iterator<Item = (&'static str, &'l str)> {
        self.given.iter().filter(|(name, _)| flags.contains(name)).map(|(name, value)| (*name, value.as_str()))
    }

    /// The words for the host compiler when it compiles, or when it links.
    pub fn host_words(&self, is_linking: bool) -> impl Iterator<Item = &str> {
        let forward = if is_linking { "forward-unknown-to-host-linker" } else { "forward-unknown-to-host-compiler" };
        // nvcc's link step takes what is for the compiler too.
        let forwards = self.has_any(&[forward, "forward-unknown-opts", "forward-unknown-to-host-compiler"]);
        self.all_of(if forwards { &["Xcompiler", UNKNOWN] } else { &["Xcompiler"] }).map(|(_, word)| word)
    }
}

/// The flag that a word starts, and the value within the word.
fn recognise(word: &str) -> Option<(&'static Flag, Option<&str>)> {
    let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
    if let Some(long) = name.strip_prefix("--") {
        return FLAGS.iter().find(|flag| flag.long == long).map(|flag| (flag, value));
    }
    // GCC has a flag of this name too.
    if name == "-Werror" && value.is_some_and(|kinds| !kinds.split(',').all(is_warning_kind)) {
        return None;
    }
    let named = |short: &str| FLAGS.iter().find(|flag| flag.short == short);
    if let Some(flag) = named(&name[1..]) {
        return Some((flag, value));
    }
    let (letter, joined) = word[1..].split_at_checked(1)?;
    let is_joined = match letter {
        "D" | "U" | "I" | "L" | "l" | "O" | "o" | "x" => true,
        "t" => joined.bytes().all(|byte| byte.is_ascii_digit()),
        _ => false,
    };
    named(letter).filter(|_| is_joined).map(|flag| (flag, Some(joined)))
}

/// Splits at each comma that is not within quotes or parentheses, nor after a backslash.
fn split_list(list: &str) -> Vec<String> {
    let mut items = Vec::new();
    let mut item = String::new();
    let mut is_quoted = false;
    let mut depth = 0;
    let mut letters = list.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' if let Some(escaped) = letters.next_if(|next| matches!(next, ',' | '"' | '\\')) => item.push(escaped),
            ',' if !is_quoted && depth <= 0 => items.push(std::mem::take(&mut item)),
            _ => {
                is_quoted ^= letter == '"';
                depth += if is_quoted { 0 } else { i32::from(letter == '(') - i32::from(letter == ')') };
                item.push(letter);
            }
        }
    }
    items.push(item);
    items.retain(|item| !item.is_empty());
    items
}

/// Splits as a shell does, but expands nothing.
fn split_words(text: &str, origin: &str) -> Result<Vec<String>> {
    shlex::split(text).ok_or_else(|| usage(format!("{origin} has a quote that is not closed")))
}

fn words_in_variable(name: &str) -> Result<Vec<String>> {
    split_words(&std::env::var_os(name).unwrap_or_default().to_string_lossy(), name)
}
