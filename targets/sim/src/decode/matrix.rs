//! The matrix instructions of one warp: `ldmatrix`, `stmatrix`, `movmatrix`, `mma` and `wmma`.

use super::{Decoded, Modifiers};
use crate::program::{Flags, FragmentLayout, Matrix, Op, Product};
use crate::rounding::Format;
use crate::types::Type;

/// Every shape that PTX has.
#[rustfmt::skip]
const SHAPES: [(&str, [u16; 3]); 15] = [
    ("m8n8k4", [8, 8, 4]), ("m8n8k16", [8, 8, 16]), ("m8n8k32", [8, 8, 32]), ("m8n8k128", [8, 8, 128]),
    ("m16n8k4", [16, 8, 4]), ("m16n8k8", [16, 8, 8]), ("m16n8k16", [16, 8, 16]), ("m16n8k32", [16, 8, 32]),
    ("m16n8k64", [16, 8, 64]), ("m16n8k128", [16, 8, 128]), ("m16n8k256", [16, 8, 256]),
    ("m16n16k8", [16, 16, 8]), ("m16n16k16", [16, 16, 16]), ("m32n8k16", [32, 8, 16]), ("m8n32k16", [8, 32, 16]),
];

pub(super) fn decode(name: &str, modifiers: &mut Modifiers) -> Decoded {
    modifiers.require("sync")?;
    modifiers.take("aligned");
    let (matrix, operands) = match name {
        "mma" => (product(modifiers, false)?, "DSSS"),
        "wmma" if modifiers.take("mma") => (product(modifiers, true)?, "DSSS"),
        "wmma" => fragment(modifiers)?,
        _ => {
            modifiers.require("m8n8")?;
            modifiers.require("b16")?;
            modifiers.flag("trans", Flags::TRANSPOSE);
            modifiers.space();
            modifiers.mode.count =
                if name == "movmatrix" { 1 } else { modifiers.choose(&[("x1", 1), ("x2", 2), ("x4", 4)])? };
            modifiers.vectors = [modifiers.mode.count; 4];
            match name {
                "ldmatrix" => (Matrix::Load, "Da"),
                "stmatrix" => (Matrix::Store, "aS"),
                _ => (Matrix::Transpose, "DS"),
            }
        }
    };
    Some((Op::Matrix(matrix), operands))
}

/// How many registers each thread has for a matrix of `elements`. Zero means that the shape does not fit the type.
pub fn fragment_registers(layout: FragmentLayout, ty: Type, elements: u16, is_factor: bool) -> u8 {
    let threads = match layout {
        // These hold each element more than once.
        FragmentLayout::Linear if is_factor && ty.format() == Some(Format::F16) => return 8,
        FragmentLayout::QuadPairs => 8,
        _ => 32,
    };
    (u32::from(elements) * ty.width() / threads / ty.width().max(32)).try_into().unwrap_or(0)
}

fn element(modifiers: &mut Modifiers) -> Option<Type> {
    modifiers.find(Type::named).filter(|ty| ty.elements == 1 && ty.bits <= 64)
}

/// `wmma.load` and `wmma.store`.
fn fragment(modifiers: &mut Modifiers) -> Option<(Matrix, &'static str)> {
    let [rows, columns, depth] = modifiers.choose(&SHAPES)?;
    let matrix = modifiers.one_of(&["a", "b", "c", "d"])?;
    let size @ [height, width] = match matrix {
        "a" => [rows, depth],
        "b" => [depth, columns],
        _ => [rows, columns],
    };
    modifiers.any_flag(&[("col", Flags::TRANSPOSE), ("row", Flags::empty())]);
    modifiers.space();
    let ty = element(modifiers)?;
    let registers = fragment_registers(FragmentLayout::Linear, ty, height * width, matches!(matrix, "a" | "b"));
    if registers == 0 {
        return None;
    }
    modifiers.mode.ty = ty;
    modifiers.mode.count = registers;
    modifiers.vectors = [registers; 4];
    if matrix == "d" {
        (modifiers.take("store") && ty.bits >= 8).then_some((Matrix::StoreFragment(size), "aSo"))
    } else {
        modifiers.take("load").then_some((Matrix::LoadFragment(size), "Dao"))
    }
}

/// `mma` and `wmma.mma`.
fn product(modifiers: &mut Modifiers, is_wmma: bool) -> Option<Matrix> {
    let shape @ [rows, columns, depth] = modifiers.choose(&SHAPES)?;
    let a_order = modifiers.one_of(&["row", "col"])?;
    let b_order = modifiers.one_of(&["row", "col"])?;
    let half = Type::named("f16")?;
    let d = element(modifiers)?;
    let second = element(modifiers)?;
    let (a, b, c) = match element(modifiers) {
        Some(b) => (second, b, element(modifiers)?),
        None => (half, half, second),
    };
    let layout = match shape {
        _ if is_wmma => FragmentLayout::Linear,
        _ if a.bits != b.bits || c.bits.min(d.bits) < 16 => return None,
        [8, 8, 4] if a == half && c.bits.max(d.bits) <= 32 => FragmentLayout::QuadPairs,
        [8 | 16, 8, _] if a_order == "row" && b_order == "col" && depth * u16::from(a.bits) >= 128 => {
            FragmentLayout::Quads
        }
        _ => return None,
    };
    modifiers.mode.flags.set(Flags::TRANSPOSE, a_order == "col");
    modifiers.mode.flags.set(Flags::TRANSPOSE_SECOND, b_order == "col");
    modifiers.flag("satfinite", Flags::FINITE);
    modifiers.rounding();
    let uses_xor = modifiers.take("popc") && modifiers.one_of(&["and", "xor"])? == "xor";
    modifiers.mode.ty = d;
    modifiers.mode.from = c;
    let area = rows * columns;
    let matrices = [(d, area, false), (a, rows * depth, true), (b, depth * columns, true), (c, area, false)];
    modifiers.vectors = matrices.map(|(ty, elements, is_factor)| fragment_registers(layout, ty, elements, is_factor));
    (!modifiers.vectors.contains(&0)).then_some(Matrix::Product(Product { shape, a, b, layout, uses_xor }))
}
