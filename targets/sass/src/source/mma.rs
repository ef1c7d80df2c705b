//! Matrix products that are made of several smaller ones. `expansions` has the notation.

use heddle_components::machine::{DataType, MatrixShape, Mode};

use super::form::Form;

/// None for a product that selection either takes as it is, or refuses.
pub fn expansion(form: &Form) -> Option<String> {
    use DataType::{E4m3, E5m2, F16, F32, F64};
    use MatrixShape::{M16n8k4, M16n8k8, M16n8k16, M16n8k32};
    if form.modes != [Mode::Row, Mode::Column] || form.types[0] != form.types[3] {
        return None;
    }
    Some(match (form.types, form.shape) {
        ([F16 | F32, E4m3 | E5m2, E4m3 | E5m2, _], M16n8k16) => of_bytes(form, 1),
        ([F16 | F32, E4m3 | E5m2, E4m3 | E5m2, _], M16n8k32) => of_bytes(form, 2),
        ([F64, ..], M16n8k4) => of_doubles(form, 1),
        ([F64, ..], M16n8k8) => of_doubles(form, 2),
        ([F64, ..], M16n8k16) => of_doubles(form, 4),
        _ => return None,
    })
}

/// Runs `steps` on the registers `sum0` and up, which start as the addend and end as the result.
fn with_sums(bits: u32, count: usize, steps: &str) -> String {
    let take: String = (0..count).map(|index| format!("mov.b{bits} sum{index}, #3.{index};")).collect();
    let give: String = (0..count).map(|index| format!("mov.b{bits} #0.{index}, sum{index};")).collect();
    format!("{{ .reg .b{bits} sum<4>; {take} {steps} {give} }}")
}

/// Each 16 of the depth are widened to halves. That permutes the depth, but in the same way for both factors.
fn of_bytes(form: &Form, parts: usize) -> String {
    let [sum, left, right, _] = form.types.map(DataType::word);
    let (count, sums) = if form.ty() == DataType::F32 { (4, "{sum0, sum1, sum2, sum3}") } else { (2, "{sum0, sum1}") };
    let widen = |ty: &str, from: String, [first, second]: [&str; 2]| {
        format!("mov.b32 {{low, high}}, {from}; cvt.rn.f16x2.{ty}x2 {first}, low; cvt.rn.f16x2.{ty}x2 {second}, high;")
    };
    let mut steps = ".reg .b16 low, high; .reg .b32 a<4>, b<2>;".to_owned();
    for part in 0..parts {
        steps += &widen(left, format!("#1.{}", 2 * part), ["a0", "a2"]);
        steps += &widen(left, format!("#1.{}", 2 * part + 1), ["a1", "a3"]);
        steps += &widen(right, format!("#2.{part}"), ["b0", "b1"]);
        steps += &format!(
            "mma.sync.aligned.m16n8k16.row.col.{sum}.f16.f16.{sum} {sums}, {{a0, a1, a2, a3}}, {{b0, b1}}, {sums};"
        );
    }
    with_sums(32, count, &steps)
}

/// A product of 8 rows for each half of the rows, and for each 4 of the depth.
fn of_doubles(form: &Form, parts: usize) -> String {
    let rounding = form.rounding.word();
    let dot = if rounding.is_empty() { "" } else { "." };
    let mut steps = String::new();
    for part in 0..parts {
        for (half, sums) in ["{sum0, sum1}", "{sum2, sum3}"].into_iter().enumerate() {
            steps += &format!(
                "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64{dot}{rounding} {sums}, {{#1.{}}}, {{#2.{part}}}, {sums};",
                2 * part + half
            );
        }
    }
    with_sums(64, 4, &steps)
}
