//! The video instructions, with their default selectors. `expansions` has the notation.

use heddle_components::machine::{DataType, Mode, Modifiers};

use super::form::Form;

pub fn expansion(form: &Form, mnemonic: &str) -> Option<String> {
    let name = mnemonic.split('.').next()?;
    if name.ends_with(['2', '4']) { on_lanes(form, name) } else { on_words(form, name, mnemonic) }
}

/// Those on one word, such as `vshl`. They compute with 33 bits or more, and may then apply a second operation.
fn on_words(form: &Form, name: &str, mnemonic: &str) -> Option<String> {
    let [to, left, right, _] = form.types.map(DataType::word);
    let amount = if mnemonic.contains(".clamp") { "min.u32 by, #2, 32" } else { "and.b32 by, #2, 31" };
    let saturates = form.has(Modifiers::SATURATE);
    let second = mnemonic.rsplit('.').next().filter(|word| ["add", "min", "max"].contains(word));
    let compute = match name {
        "vadd" | "vsub" | "vmin" | "vmax" => format!("{}.s64 x, x, y;", &name[1..]),
        "vabsdiff" => "sub.s64 x, x, y; abs.s64 x, x;".to_owned(),
        "vshr" => format!("{amount}; shr.s64 x, x, by;"),
        // The hardware keeps only some of the bits above the word, so only what ignores them is covered.
        "vshl" if !saturates && matches!(second, None | Some("add")) => format!("{amount}; shl.b64 x, x, by;"),
        _ => return None,
    };
    let mut text = format!("{{ .reg .s64 x, y; .reg .b32 by; cvt.s64.{left} x, #1; cvt.s64.{right} y, #2; {compute}");
    if saturates {
        text += &format!("cvt.sat.{to}.s64 by, x; cvt.s64.{to} x, by;");
    }
    if let Some(second) = second {
        text += &format!("cvt.s64.{to} y, #3; {second}.s64 x, x, y;");
    }
    Some(text + "cvt.u32.u64 #0, x; }")
}

/// Those on four bytes or two halves, such as `vsub4`.
fn on_lanes(form: &Form, name: &str) -> Option<String> {
    let (operation, lanes) = name.strip_prefix('v')?.split_at(name.len() - 2);
    let bits = if lanes == "4" { 8 } else { 16 };
    let saturates = form.has(Modifiers::SATURATE);
    let accumulates = form.modes.contains(&Mode::Add);
    let signs = if bits == 8 { "0x80808080" } else { "0x80008000" };
    if matches!(operation, "add" | "sub") && !accumulates && (!saturates || form.types[..3] == [DataType::S32; 3]) {
        return Some(add_lanes(operation == "sub", saturates, signs, bits));
    }

    let (types, comparison) =
        if operation == "set" { (&form.types[..2], form.modes[0].word()) } else { (&form.types[1..3], "") };
    let compute = match operation {
        "add" | "sub" | "min" | "max" => format!("{operation}.s32 x, x, y;"),
        "absdiff" => "sub.s32 x, x, y; abs.s32 x, x;".to_owned(),
        "avrg" => {
            "add.s32 x, x, y; setp.ge.s32 p, x, 0; selp.s32 y, 1, 0, p; add.s32 x, x, y; shr.s32 x, x, 1;".to_owned()
        }
        "set" => format!("setp.{comparison}.s32 p, x, y; selp.s32 x, 1, 0, p;"),
        _ => return None,
    };
    let letter = if form.ty() == DataType::S32 { 's' } else { 'u' };
    let mut text =
        format!("{{ .reg .s32 x, y, all; .reg .pred p; mov.b32 all, {};", if accumulates { "#3" } else { "0" });
    for at in (0..32).step_by(bits) {
        text += &format!(
            "bfe.{} x, #1, {at}, {bits}; bfe.{} y, #2, {at}, {bits}; {compute}",
            types[0].word(),
            types[1].word()
        );
        if saturates {
            text += &format!("cvt.sat.{letter}{bits}.s32 x, x;");
        }
        text += &if accumulates {
            "add.s32 all, all, x;".to_owned()
        } else {
            format!("bfi.b32 all, x, all, {at}, {bits};")
        };
    }
    Some(text + "mov.b32 #0, all; }")
}

/// Adds or subtracts all lanes at once, without their sign bits, so that no carry crosses between them.
fn add_lanes(subtracts: bool, saturates: bool, signs: &str, bits: usize) -> String {
    let (sum, sign_fix, overflow) = if subtracts {
        (format!("or.b32 a, #1, {signs}; sub.s32 a, a, b"), "0x82", "0x18")
    } else {
        (format!("lop3.b32 a, #1, {signs}, 0, 0x30; add.s32 a, a, b"), "0x28", "0x42")
    };
    let mut text = format!(
        "{{ .reg .b32 a, b, t; lop3.b32 b, #2, {signs}, 0, 0x30; {sum}; lop3.b32 t, #1, #2, {signs}, {sign_fix};
            xor.b32 a, a, t;"
    );
    if saturates {
        // This selector fills each lane with its sign. A lane that overflows gets the bound on its first operand's side.
        let spread = if bits == 8 { "0xba98" } else { "0xbb99" };
        text += &format!(
            "lop3.b32 t, #1, #2, a, {overflow}; prmt.b32 t, t, 0, {spread}; prmt.b32 b, #1, 0, {spread};
             lop3.b32 b, b, {signs}, 0, 0xc3; lop3.b32 a, t, b, a, 0xca;"
        );
    }
    text + "mov.b32 #0, a; }"
}
