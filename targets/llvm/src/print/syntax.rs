//! Small pieces of LLVM's syntax.

use std::fmt::Write;

use heddle_components::prelude::*;

pub fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:02X}"),
        }
    }
    text + "\""
}

pub fn global_name(name: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "$._".contains(letter);
    if name.chars().all(is_plain) && name.starts_with(|first: char| !first.is_ascii_digit()) {
        format!("@{name}")
    } else {
        format!("@{}", quoted(name.as_bytes()))
    }
}

/// `text` where `condition` holds.
pub fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

pub fn linkage(linkage: Linkage) -> &'static str {
    match linkage {
        Linkage::External | Linkage::ExternWeak => "",
        Linkage::Internal => "internal ",
        Linkage::LinkOnce => "linkonce ",
        Linkage::LinkOnceOdr => "linkonce_odr ",
        Linkage::Weak => "weak ",
        Linkage::WeakOdr => "weak_odr ",
        Linkage::Common => "common ",
        Linkage::AvailableExternally => "available_externally ",
    }
}

/// The flags that LLVM allows on the instruction, each followed by a space.
pub fn flag_words(inst: &Inst) -> String {
    let words: &[(Flags, &str)] = match inst.op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => &[(Flags::NUW, "nuw "), (Flags::NSW, "nsw ")],
        Op::UDiv | Op::SDiv | Op::LShr | Op::AShr => &[(Flags::EXACT, "exact ")],
        Op::Or => &[(Flags::DISJOINT, "disjoint ")],
        Op::ZExt | Op::UToF => &[(Flags::NNEG, "nneg ")],
        Op::PtrAdd => &[(Flags::INBOUNDS, "inbounds "), (Flags::NUW, "nuw ")],
        op if !op.is_float_arithmetic() && !matches!(op, Op::FCmp | Op::FTrunc | Op::FExt | Op::Select) => &[],
        Op::Select if !inst.ty.scalar().is_float() => &[],
        _ if inst.has(Flags::FAST) => &[(Flags::FAST, "fast ")],
        _ => &[
            (Flags::REASSOC, "reassoc "),
            (Flags::NNAN, "nnan "),
            (Flags::NINF, "ninf "),
            (Flags::NSZ, "nsz "),
            (Flags::ARCP, "arcp "),
            (Flags::CONTRACT, "contract "),
            (Flags::AFN, "afn "),
        ],
    };
    words.iter().filter(|&&(flag, _)| inst.has(flag)).map(|&(_, word)| word).collect()
}
