//! Finds an intrinsic in the tables, by its name and signature.

use heddle_components::prelude::*;

use super::family::{Family, FamilyMember};
use super::{matrix, parallel, scalar, tensor, texture};

/// Makes the member with a name, for a family whose operands must be counted.
type MemberBuilder = fn(&str) -> Option<FamilyMember>;

static NVVM_TABLES: &[&[Family]] = &[scalar::FAMILIES, parallel::FAMILIES, tensor::FAMILIES, texture::FAMILIES];
static NVVM_BUILDERS: &[MemberBuilder] = &[matrix::build, tensor::build, texture::build];
static GENERIC_TABLES: &[&[Family]] = &[scalar::GENERIC];

/// The intrinsic with this name and signature.
pub fn find(types: &Types, name: &str, signature: &Signature) -> Result<FamilyMember> {
    let mut expected = None;
    for member in members(name) {
        if fits(types, &member.signature, signature) {
            return Ok(member);
        }
        expected.get_or_insert(member.signature);
    }
    let Some(expected) = expected else { return Err(Error::unsupported(format!("unknown intrinsic @{name}"))) };
    let (results, operands) = expected.split_once('=').unwrap_or_default();
    let [results, operands] = [results, operands].map(|list| list.split_whitespace().collect::<Vec<_>>().join(", "));
    Err(Error::invalid(format!("@{name} is declared with the wrong type: it takes ({operands}) and gives ({results})")))
}

/// A name can have several, with different signatures.
fn members(name: &str) -> impl Iterator<Item = FamilyMember> {
    let (name, tables, builders) = match name.strip_prefix("llvm.nvvm.") {
        Some(rest) => (rest, NVVM_TABLES, NVVM_BUILDERS),
        None => (name, GENERIC_TABLES, &[][..]),
    };
    let listed = tables.iter().copied().flatten().filter_map(|family| family.member(name));
    listed.chain(builders.iter().filter_map(|build| build(name)))
}

fn fits(types: &Types, expected: &str, signature: &Signature) -> bool {
    let (results, operands) = expected.split_once('=').unwrap_or_default();
    list_fits(types, results, [signature.result.ty].into_iter())
        && list_fits(types, operands, signature.params.iter().map(|param| param.ty))
}

/// Whether `list` names each part of each of the `declared` types, and no more.
fn list_fits(types: &Types, list: &str, declared: impl Iterator<Item = Type>) -> bool {
    /// No intrinsic has as many operands or results.
    const MOST_PARTS: u64 = 1024;
    let mut words = list.split_whitespace().flat_map(|word| match word.split_once('*') {
        Some((word, count)) => std::iter::repeat_n(word, count.parse().unwrap_or(0)),
        None => std::iter::repeat_n(word, 1),
    });
    let mut all_fit = true;
    for ty in declared {
        if types.part_count(ty) > MOST_PARTS {
            return false;
        }
        types.for_each_part(ty, &mut |part, _| all_fit &= words.next().is_some_and(|word| stands_for(word, part)));
    }
    all_fit && words.next().is_none()
}

/// `word` is a type in LLVM's or PTX's spelling.
fn stands_for(word: &str, ty: Type) -> bool {
    match word {
        "f16" => ty == Type::F16,
        "bf16" => ty == Type::BF16,
        "f32" => ty == Type::F32,
        "f64" => ty == Type::F64,
        "f16x2" => ty == Type::F16X2,
        "bf16x2" => ty == Type::BF16X2,
        "ptr" => ty.is_ptr(),
        _ => match word.strip_prefix("ptr") {
            Some(space) => ty.is_ptr() && space.parse() == Ok(ty.space().0),
            None => ty.is_int() && word[1..].parse() == Ok(ty.bits()),
        },
    }
}
