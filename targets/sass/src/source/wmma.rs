//! `wmma`, in terms of `mma` and of plain accesses.
//!
//! A fragment is a list of tiles of eight rows, in which a lane holds some neighbours in row `lane / 4`: a word's worth of a
//! factor, or two elements of a sum. A product of 8 rows by 32 columns is computed as its transpose, so there the factors
//! trade places.

use std::fmt::Write;

use heddle_components::machine::{DataType, Mode, Modifiers, StateSpace};

use super::Form;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Square,
    Tall,
    Wide,
    /// 8 by 8, which is one `mma` on doubles.
    Small,
}

/// The tiles of a fragment, each as its row and column among them.
type Tiles = &'static [(u32, u32)];

/// The left factor of an `mma`, and two of those one below the other.
const LEFT: Tiles = &[(0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (3, 0), (2, 1), (3, 1)];
/// The transpose of its right factor, and two of those.
const RIGHT: Tiles = &[(0, 0), (0, 1), (1, 0), (1, 1)];
/// A matrix that is one tile wide.
const COLUMN: Tiles = &[(0, 0), (1, 0), (2, 0), (3, 0)];

pub fn expansion(form: &Form, mnemonic: &str) -> Option<String> {
    let words: Vec<&str> = mnemonic.split('.').collect();
    let shape = words.iter().find_map(|&word| match word {
        "m16n16k16" | "m16n16k8" => Some(Shape::Square),
        "m32n8k16" => Some(Shape::Tall),
        "m8n32k16" => Some(Shape::Wide),
        "m8n8k4" => Some(Shape::Small),
        _ => None,
    })?;
    match *words.get(1..3)? {
        ["mma", _] if shape == Shape::Small => Some(multiply_doubles(&words)),
        ["mma", _] => multiply(form, shape),
        [direction, matrix] => Fragment::of(form, shape, matrix)?.transfer(form, direction == "load"),
        _ => None,
    }
}

fn elements(operand: u32, start: usize, count: usize) -> String {
    (start..start + count).map(|at| format!("#{operand}.{at}")).collect::<Vec<_>>().join(", ")
}

fn multiply_doubles(words: &[&str]) -> String {
    let rounding = words.iter().find(|word| matches!(**word, "rz" | "rm" | "rp")).unwrap_or(&"rn");
    let operands = "{#0.0, #0.1}, {#1.0}, {#2.0}, {#3.0, #3.1}";
    format!("mma.sync.aligned.m8n8k4.row.col.{rounding}.f64.f64.f64.f64 {operands};")
}

/// Two of `mma`, each for half of the sum.
fn multiply(form: &Form, shape: Shape) -> Option<String> {
    use DataType::{Bf16, F16, F32, S8, S32, Tf32, U8};
    let (sum, factor) = match form.types {
        [sum @ (F16 | F32), addend, DataType::None, _] if sum == addend => (sum, F16),
        [F32, factor @ (Bf16 | Tf32), other, F32] | [S32, factor @ (S8 | U8), other, S32] if factor == other => {
            (form.types[0], factor)
        }
        _ => return None,
    };
    let saturation = match form.has(Modifiers::SATURATE_FINITE) {
        true if sum != S32 => return None,
        true => ".satfinite",
        false => "",
    };
    let depth = if factor == Tf32 { 8 } else { 16 };
    let sum_words = if sum == F16 { 2 } else { 4 };
    let right_words = if sum == S32 { 1 } else { 2 };
    let left_words = 2 * right_words;
    let (left, right) = if shape == Shape::Wide { (2, 1) } else { (1, 2) };
    let (sum, factor) = (sum.word(), factor.word());
    let mut text = "{ .reg .b32 d<8>;".to_owned();
    for half in 0..2 {
        let (left_half, right_half) = if shape == Shape::Square { (0, half) } else { (half, 0) };
        let results: Vec<_> = (0..sum_words).map(|at| format!("d{}", half * sum_words + at)).collect();
        write!(
            text,
            "mma.sync.aligned.m16n8k{depth}.row.col{saturation}.{sum}.{factor}.{factor}.{sum} {{{}}}, {{{}}}, {{{}}}, {{{}}};",
            results.join(", "),
            elements(left, left_half * left_words, left_words),
            elements(right, right_half * right_words, right_words),
            elements(3, half * sum_words, sum_words)
        )
        .ok()?;
    }
    for at in 0..2 * sum_words {
        write!(text, "mov.b32 #0.{at}, d{at};").ok()?;
    }
    Some(text + "}")
}

struct Fragment {
    tiles: Tiles,
    is_transposed: bool,
    /// Of an element.
    bytes: u32,
    /// How many elements a lane has of each tile.
    neighbours: u32,
    /// How many registers it has in all. Those of a factor of `f16` repeat.
    registers: usize,
}

impl Fragment {
    fn of(form: &Form, shape: Shape, matrix: &str) -> Option<Self> {
        use DataType::{Bf16, F16, F32, F64, S8, S32, Tf32, U8};
        let is_sum = matches!(matrix, "c" | "d");
        let bytes = match form.ty() {
            S8 | U8 => 1,
            F16 | Bf16 => 2,
            F32 | S32 | Tf32 => 4,
            F64 => 8,
            _ => return None,
        };
        let (left, right) = if bytes == 1 { (COLUMN, &COLUMN[..2]) } else { (LEFT, RIGHT) };
        let half = |tiles: Tiles| &tiles[..tiles.len() / 2];
        let tiles = match (matrix, shape) {
            (_, Shape::Small) => &COLUMN[..1],
            ("a", Shape::Square) => half(left),
            ("b", Shape::Square) => right,
            ("a", Shape::Tall) | ("b", Shape::Wide) => left,
            ("a", Shape::Wide) | ("b", Shape::Tall) => half(right),
            (_, Shape::Square) => half(LEFT),
            _ => COLUMN,
        };
        let neighbours = if is_sum { 2 } else { (4 / bytes).max(1) };
        let needed = tiles.len() * (neighbours * bytes / bytes.max(4)) as usize;
        Some(Self {
            tiles,
            is_transposed: matrix == "b" || is_sum && shape == Shape::Wide,
            bytes,
            neighbours,
            registers: if !is_sum && form.ty() == F16 { 8 } else { needed },
        })
    }

    fn transfer(&self, form: &Form, is_load: bool) -> Option<String> {
        let Self { bytes, neighbours, .. } = *self;
        // Whether a lane's elements are neighbours in memory too.
        let is_contiguous = (form.modes[0] == Mode::Row) != self.is_transposed;
        let space = if form.space == StateSpace::None { String::new() } else { format!(".{}", form.space.word()) };
        let (address, data) = if is_load { ("#1", "#0") } else { ("#0", "#1") };
        let (line, place) = if is_contiguous { ("row", "column") } else { ("column", "row") };
        let mut text = format!(
            "{{ .reg .b32 row, column, index, stride, byte<4>; .reg .b64 base, own, line<4>; .reg .b16 x, y;
                mov.b32 stride, #2; mov.u32 index, %laneid; shr.u32 row, index, 2; and.b32 column, index, 3;
                mul.lo.u32 column, column, {neighbours}; mad.lo.u32 index, {line}, stride, {place};
                mov.u64 base, {address}; mad.wide.u32 own, index, {bytes}, base;"
        );
        let registers_of_tile = (neighbours * bytes / bytes.max(4)) as usize;
        for (tile, &(row, column)) in self.tiles.iter().enumerate() {
            let (row, column) = (row * 8, column * 4 * neighbours);
            let (line, place) = if is_contiguous { (row, column) } else { (column, row) };
            let mut places = Vec::new();
            for step in 0..if is_contiguous { 1 } else { neighbours } {
                write!(text, "mad.wide.u32 line{step}, stride, {}, own;", (line + step) * bytes).ok()?;
                places.push(format!("[line{step}+{}]", place * bytes));
            }
            let first = tile * registers_of_tile;
            let registers: Vec<_> = (first..first + registers_of_tile).map(|at| format!("{data}.{at}")).collect();
            text += &tile_accesses(is_load, &space, bytes, &places, &registers)?;
        }
        let filled = self.tiles.len() * registers_of_tile;
        for at in filled..self.registers {
            write!(text, "mov.b32 #0.{at}, #0.{};", at % filled).ok()?;
        }
        Some(text + "}")
    }
}

/// Moves a lane's share of a tile, whose elements have so many `bytes`, between its `registers` and its `places` in memory.
fn tile_accesses(is_load: bool, space: &str, bytes: u32, places: &[String], registers: &[String]) -> Option<String> {
    let access = |kind: &str, data: &str, place: &str| match is_load {
        true => format!("ld{space}{kind} {data}, {place};"),
        false => format!("st{space}{kind} {place}, {data};"),
    };
    let whole = if bytes == 8 { ".b64" } else { ".b32" };
    Some(match (places, registers) {
        ([place], [register]) => access(whole, register, place),
        ([place], [low, high]) => access(&format!(".v2{whole}"), &format!("{{{low}, {high}}}"), place),
        ([first, second], [low, high]) => access(whole, low, first) + &access(whole, high, second),
        ([first, second], [register]) => {
            let halves = access(".b16", "x", first) + &access(".b16", "y", second);
            match is_load {
                true => format!("{halves} mov.b32 {register}, {{x, y}};"),
                false => format!("mov.b32 {{x, y}}, {register}; {halves}"),
            }
        }
        (_, [register]) if is_load => {
            let loads = places.iter().enumerate().map(|(at, place)| access(".u8", &format!("byte{at}"), place));
            let pairs = "prmt.b32 byte0, byte0, byte1, 0x40; prmt.b32 byte2, byte2, byte3, 0x40;";
            format!("{} {pairs} prmt.b32 {register}, byte0, byte2, 0x5410;", loads.collect::<String>())
        }
        _ => return None,
    })
}
