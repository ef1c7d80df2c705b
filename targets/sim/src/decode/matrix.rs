//! The matrix instructions of one warp: `ldmatrix`, `stmatrix`, `movmatrix`, `mma` and `wmma`.

use super::{Decoded, Modifiers};
use crate::program::{Flags, Layout, Matrix, Op, Product};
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

pub(super) fn decode(name: &str, m: &mut Modifiers) -> Decoded {
    m.take("sync").then_some(())?;
    m.take("aligned");
    let (matrix, operands) = match name {
        "mma" => (product(m, false)?, "DSSS"),
        "wmma" if m.take("mma") => (product(m, true)?, "DSSS"),
        "wmma" => fragment(m)?,
        _ => {
            (m.take("m8n8") && m.take("b16")).then_some(())?;
            m.flag("trans", Flags::TRANSPOSE);
            m.space();
            m.mode.count = if name == "movmatrix" { 1 } else { m.choose(&[("x1", 1), ("x2", 2), ("x4", 4)])? };
            m.vectors = [m.mode.count; 4];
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
pub fn fragment_registers(layout: Layout, ty: Type, elements: u16, is_factor: bool) -> u8 {
    let threads = match layout {
        // These hold each element more than once.
        Layout::Linear if is_factor && ty.format() == Some(Format::F16) => return 8,
        Layout::QuadPairs => 8,
        _ => 32,
    };
    (u32::from(elements) * ty.width() / threads / ty.width().max(32)).try_into().unwrap_or(0)
}

fn element(m: &mut Modifiers) -> Option<Type> {
    m.find(Type::named).filter(|ty| ty.elements == 1 && ty.bits <= 64)
}

fn fragment(m: &mut Modifiers) -> Option<(Matrix, &'static str)> {
    let [rows, columns, depth] = m.choose(&SHAPES)?;
    let which = m.one_of(&["a", "b", "c", "d"])?;
    let size = [[rows, depth], [depth, columns], [rows, columns]][usize::from(which.min(2))];
    let _ = m.flag("col", Flags::TRANSPOSE) || m.take("row");
    m.space();
    m.mode.ty = element(m)?;
    m.mode.count =
        Some(fragment_registers(Layout::Linear, m.mode.ty, size[0] * size[1], which < 2)).filter(|&n| n > 0)?;
    m.vectors = [m.mode.count; 4];
    match which {
        3 => (m.take("store") && m.mode.ty.bits >= 8).then_some((Matrix::StoreFragment(size), "aSo")),
        _ => m.take("load").then_some((Matrix::LoadFragment(size), "Dao")),
    }
}

/// The variant is 1 where single bits are combined by `xor` and not multiplied.
fn product(m: &mut Modifiers, is_wmma: bool) -> Option<Matrix> {
    let shape @ [rows, columns, depth] = m.choose(&SHAPES)?;
    let orders = [m.one_of(&["row", "col"])?, m.one_of(&["row", "col"])?];
    let half = Type::named("f16")?;
    let (d, second) = (element(m)?, element(m)?);
    let (a, b, c) = match element(m) {
        Some(b) => (second, b, element(m)?),
        None => (half, half, second),
    };
    let layout = match shape {
        _ if is_wmma => Layout::Linear,
        _ if a.bits != b.bits || c.bits.min(d.bits) < 16 => return None,
        [8, 8, 4] if a == half && c.bits.max(d.bits) <= 32 => Layout::QuadPairs,
        [8 | 16, 8, _] if orders == [0, 1] && depth * u16::from(a.bits) >= 128 => Layout::Quads,
        _ => return None,
    };
    m.mode.flags.set(Flags::TRANSPOSE, orders[0] == 1);
    m.mode.flags.set(Flags::TRANSPOSE_SECOND, orders[1] == 1);
    m.flag("satfinite", Flags::FINITE);
    m.rounding();
    if m.take("popc") {
        m.mode.variant = m.one_of(&["and", "xor"])?;
    }
    (m.mode.ty, m.mode.from) = (d, c);
    let area = rows * columns;
    let matrices = [(d, area, false), (a, rows * depth, true), (b, depth * columns, true), (c, area, false)];
    m.vectors = matrices.map(|(ty, elements, is_factor)| fragment_registers(layout, ty, elements, is_factor));
    (!m.vectors.contains(&0)).then_some(Matrix::Product(Product { shape, a, b, layout }))
}
