//! Families of intrinsics: one row declares many names, and is expanded only for a name that is asked for.
//!
//! In a row's name, `{a|b}` is a choice, and a `*` at the end stands for the suffix of an overloaded name. An option
//! may go on with `=` and fields that `/` separates, and then with `@SM` or `@SM,PTX` for what it needs. In the
//! signature and the template, `#2` is the first field of the third choice (by default its own text), and `#2:1` is
//! the next field. A signature is `results = operands`, each a list of simple types, where `f32*4` is four of them
//! and `ptr3` is a pointer into address space 3. `template.rs` describes the templates.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::{matrix, parallel, scalar, tensor, texture};
use crate::features::{ANY, Line, Needs, sm};

#[derive(Clone, Copy)]
pub struct Family {
    name: &'static str,
    signature: &'static str,
    template: &'static str,
    effects: Effects,
    needs: Needs,
}

/// A family whose results depend on the operands alone, until [`Family::does`] says otherwise.
pub const fn family(name: &'static str, signature: &'static str, template: &'static str) -> Family {
    Family { name, signature, template, effects: Effects::empty(), needs: ANY }
}

impl Family {
    pub const fn does(self, effects: Effects) -> Self {
        Self { effects, ..self }
    }

    pub const fn needs(self, sm: u16, ptx: u16) -> Self {
        Self { needs: Needs { sm, ptx, ..self.needs }, ..self }
    }

    pub const fn only(self, line: Line) -> Self {
        Self { needs: self.needs.only(line), ..self }
    }
}

/// Its result differs from thread to thread.
pub const PER_THREAD: Effects = Effects::DIVERGENT;
/// It exchanges registers between the threads of a warp.
pub const WARP: Effects = Effects::CONVERGENT.union(Effects::DIVERGENT);
/// It stays, and keeps its order with others of its kind, but touches no memory.
pub const STAYS: Effects = Effects::SIDE.union(Effects::DIVERGENT);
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
pub struct Member {
    pub signature: String,
    pub template: String,
    pub effects: Effects,
    pub needs: Needs,
}

/// The options that a name took, each without its text to match.
pub type Options<'a> = SmallVec<[&'a str; 8]>;

/// Whether `name` is one of the names that `pattern` stands for. If so, `options` has its choices.
pub fn matches<'p>(pattern: &'p str, name: &str, options: &mut Options<'p>) -> bool {
    let literal =
        pattern.bytes().zip(name.bytes()).take_while(|(ours, theirs)| ours == theirs && !b"{*".contains(ours)).count();
    let (pattern, name) = (&pattern[literal..], &name[literal..]);
    let Some((choice, rest)) = pattern.strip_prefix('{').and_then(|inner| inner.split_once('}')) else {
        return if pattern == "*" {
            name.is_empty() || is_overload(name)
        } else {
            pattern.is_empty() && name.is_empty()
        };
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
        rest.is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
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
        let option = digit(piece).and_then(|index| options.get(index)).copied().unwrap_or("");
        let index = piece[1..].strip_prefix(':').and_then(digit);
        out.push_str(field(option, index.unwrap_or(0)));
        out.push_str(&piece[if index.is_some() { 3 } else { 1 }..]);
    }
    out
}

fn members<'a>(tables: &'a [&[Family]], name: &'a str) -> impl Iterator<Item = Member> {
    tables.iter().copied().flatten().filter_map(move |family| {
        let mut options = Options::new();
        matches(family.name, name, &mut options).then(|| Member {
            signature: substitute(family.signature, &options),
            template: substitute(family.template, &options),
            effects: family.effects,
            needs: family.needs.and(needs_of(&options)),
        })
    })
}

/// The intrinsic with this name and signature.
pub fn find(types: &Types, name: &str, signature: &Signature) -> Result<Member> {
    let (rest, tables): (_, &[&[Family]]) = match name.strip_prefix("llvm.nvvm.") {
        Some(rest) => (rest, &[scalar::FAMILIES, parallel::FAMILIES, tensor::FAMILIES, texture::FAMILIES]),
        None => (name, &[scalar::GENERIC]),
    };
    let builders = [matrix::build, tensor::build, texture::build];
    let built = builders.into_iter().filter(|_| rest.len() < name.len()).filter_map(|build| build(rest));
    let mut expected = None;
    for member in members(tables, rest).chain(built) {
        if fits(types, &member.signature, signature) {
            return Ok(member);
        }
        expected.get_or_insert(member.signature);
    }
    Err(match expected {
        None => Error::unsupported(format!("unknown intrinsic @{name}")),
        Some(expected) => {
            let (results, operands) = expected.split_once('=').unwrap_or_default();
            let [results, operands] =
                [results, operands].map(|list| list.split_whitespace().collect::<Vec<_>>().join(", "));
            Error::invalid(format!(
                "@{name} is declared with the wrong type: it takes ({operands}) and gives ({results})"
            ))
        }
    })
}

fn fits(types: &Types, expected: &str, signature: &Signature) -> bool {
    /// No intrinsic has as many operands or results.
    const MOST_PARTS: u64 = 1024;
    let list_fits = |words: &str, of: &mut dyn Iterator<Item = Type>| {
        let mut words = words.split_whitespace().flat_map(|word| {
            let (word, count) =
                word.split_once('*').map_or((word, 1), |(word, count)| (word, count.parse().unwrap_or(0)));
            std::iter::repeat_n(word, count)
        });
        let mut all = true;
        for ty in of {
            if types.part_count(ty) > MOST_PARTS {
                return false;
            }
            types.for_each_part(ty, &mut |part, _| all &= words.next().is_some_and(|word| names(word, part)));
        }
        all && words.next().is_none()
    };
    let (results, operands) = expected.split_once('=').unwrap_or_default();
    list_fits(results, &mut [signature.result.ty].into_iter())
        && list_fits(operands, &mut signature.params.iter().map(|param| param.ty))
}

/// Whether `word`, a type in LLVM's or PTX's spelling, stands for `ty`.
fn names(word: &str, ty: Type) -> bool {
    match word {
        "f16" => ty == Type::F16,
        "bf16" => ty == Type::BF16,
        "f32" => ty == Type::F32,
        "f64" => ty == Type::F64,
        "f16x2" => ty == Type::F16X2,
        "bf16x2" => ty == Type::BF16X2,
        "ptr" => ty.is_ptr(),
        _ if word.starts_with("ptr") => ty.is_ptr() && word[3..].parse() == Ok(ty.space().0),
        _ => ty.is_int() && word[1..].parse() == Ok(ty.bits()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_picks_its_options() {
        let row = [family("op{|.ftz}.{f=f32/a|f16=f16/b@53,42}*", "#1 = #1", "op#0.#1 #1:1::x")];
        let expand = |name| members(&[&row], name).next().map(|member| (member.template, member.needs));
        assert_eq!(expand("op.f"), Some(("op.f32 a::x".into(), ANY)));
        assert_eq!(expand("op.ftz.f16.p3"), Some(("op.ftz.f16 b::x".into(), sm(53).ptx(42))));
        assert_eq!(expand("op.f16.more"), None);
        assert_eq!(expand("op.fé"), None);
    }
}
