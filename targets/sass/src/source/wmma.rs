//! `wmma`, in terms of `mma` and of plain accesses. Fragments lie in their registers as ptxas lays them out.
//!
//! Each is a list of 8 by 8 tiles, in which a lane holds two neighbours in row `lane / 4`. A product of 8 rows by 32
//! columns is computed as its transpose, so there the factors trade places.

use std::fmt::Write;

use heddle_components::machine::{DataType, Mode, Modifiers, StateSpace};

use super::Form;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Square,
    Tall,
    Wide,
}

/// The tiles of a fragment, each as its first row and column.
type Tiles = &'static [(u32, u32)];

/// The left factor of an `mma`, and two of those one below the other.
const LEFT: Tiles = &[(0, 0), (8, 0), (0, 8), (8, 8), (16, 0), (24, 0), (16, 8), (24, 8)];
/// The transpose of its right factor, and two of those.
const RIGHT: Tiles = &[(0, 0), (0, 8), (8, 0), (8, 8)];
const TALL_SUM: Tiles = &[(0, 0), (8, 0), (16, 0), (24, 0)];

pub fn expansion(form: &Form, mnemonic: &str) -> Option<String> {
    let words: Vec<&str> = mnemonic.split('.').collect();
    let shape = words.iter().find_map(|&word| match word {
        "m16n16k16" => Some(Shape::Square),
        "m32n8k16" => Some(Shape::Tall),
        "m8n32k16" => Some(Shape::Wide),
        _ => None,
    })?;
    match *words.get(1..3)? {
        ["mma", _] => multiply(form, shape),
        [direction, fragment] => transfer(form, shape, fragment, direction == "load"),
        _ => None,
    }
}

fn elements(operand: u32, start: usize, count: usize) -> String {
    (start..start + count).map(|at| format!("#{operand}.{at}")).collect::<Vec<_>>().join(", ")
}

fn multiply(form: &Form, shape: Shape) -> Option<String> {
    use DataType::{Bf16, F16, F32};
    let (sum, factor) = match form.types {
        [sum @ (F16 | F32), addend, DataType::None, _] if sum == addend => (sum, F16),
        [F32, Bf16, Bf16, F32] => (F32, Bf16),
        _ => return None,
    };
    if form.has(Modifiers::SATURATE_FINITE) {
        return None;
    }
    let words = if sum == F32 { 4 } else { 2 };
    let (left, right) = if shape == Shape::Wide { (2, 1) } else { (1, 2) };
    let (sum, factor) = (sum.word(), factor.word());
    let mut text = "{ .reg .b32 d<8>;".to_owned();
    for half in 0..2 {
        let (left_start, right_start) = if shape == Shape::Square { (0, 2 * half) } else { (4 * half, 0) };
        let results: Vec<_> = (0..words).map(|at| format!("d{}", half * words + at)).collect();
        write!(
            text,
            "mma.sync.aligned.m16n8k16.row.col.{sum}.{factor}.{factor}.{sum} {{{}}}, {{{}}}, {{{}}}, {{{}}};",
            results.join(", "),
            elements(left, left_start, 4),
            elements(right, right_start, 2),
            elements(3, half * words, words)
        )
        .ok()?;
    }
    for at in 0..2 * words {
        write!(text, "mov.b32 #0.{at}, d{at};").ok()?;
    }
    Some(text + "}")
}

fn transfer(form: &Form, shape: Shape, fragment: &str, is_load: bool) -> Option<String> {
    let is_sum = matches!(fragment, "c" | "d");
    let bytes = match form.ty() {
        DataType::F32 if is_sum => 4,
        DataType::F16 | DataType::Bf16 => 2,
        _ => return None,
    };
    let (tiles, is_transposed) = match (fragment, shape) {
        ("a", Shape::Square) => (&LEFT[..4], false),
        ("a", Shape::Tall) => (LEFT, false),
        ("a", Shape::Wide) => (&RIGHT[..2], false),
        ("b", Shape::Square) => (RIGHT, true),
        ("b", Shape::Tall) => (&RIGHT[..2], true),
        ("b", Shape::Wide) => (LEFT, true),
        (_, Shape::Square) => (&LEFT[..4], false),
        (_, _) => (TALL_SUM, shape == Shape::Wide),
    };
    // Whether a lane's two elements are neighbours in memory too.
    let is_contiguous = (form.modes[0] == Mode::Row) != is_transposed;
    let space = if form.space == StateSpace::None { String::new() } else { format!(".{}", form.space.word()) };
    let address = if is_load { "#1" } else { "#0" };
    let (line, place) = if is_contiguous { ("row", "column") } else { ("column", "row") };
    let mut text = format!(
        "{{ .reg .b32 row, column, index, stride; .reg .b64 base, own, first, second; .reg .b16 x, y;
            mov.b32 stride, #2; mov.u32 index, %laneid; shr.u32 row, index, 2; and.b32 column, index, 3; shl.b32 column, column, 1;
            mad.lo.u32 index, {line}, stride, {place}; mov.u64 base, {address}; mad.wide.u32 own, index, {bytes}, base;"
    );
    for (tile, &(row, column)) in tiles.iter().enumerate() {
        let (line, place) = if is_contiguous { (row, column) } else { (column, row) };
        let offset = place * bytes;
        let (low, high) = (2 * tile, 2 * tile + 1);
        write!(text, "mad.wide.u32 first, stride, {}, own; mad.wide.u32 second, stride, {bytes}, first;", line * bytes)
            .ok()?;
        let (first, second) = (format!("[first+{offset}]"), format!("[second+{offset}]"));
        text += &match (is_load, bytes, is_contiguous) {
            (true, 4, true) => format!("ld{space}.v2.b32 {{#0.{low}, #0.{high}}}, {first};"),
            (true, 4, false) => format!("ld{space}.b32 #0.{low}, {first}; ld{space}.b32 #0.{high}, {second};"),
            (true, _, true) => format!("ld{space}.b32 #0.{tile}, {first};"),
            (true, _, false) => {
                format!("ld{space}.b16 x, {first}; ld{space}.b16 y, {second}; mov.b32 #0.{tile}, {{x, y}};")
            }
            (false, 4, true) => format!("st{space}.v2.b32 {first}, {{#1.{low}, #1.{high}}};"),
            (false, 4, false) => format!("st{space}.b32 {first}, #1.{low}; st{space}.b32 {second}, #1.{high};"),
            (false, _, true) => format!("st{space}.b32 {first}, #1.{tile};"),
            (false, _, false) => {
                format!("mov.b32 {{x, y}}, #1.{tile}; st{space}.b16 {first}, x; st{space}.b16 {second}, y;")
            }
        };
    }
    // A factor of `f16` always has eight registers, in which the tiles repeat.
    if !is_sum && form.ty() == DataType::F16 {
        for at in tiles.len()..8 {
            write!(text, "mov.b32 #0.{at}, #0.{};", at % tiles.len()).ok()?;
        }
    }
    Some(text + "}")
}
