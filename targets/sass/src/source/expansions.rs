//! PTX instructions that the hardware lacks, in terms of those that it has.
//!
//! `#0` is the result, and the operands follow. The result is written only after the last read, since an operand
//! can be the same register.

use heddle_components::machine::{DataType, Mode, Modifiers, Operation, RoundingMode, StateSpace};
use heddle_components::prelude::Result;

use super::{Form, Verb, mma, not_covered, video, wmma};

/// The text that stands for an instruction, unless selection takes it as it is.
pub fn of(form: &Form, mnemonic: &str) -> Result<Option<String>> {
    use DataType::{B16, Bf16, F16, F32, F64, S32};
    let ty = form.ty();
    let text = match form.operation {
        _ if form.verb == Verb::Expanded => by_name(form, mnemonic),
        Operation::Wmma => wmma::expansion(form, mnemonic),
        Operation::Mma => return Ok(mma::expansion(form)),
        Operation::Atom if form.has(Modifiers::VECTOR_2 | Modifiers::VECTOR_4) => atomic_by_elements(form),
        Operation::Atom if matches!(ty, B16 | F16 | Bf16) => Some(atomic_on_half_word(form)),
        Operation::Atom if needs_loop_in_shared(form) && form.space == StateSpace::Shared => Some(atomic_loop(form)),
        Operation::Atom if needs_loop_in_shared(form) && form.space == StateSpace::None => Some(atomic_by_space(form)),
        Operation::Add | Operation::Sub if ty == S32 && form.has(Modifiers::SATURATE) => Some(format!(
            "{{ .reg .s64 a, b; cvt.s64.s32 a, #1; cvt.s64.s32 b, #2; {}.s64 a, a, b; cvt.sat.s32.s64 #0, a; }}",
            form.operation.word()
        )),
        Operation::Min | Operation::Max if ty == S32 && form.has(Modifiers::RELU) => {
            Some(format!("{{ .reg .s32 t; {}.s32 t, #1, #2; max.s32 #0, t, 0; }}", form.operation.word()))
        }
        Operation::Mul24 => Some(format!("{{ .reg .b32 t; {} mov.b32 #0, t; }}", product_of_24_bits(form))),
        Operation::Sad => Some(format!(
            "{{ .reg .{0} x, y; max.{0} x, #1, #2; min.{0} y, #1, #2; sub.{0} x, x, y; add.{0} #0, x, #3; }}",
            ty.word()
        )),
        Operation::Fns => Some(NTH_SET_BIT.to_owned()),
        Operation::Cvt if ty == F64 && form.types[1] == F64 && form.has(Modifiers::SATURATE) => Some(format!(
            "{{ .reg .f64 t; .reg .pred p; {} t, #1; setp.gt.f64 p, t, 0.0; selp.f64 t, t, 0.0, p; min.f64 #0, t, 1.0; }}",
            mnemonic.replace(".sat", "")
        )),
        Operation::Cvt
            if ty == DataType::Tf32 && form.types[1] == F32 && form.rounding == RoundingMode::NearestAway =>
        {
            // Half a unit is added to a finite magnitude, and the bits below the unit are cleared.
            (!form.has(Modifiers::SATURATE_FINITE)).then(|| {
                "{ .reg .b32 t; .reg .pred p; testp.finite.f32 p, #1; add.u32 t, #1, 0x1000; selp.b32 t, t, #1, p;
                   and.b32 #0, t, 0xffffe000; }"
                    .to_owned()
            })
        }
        _ => return Ok(None),
    };
    text.map(Some).ok_or_else(|| not_covered(format_args!("`{mnemonic}`")))
}

fn by_name(form: &Form, mnemonic: &str) -> Option<String> {
    let ty = form.ty().word();
    match mnemonic.split('.').next()? {
        "set" => set(form),
        "testp" => test_class(form, mnemonic.split('.').nth(1)?),
        "cnot" => Some(format!("{{ .reg .pred p; setp.eq.{ty} p, #1, 0; selp.{ty} #0, 1, 0, p; }}")),
        "slct" => {
            let tested = form.types[1].word();
            let zero = if form.types[1] == DataType::F32 { "0.0" } else { "0" };
            Some(format!("{{ .reg .pred p; setp.ge{}.{tested} p, #3, {zero}; selp.{ty} #0, #1, #2, p; }}", flush(form)))
        }
        "bfi" => Some(format!(
            "{{ .reg .u32 at, length; .reg .{ty} mask, field; and.b32 at, #3, 255; and.b32 length, #4, 255;
                mov.{ty} mask, -1; shl.{ty} mask, mask, length; not.{ty} mask, mask; shl.{ty} mask, mask, at;
                shl.{ty} field, #1, at; xor.{ty} field, field, #2; and.{ty} field, field, mask; xor.{ty} #0, field, #2; }}"
        )),
        "mad24" if !form.has(Modifiers::SATURATE) => {
            Some(format!("{{ .reg .b32 t; {} add.s32 #0, t, #3; }}", product_of_24_bits(form)))
        }
        "cvt" => pack_integers(form),
        "add" | "min" | "max" => Some(on_integer_pairs(form, mnemonic)),
        _ => video::expansion(form, mnemonic),
    }
}

fn flush(form: &Form) -> &'static str {
    if form.has(Modifiers::FLUSH) { ".ftz" } else { "" }
}

/// Leaves it in `t`.
fn product_of_24_bits(form: &Form) -> String {
    let ty = form.ty().word();
    let shift = if form.modes[0] == Mode::High { 16 } else { 0 };
    format!(
        ".reg .b32 a, b; .reg .b64 w; bfe.{ty} a, #1, 0, 24; bfe.{ty} b, #2, 0, 24; mul.wide.{ty} w, a, b;
         shr.u64 w, w, {shift}; cvt.u32.u64 t, w;"
    )
}

const NTH_SET_BIT: &str = "{ .reg .s32 at, step, left, bit; .reg .pred p;
    mov.s32 at, #2; abs.s32 left, #3; setp.lt.s32 p, #3, 0; selp.s32 step, -1, 1, p;
    setp.eq.s32 p, #3, 0; selp.s32 step, 32, step, p; max.s32 left, left, 1;
    next: setp.gt.u32 p, at, 31; selp.s32 at, -1, at, p; @p bra done;
    shr.u32 bit, #1, at; and.b32 bit, bit, 1; sub.s32 left, left, bit; setp.eq.s32 p, left, 0; @p bra done;
    add.s32 at, at, step; bra next;
    done: mov.b32 #0, at; }";

fn set(form: &Form) -> Option<String> {
    use DataType::*;
    let [to, from, ..] = form.types;
    let (join, third) = if form.modes[1] == Mode::None { ("", "") } else { (".", ", #3") };
    let compare = format!("setp.{}{join}{}{}.{}", form.modes[0].word(), form.modes[1].word(), flush(form), from.word());
    let is_pair = matches!(from, F16x2 | Bf16x2);
    let truth = match to {
        F32 => "0x3f800000",
        F16 | F16x2 => "0x3c00",
        Bf16 | Bf16x2 => "0x3f80",
        U16 | S16 | U32 | S32 => "-1",
        _ => return Option::None,
    };
    let width = if matches!(to, F16 | Bf16 | U16 | S16) { 16 } else { 32 };
    Some(if is_pair {
        format!(
            "{{ .reg .pred p, q; .reg .b16 x, y; {compare} p|q, #1, #2{third}; selp.b16 x, {truth}, 0, p;
                selp.b16 y, {truth}, 0, q; mov.b32 #0, {{x, y}}; }}"
        )
    } else {
        format!("{{ .reg .pred p; {compare} p, #1, #2{third}; selp.b{width} #0, {truth}, 0, p; }}")
    })
}

fn test_class(form: &Form, class: &str) -> Option<String> {
    let ty = form.ty().word();
    let (infinity, least_normal) = if form.ty() == DataType::F64 {
        ("0d7FF0000000000000", "0d0010000000000000")
    } else {
        ("0f7F800000", "0f00800000")
    };
    let test = match class {
        "finite" => format!("setp.lt.{ty} #0, t, {infinity}"),
        "infinite" => format!("setp.eq.{ty} #0, t, {infinity}"),
        "number" => format!("setp.num.{ty} #0, t, t"),
        "notanumber" => format!("setp.nan.{ty} #0, t, t"),
        // Zero counts as normal.
        "normal" => format!(
            "setp.ge.{ty} p, t, {least_normal}; setp.eq.or.{ty} p, t, 0.0, p; setp.lt.and.{ty} #0, t, {infinity}, p"
        ),
        "subnormal" => format!("setp.ne.{ty} p, t, 0.0; setp.lt.and.{ty} #0, t, {least_normal}, p"),
        _ => return None,
    };
    Some(format!("{{ .reg .{ty} t; .reg .pred p; abs.{ty} t, #1; {test}; }}"))
}

/// `cvt.pack.sat`.
fn pack_integers(form: &Form) -> Option<String> {
    let ty = form.ty().word();
    let join = match form.ty() {
        DataType::U16 | DataType::S16 => "prmt.b32 #0, b, a, 0x5410",
        DataType::U8 | DataType::S8 => "prmt.b32 a, b, a, 0x40; prmt.b32 #0, a, #3, 0x5410",
        _ => return None,
    };
    Some(format!("{{ .reg .b32 a, b; cvt.sat.{ty}.s32 a, #1; cvt.sat.{ty}.s32 b, #2; {join}; }}"))
}

/// `add`, `min` and `max` on `s16x2` and `u16x2`.
fn on_integer_pairs(form: &Form, mnemonic: &str) -> String {
    let ty = if mnemonic.contains("s16x2") { "s16" } else { "u16" };
    let name = form.operation.word();
    let floor = if form.has(Modifiers::RELU) { "max.s16 a, a, 0; max.s16 b, b, 0;" } else { "" };
    format!(
        "{{ .reg .b16 a, b, c, d; mov.b32 {{a, b}}, #1; mov.b32 {{c, d}}, #2; {name}.{ty} a, a, c; {name}.{ty} b, b, d;
            {floor} mov.b32 #0, {{a, b}}; }}"
    )
}

/// Shared memory has no atomic operation on floats, and of 64 bits only those that swap.
fn needs_loop_in_shared(form: &Form) -> bool {
    use DataType::*;
    let swaps = matches!(form.modes[0], Mode::Exchange | Mode::CompareAndSwap);
    !swaps && matches!(form.ty(), F32 | F64 | F16x2 | Bf16x2 | B64 | U64 | S64)
}

/// The parts of the text of an atomic operation.
struct AtomicText {
    /// Its order and scope, as qualifiers.
    order: String,
    address: &'static str,
    operand: &'static str,
    /// The statement that takes the result from `old`.
    give: String,
}

impl AtomicText {
    fn of(form: &Form, bits: u32) -> Self {
        let order = [form.semantics.word(), form.scope.word()]
            .iter()
            .filter(|word| !word.is_empty())
            .map(|word| format!(".{word}"))
            .collect();
        if form.has_result {
            Self { order, address: "#1", operand: "#2", give: format!("mov.b{bits} #0, old;") }
        } else {
            Self { order, address: "#0", operand: "#1", give: String::new() }
        }
    }
}

fn bits_of(form: &Form) -> u32 {
    if matches!(form.ty(), DataType::F32 | DataType::F16x2 | DataType::Bf16x2) { 32 } else { 64 }
}

fn atomic_loop(form: &Form) -> String {
    let bits = bits_of(form);
    let AtomicText { order, address, operand, give } = AtomicText::of(form, bits);
    format!(
        "{{ .reg .b{bits} old, guess, new; .reg .pred p; ld.shared.b{bits} old, {address};
            again: mov.b{bits} guess, old; {}.{} new, guess, {operand};
            atom{order}.shared.cas.b{bits} old, {address}, guess, new; setp.ne.b{bits} p, old, guess; @p bra again;
            {give} }}",
        form.modes[0].word(),
        form.ty().word()
    )
}

fn atomic_by_space(form: &Form) -> String {
    let bits = bits_of(form);
    let AtomicText { order, address, operand, give } = AtomicText::of(form, bits);
    let operation =
        format!("{}.{} {}", form.modes[0].word(), form.ty().word(), if form.has_result { "old," } else { "" });
    let verb = if form.has_result { "atom" } else { "red" };
    format!(
        "{{ .reg .b64 at, near; .reg .b{bits} old; .reg .pred p; mov.u64 at, {address}; isspacep.shared p, at;
            @p bra shared; {verb}{order}.global.{operation} [at], {operand}; bra done;
            shared: cvta.to.shared.u64 near, at; {verb}{order}.shared.{operation} [near], {operand};
            done: {give} }}"
    )
}

/// A vector's elements are each atomic alone.
fn atomic_by_elements(form: &Form) -> Option<String> {
    if form.modes[0] != Mode::Add || !matches!(form.ty(), DataType::F32 | DataType::F16x2 | DataType::Bf16x2) {
        return None;
    }
    let AtomicText { order, address, operand, .. } = AtomicText::of(form, 32);
    let ty = form.ty().word();
    let mut text = format!("{{ .reg .b64 at; .reg .b32 old<4>; mov.u64 at, {address};");
    let mut give = String::new();
    for index in 0..if form.has(Modifiers::VECTOR_2) { 2 } else { 4 } {
        let operands = format!("[at+{}], {operand}.{index}", 4 * index);
        if form.has_result {
            text += &format!("atom{order}.global.add.{ty} old{index}, {operands};");
            give += &format!("mov.b32 #0.{index}, old{index};");
        } else {
            text += &format!("red{order}.global.add.{ty} {operands};");
        }
    }
    Some(format!("{text} {give} }}"))
}

/// A loop on the word that holds the half.
fn atomic_on_half_word(form: &Form) -> String {
    let AtomicText { order, address, operand, give } = AtomicText::of(form, 16);
    let space = if form.space == StateSpace::None { String::new() } else { format!(".{}", form.space.word()) };
    let compute = if form.modes[0] == Mode::CompareAndSwap {
        "setp.eq.b16 p, old, #2; selp.b16 half, #3, old, p".to_owned()
    } else {
        format!("{}.{} half, old, {operand}", form.modes[0].word(), form.ty().word())
    };
    format!(
        "{{ .reg .b64 at; .reg .b32 word, guess, new, take, put; .reg .b16 old, half; .reg .pred p;
            mov.u64 at, {address}; cvt.u32.u64 take, at; and.b32 take, take, 2; setp.ne.u32 p, take, 0;
            selp.b32 take, 0x32, 0x10, p; selp.b32 put, 0x5410, 0x3254, p; and.b64 at, at, -4; ld{space}.b32 word, [at];
            again: mov.b32 guess, word; prmt.b32 new, guess, 0, take; cvt.u16.u32 old, new; {compute};
            cvt.u32.u16 new, half; prmt.b32 new, guess, new, put; atom{order}{space}.cas.b32 word, [at], guess, new;
            setp.ne.b32 p, word, guess; @p bra again; {give} }}"
    )
}
