//! Families of intrinsics: one row declares many names, and is expanded only for a name that is asked for.
//!
//! In a row's name, `{a|b}` is a choice, and a `*` at the end stands for the suffix of an overloaded name. An option
//! may go on with `=` and fields that `/` separates, and then with `@SM` or `@SM,PTX` for what it needs. In the
//! signature and the template, `#2` is the first field of the third choice (by default its own text), and `#2:1` is
//! the next field. A signature is `results = operands`, each a list of simple types, where `f32*4` is four of them
//! and `ptr3` is a pointer into address space 3. `notation.rs` describes the templates.

use heddle_components::machine::{ANY, Availability, Needs, sm};
use heddle_components::prelude::Effects;
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub struct Family {
    name: &'static str,
    /// The letters that its names can start with, which spare most rows a closer look.
    initials: u32,
    signature: &'static str,
    template: &'static str,
    effects: Effects,
    needs: Needs,
}

/// A family whose results depend on the operands alone, until [`Family::does`] says otherwise.
pub const fn family(name: &'static str, signature: &'static str, template: &'static str) -> Family {
    Family { name, initials: initials(name.as_bytes()), signature, template, effects: Effects::empty(), needs: ANY }
}

/// A letter as a member of a set. Other bytes share bits with letters.
const fn letter_bit(letter: u8) -> u32 {
    1 << (letter % 32)
}

const fn initials(pattern: &[u8]) -> u32 {
    if pattern[0] != b'{' {
        return letter_bit(pattern[0]);
    }
    let mut letters = 0;
    let mut at = 0;
    while pattern[at] != b'}' {
        if matches!(pattern[at], b'{' | b'|') {
            let first = pattern[at + 1];
            // After an empty option, anything can come first.
            letters |= if first.is_ascii_alphanumeric() { letter_bit(first) } else { u32::MAX };
        }
        at += 1;
    }
    letters
}

impl Family {
    pub const fn does(self, effects: Effects) -> Self {
        Self { effects, ..self }
    }

    pub const fn needs(self, sm: u16, ptx: u16) -> Self {
        Self { needs: Needs { sm, ptx, ..self.needs }, ..self }
    }

    pub const fn only(self, availability: Availability) -> Self {
        Self { needs: self.needs.only(availability), ..self }
    }
}

/// Its result differs from thread to thread.
pub const PER_THREAD: Effects = Effects::DIVERGENT;
/// It exchanges registers between the threads of a warp.
pub const WARP: Effects = Effects::CONVERGENT.union(Effects::DIVERGENT);
/// It is never removed, and keeps its order with others of its kind, but touches no memory.
pub const PINNED: Effects = Effects::SIDE.union(Effects::DIVERGENT);
/// It orders or touches memory that its operands do not show.
pub const FENCE: Effects = Effects::OPAQUE.difference(Effects::CONVERGENT);
/// The same, together with other threads.
pub const BARRIER: Effects = Effects::OPAQUE;
/// It reads what its pointer operands point into.
pub const LOADS: Effects = Effects::READS.union(Effects::MAY_TRAP).union(Effects::ARGUMENT_MEMORY);
/// It writes what its pointer operands point into.
pub const STORES: Effects = Effects::WRITES.union(Effects::MAY_TRAP).union(Effects::ARGUMENT_MEMORY);

/// One intrinsic.
#[derive(Debug)]
pub struct FamilyMember {
    pub signature: String,
    pub template: String,
    pub effects: Effects,
    pub needs: Needs,
}

/// The options that a name took, each without its text to match.
pub type Choices<'a> = SmallVec<[&'a str; 8]>;

/// Whether `name` is one of the names that `pattern` stands for. If so, `options` has its choices.
pub fn matches<'p>(pattern: &'p str, name: &str, options: &mut Choices<'p>) -> bool {
    let is_literal_match = |&(ours, theirs): &(u8, u8)| ours == theirs && ours != b'{' && ours != b'*';
    let common = pattern.bytes().zip(name.bytes()).take_while(is_literal_match).count();
    let pattern = &pattern[common..];
    let name = &name[common..];
    if pattern == "*" {
        return name.is_empty() || is_overload(name);
    }
    let Some((choice, rest)) = pattern.strip_prefix('{').and_then(|inner| inner.split_once('}')) else {
        return pattern.is_empty() && name.is_empty();
    };
    for option in choice.split('|') {
        let text = option.split(['=', '@']).next().unwrap_or("");
        if let Some(name) = name.strip_prefix(text) {
            options.push(option.split_once('=').map_or(option, |(_, fields)| fields));
            if matches(rest, name, options) {
                return true;
            }
            options.pop();
        }
    }
    false
}

/// Whether `suffix` spells types, as `.p3` or `.f32.p0f32` do.
fn is_overload(suffix: &str) -> bool {
    let spells_type = |word: &str| {
        let rest = word.strip_prefix("bf").or_else(|| word.strip_prefix(['p', 'i', 'f', 'v']));
        rest.is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
    };
    suffix.strip_prefix('.').is_some_and(|words| words.split('.').all(spells_type))
}

/// Field `index` of an option; empty where it has none.
pub fn field(option: &str, index: usize) -> &str {
    option.split('@').next().unwrap_or("").split('/').nth(index).unwrap_or("")
}

/// `SM` or `SM,PTX`.
pub fn parse_needs(text: &str) -> Needs {
    let mut numbers = text.split(',').map(|number| number.parse().unwrap_or(0));
    sm(numbers.next().unwrap_or(0)).ptx(numbers.next().unwrap_or(0))
}

/// What the options need, all together.
pub fn needs_of(options: &[&str]) -> Needs {
    options.iter().filter_map(|option| option.split_once('@')).fold(ANY, |all, (_, text)| all.and(parse_needs(text)))
}

/// `text` with the fields of `options` filled in.
pub fn substitute(text: &str, options: &[&str]) -> String {
    let digit = |text: &str| text.bytes().next().filter(u8::is_ascii_digit).map(|digit| usize::from(digit - b'0'));
    let mut pieces = text.split('#');
    let mut out = String::from(pieces.next().unwrap_or(""));
    for piece in pieces {
        // The piece starts with the number of a choice, and perhaps `:` and that of a field.
        let option = digit(piece).and_then(|index| options.get(index)).copied().unwrap_or("");
        let after_choice = &piece[1..];
        let (index, rest) = match after_choice.strip_prefix(':').and_then(digit) {
            Some(index) => (index, &after_choice[":0".len()..]),
            None => (0, after_choice),
        };
        out.push_str(field(option, index));
        out.push_str(rest);
    }
    out
}

impl Family {
    /// The member with this name, if the family has one.
    #[inline]
    pub fn member(&self, name: &str) -> Option<FamilyMember> {
        if self.initials & letter_bit(*name.as_bytes().first()?) == 0 {
            return None;
        }
        let mut options = Choices::new();
        matches(self.name, name, &mut options).then(|| FamilyMember {
            signature: substitute(self.signature, &options),
            template: substitute(self.template, &options),
            effects: self.effects,
            needs: self.needs.and(needs_of(&options)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_picks_its_options() {
        let row = family("op{|.ftz}.{f=f32/a|f16=f16/b@53,42}*", "#1 = #1", "op#0.#1 #1:1::x");
        let expand = |name| row.member(name).map(|member| (member.template, member.needs));
        assert_eq!(expand("op.f"), Some(("op.f32 a::x".into(), ANY)));
        assert_eq!(expand("op.ftz.f16.p3"), Some(("op.ftz.f16 b::x".into(), sm(53).ptx(42))));
        assert_eq!(expand("op.f16.more"), None);
        assert_eq!(expand("op.fé"), None);
    }
}
