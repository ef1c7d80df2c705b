//! Matrices that a warp holds between its threads.
//!
//! PTX leaves the order and the precision of a product's sums open. Here they are done in `f64`, and rounded once.

use super::access::{Access, read, write};
use super::{Result, Turn};
use crate::decode::fragment_registers;
use crate::program::{Flags, FragmentLayout, Instruction, Matrix, Mode, Product};
use crate::rounding::{Exact, Format};
use crate::types::Type;

/// Eight rows of eight 16-bit elements.
type Tile = [[u16; 8]; 8];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    A,
    B,
    Sum,
}

impl Role {
    /// The height and the width of that matrix of a product.
    fn size(self, product: &Product) -> [usize; 2] {
        let [m, n, k] = product.shape.map(usize::from);
        match self {
            Self::A => [m, k],
            Self::B => [k, n],
            Self::Sum => [m, n],
        }
    }
}

/// One thread's share of a matrix.
#[derive(Clone, Copy)]
struct Fragment<'p> {
    ty: Type,
    rows: &'p [u32],
}

impl Fragment<'_> {
    fn per_register(&self) -> usize {
        (32 / usize::from(self.ty.bits)).max(1)
    }

    fn len(&self) -> usize {
        self.rows.len() * self.per_register()
    }
}

fn transposed(tile: Tile) -> Tile {
    std::array::from_fn(|row| std::array::from_fn(|column| tile[column][row]))
}

impl<'p> Turn<'_, 'p> {
    pub fn matrix(&mut self, instruction: &Instruction, matrix: Matrix) -> Result<()> {
        match matrix {
            Matrix::Load => self.move_tiles(instruction, Access::Load)?,
            Matrix::Store => self.move_tiles(instruction, Access::Store)?,
            Matrix::Transpose => {
                let rows = self.machine.program.list(instruction, 2);
                self.scatter_tile(rows[0], transposed(self.gather_tile(rows[1])));
            }
            Matrix::LoadFragment(size) => self.move_fragment(instruction, size, Access::Load)?,
            Matrix::StoreFragment(size) => self.move_fragment(instruction, size, Access::Store)?,
            Matrix::Product(product) => self.multiply(instruction, product),
        }
        Ok(())
    }

    /// `ldmatrix` and `stmatrix`.
    fn move_tiles(&mut self, instruction: &Instruction, access: Access) -> Result<()> {
        let mode = &instruction.mode;
        let oriented = |tile| if mode.has(Flags::TRANSPOSE) { transposed(tile) } else { tile };
        // Each of the first lanes gives the address of one line. A result may overwrite one.
        let addresses: [u64; 32] = std::array::from_fn(|lane| self.address(instruction, lane));
        for (index, &row) in self.machine.program.list(instruction, mode.count.into()).iter().enumerate() {
            let mut tile = oriented(self.gather_tile(row));
            for (line, lane) in tile.iter_mut().zip(8 * index..) {
                let bytes = self.access(mode.space, addresses[lane], 16, access, lane)?;
                for (element, bytes) in line.iter_mut().zip(bytes.chunks_mut(2)) {
                    match access {
                        Access::Load => *element = read(bytes) as u16,
                        _ => write(bytes, (*element).into()),
                    }
                }
            }
            if access == Access::Load {
                self.scatter_tile(row, oriented(tile));
            }
        }
        Ok(())
    }

    fn gather_tile(&self, row: u32) -> Tile {
        let element =
            |line: usize, column: usize| (self.warp.get(4 * line + column / 2, row) >> (column % 2 * 16)) as u16;
        std::array::from_fn(|line| std::array::from_fn(|column| element(line, column)))
    }

    fn scatter_tile(&mut self, row: u32, tile: Tile) {
        for (lane, pair) in tile.as_flattened().chunks(2).enumerate() {
            self.warp.set(lane, row, u64::from(pair[0]) | u64::from(pair[1]) << 16);
        }
    }

    fn element(&self, fragment: Fragment, lane: usize, index: usize) -> u64 {
        let register = index / fragment.per_register();
        let place = index % fragment.per_register();
        self.warp.get(lane, fragment.rows[register]) >> (place * usize::from(fragment.ty.bits)) & fragment.ty.mask()
    }

    /// Elements must be set in order.
    fn set_element(&mut self, fragment: Fragment, lane: usize, index: usize, value: u64) {
        let row = fragment.rows[index / fragment.per_register()];
        let place = index % fragment.per_register();
        let earlier = if place == 0 { 0 } else { self.warp.get(lane, row) };
        self.warp.set(lane, row, earlier | (value & fragment.ty.mask()) << (place * usize::from(fragment.ty.bits)));
    }

    /// `wmma.load` and `wmma.store`.
    fn move_fragment(&mut self, instruction: &Instruction, size: [u16; 2], access: Access) -> Result<()> {
        let mode = &instruction.mode;
        let [height, width] = size.map(usize::from);
        let fragment = Fragment { ty: mode.ty, rows: self.machine.program.list(instruction, mode.count.into()) };
        let by_columns = mode.has(Flags::TRANSPOSE);
        for lane in 0..32 {
            let base = self.address(instruction, lane);
            let given = self.warp.get(lane, instruction.sources[1]) as u32;
            let dense_stride = if by_columns { height } else { width };
            let stride = if mode.source_count == 2 { given as usize } else { dense_stride };
            for index in 0..fragment.len() {
                let linear = (lane * fragment.len() + index) % (height * width);
                let row = linear / width;
                let column = linear % width;
                let element = if by_columns { column * stride + row } else { row * stride + column };
                let bit = element * usize::from(mode.ty.bits);
                let held = self.element(fragment, lane, index);
                let bytes =
                    self.access(mode.space, base.wrapping_add(bit as u64 / 8), mode.ty.bytes(), access, lane)?;
                if access == Access::Store {
                    write(bytes, held);
                } else {
                    let value = read(bytes) >> (bit % 8);
                    self.set_element(fragment, lane, index, value);
                }
            }
        }
        Ok(())
    }

    /// The four operands of a product, in the order D, A, B and C.
    fn fragments(&self, instruction: &Instruction, product: &Product) -> [Fragment<'p>; 4] {
        let [m, n, k] = product.shape;
        let mut rest = &self.machine.program.lists[instruction.list as usize..];
        let mut take = |ty, elements, role| {
            let (rows, after) =
                rest.split_at(fragment_registers(product.layout, ty, elements, role != Role::Sum).into());
            rest = after;
            Fragment { ty, rows }
        };
        [
            take(instruction.mode.ty, m * n, Role::Sum),
            take(product.a, m * k, Role::A),
            take(product.b, k * n, Role::B),
            take(instruction.mode.from, m * n, Role::Sum),
        ]
    }

    /// The whole matrix that the lanes' fragments make up, by rows.
    fn gather_matrix(&self, product: &Product, mode: &Mode, role: Role, fragment: Fragment) -> Vec<f64> {
        let [height, width] = role.size(product);
        let count = if product.layout == FragmentLayout::QuadPairs { 4 } else { 1 };
        let mut matrix = vec![0.0; count * height * width];
        for lane in 0..32 {
            for index in 0..fragment.len() {
                let bits = self.element(fragment, lane, index);
                matrix[position(product, mode, role, fragment, lane, index)] = match fragment.ty.format() {
                    Some(format) => format.value(bits),
                    None => fragment.ty.extend(bits) as i64 as f64,
                };
            }
        }
        matrix
    }

    fn multiply(&mut self, instruction: &Instruction, product: Product) {
        let mode = &instruction.mode;
        let [m, n, k] = product.shape.map(usize::from);
        let [d, a, b, c] = self.fragments(instruction, &product);
        let left = self.gather_matrix(&product, mode, Role::A, a);
        let right = self.gather_matrix(&product, mode, Role::B, b);
        let addends = self.gather_matrix(&product, mode, Role::Sum, c);
        let accumulate = |sum: f64, x: f64, y: f64| match d.ty {
            Type::F64 => {
                f64::from_bits(Format::F64.round(Exact::fused(x, y, sum, mode.rounding), mode.rounding, false))
            }
            _ if product.uses_xor => sum + (x - y).abs(),
            _ => sum + x * y,
        };
        for lane in 0..32 {
            for index in 0..d.len() {
                let place = position(&product, mode, Role::Sum, d, lane, index);
                let row = place / n;
                // Where there are several products, the row says which.
                let column_start = (row / m) * k * n + place % n;
                let mut sum = addends[place];
                for step in 0..k {
                    sum = accumulate(sum, left[row * k + step], right[column_start + step * n]);
                }
                let bits = match d.ty.format() {
                    Some(format) => format.round(sum.into(), mode.rounding, mode.has(Flags::FINITE)),
                    None if mode.has(Flags::FINITE) => d.ty.saturate(sum as i128),
                    None => sum as i64 as u64,
                };
                self.set_element(d, lane, index, bits);
            }
        }
    }
}

/// Where an element of a fragment lies in its matrix, by rows. Several matrices lie one after another.
fn position(product: &Product, mode: &Mode, role: Role, fragment: Fragment, lane: usize, index: usize) -> usize {
    let [height, width] = role.size(product);
    let quad = lane / 4;
    let member = lane % 4;
    let (row, column) = match product.layout {
        FragmentLayout::Linear => return (lane * fragment.len() + index) % (height * width),
        FragmentLayout::Quads => {
            let register = index / fragment.per_register();
            let place = index % fragment.per_register();
            let along = |step: usize| (4 * step + member) * fragment.per_register() + place;
            match role {
                Role::A => (quad + 8 * (register % (height / 8)), along(register / (height / 8))),
                Role::B => (along(register), quad),
                Role::Sum => (quad + 8 * (index / 2), 2 * member + index % 2),
            }
        }
        FragmentLayout::QuadPairs => {
            let half = lane / 16 * 4;
            let (row, column) = match role {
                Role::A if mode.has(Flags::TRANSPOSE) => (index + half, member),
                Role::B if mode.has(Flags::TRANSPOSE_SECOND) => (index, member + half),
                Role::B => (member, index + half),
                Role::Sum if fragment.ty.bits == 32 => ((lane & 1) + (index & 2) + half, (index & 5) + (lane & 2)),
                _ => (member + half, index),
            };
            (quad % 4 * height + row, column)
        }
    };
    row * width + column
}
