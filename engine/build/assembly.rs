//! Inline PTX.

use std::fmt::Write;

use super::body::Body;
use super::value::{Class, Type, Value};

/// What a piece of [assembly](Body::assembly) does besides giving its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effects {
    /// Nothing: its results depend on its operands alone, so it may be moved, merged or removed.
    None,
    /// Anything: it may read and write memory, and work with other threads.
    Any,
}

impl Body<'_> {
    /// Inline PTX, which gives a value of each type in `results`.
    ///
    /// In `text`, `$0` and on are the registers of the results and then of the operands, and `$$` is a dollar sign.
    /// A `bool` is in a predicate, and there are no registers of 8 bits.
    ///
    /// ```
    /// # use heddle::build::{Effects, Module, Type};
    /// # Module::new("example").kernel("k", &[Type::U32], |f| {
    /// let reversed = f.assembly("brev.b32 $0, $1;", &[Type::U32], &[f.parameter(0)], Effects::None)[0];
    /// # });
    /// ```
    #[track_caller]
    pub fn assembly(&self, text: &str, results: &[Type], operands: &[Value], effects: Effects) -> Vec<Value> {
        if let Err(message) = check_references(text, results.len() + operands.len()) {
            self.refuse(message);
        }
        let mut constraints = Vec::new();
        for (index, ty) in results.iter().copied().chain(operands.iter().map(|operand| operand.ty)).enumerate() {
            let Some(letter) = register_class(ty) else {
                self.refuse(format!("assembly has no register for {ty}; convert it to 16 bits"));
                continue;
            };
            // The text may write a result before it has read every operand.
            constraints.push(format!("{}{letter}", if index < results.len() { "=&" } else { "" }));
        }
        let (keyword, attributes) = match effects {
            Effects::None => ("", "nounwind memory(none)"),
            Effects::Any => ("sideeffect ", "nounwind convergent"),
        };
        constraints.extend((effects == Effects::Any).then(|| "~{memory}".to_owned()));

        let result_types = results.iter().map(|ty| ty.llvm()).collect::<Vec<_>>().join(", ");
        let result_type = match results.len() {
            0 => "void".to_owned(),
            1 => result_types,
            _ => format!("{{ {result_types} }}"),
        };
        let arguments = operands.iter().map(|operand| operand.typed().to_string()).collect::<Vec<_>>().join(", ");
        let call = format!(
            "call {result_type} asm {keyword}\"{}\", \"{}\"({arguments}) {attributes}",
            escape(text),
            constraints.join(",")
        );
        let Some(&first) = results.first() else {
            self.append(operands, format_args!("{call}"));
            return Vec::new();
        };
        let whole = self.compute(first, operands, format_args!("{call}"));
        if results.len() == 1 {
            return vec![whole];
        }
        let mut values = Vec::new();
        for (index, &ty) in results.iter().enumerate() {
            values.push(self.compute(ty, &[], format_args!("extractvalue {result_type} {}, {index}", whole.bare())));
        }
        values
    }
}

fn register_class(ty: Type) -> Option<char> {
    match (ty.class(), ty.bits()) {
        (Class::Bool, _) => Some('b'),
        (Class::Float, 32) => Some('f'),
        (Class::Float, 64) => Some('d'),
        (_, 16) => Some('h'),
        (_, 32) => Some('r'),
        (_, 64) => Some('l'),
        _ => None,
    }
}

fn check_references(text: &str, registers: usize) -> Result<(), String> {
    for after in text.replace("$$", "").split('$').skip(1) {
        let digits = &after[..after.bytes().take_while(u8::is_ascii_digit).count()];
        if !digits.parse().is_ok_and(|number: usize| number < registers) {
            return Err(format!("the assembly names ${digits}, and its results and operands are {registers} in all"));
        }
    }
    Ok(())
}

/// As a string of LLVM IR.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for byte in text.bytes() {
        if (byte.is_ascii_graphic() || byte == b' ') && !b"\"\\@".contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "\\{byte:02X}");
        }
    }
    escaped
}
