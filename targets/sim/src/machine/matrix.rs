//! Matrices that a warp holds between its threads.
//!
//! PTX leaves the order and the precision of a product's sums open. Here they are done in `f64`, and rounded once.

use super::Result;
use super::access::{read, write};
use super::memory::Access;
use super::warp::Turn;
use crate::decode::fragment_registers;
use crate::program::{Flags, Instruction, Layout, Matrix, Mode, Product};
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

impl Turn<'_, '_> {
    pub fn matrix(&mut self, instruction: &Instruction, matrix: Matrix) -> Result<()> {
        let (program, mode) = (self.machine.program, &instruction.mode);
        let rows = program.list(instruction, mode.count.into());
        let turned = |tile| if mode.has(Flags::TRANSPOSE) { transposed(tile) } else { tile };
        match matrix {
            Matrix::Load | Matrix::Store => {
                // Each of the first lanes gives the address of one row. A result may overwrite one.
                let addresses: [u64; 32] = std::array::from_fn(|lane| self.address(instruction, lane));
                let access = if matches!(matrix, Matrix::Load) { Access::Load } else { Access::Store };
                for (index, &row) in rows.iter().enumerate() {
                    let mut tile = turned(self.gather_tile(row));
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
                        self.scatter_tile(row, turned(tile));
                    }
                }
            }
            Matrix::Transpose => {
                self.scatter_tile(rows[0], transposed(self.gather_tile(program.list(instruction, 2)[1])))
            }
            Matrix::LoadFragment(size) => self.move_fragment(instruction, size, Access::Load)?,
            Matrix::StoreFragment(size) => self.move_fragment(instruction, size, Access::Store)?,
            Matrix::Product(product) => self.multiply(instruction, product),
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
        let (register, place) = (index / fragment.per_register(), index % fragment.per_register());
        self.warp.get(lane, fragment.rows[register]) >> (place * usize::from(fragment.ty.bits)) & fragment.ty.mask()
    }

    /// Elements must be set in order.
    fn set_element(&mut self, fragment: Fragment, lane: usize, index: usize, value: u64) {
        let (row, place) = (fragment.rows[index / fragment.per_register()], index % fragment.per_register());
        let earlier = if place == 0 { 0 } else { self.warp.get(lane, row) };
        self.warp.set(lane, row, earlier | (value & fragment.ty.mask()) << (place * usize::from(fragment.ty.bits)));
    }

    /// `wmma.load` and `wmma.store`.
    fn move_fragment(&mut self, instruction: &Instruction, size: [u16; 2], access: Access) -> Result<()> {
        let (mode, [height, width]) = (&instruction.mode, size.map(usize::from));
        let fragment = Fragment { ty: mode.ty, rows: self.machine.program.list(instruction, mode.count.into()) };
        let by_columns = mode.has(Flags::TRANSPOSE);
        for lane in 0..32 {
            let (base, given) = (self.address(instruction, lane), self.warp.get(lane, instruction.sources[1]) as u32);
            let stride = if mode.given == 2 { given as usize } else { [width, height][usize::from(by_columns)] };
            for index in 0..fragment.len() {
                let linear = (lane * fragment.len() + index) % (height * width);
                let (row, column) = (linear / width, linear % width);
                let bit =
                    if by_columns { column * stride + row } else { row * stride + column } * usize::from(mode.ty.bits);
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

    fn multiply(&mut self, instruction: &Instruction, product: Product) {
        let (mode, [m, n, k]) = (&instruction.mode, product.shape);
        let mut rest = &self.machine.program.lists[instruction.list as usize..];
        let matrices =
            [(mode.ty, m * n, false), (product.a, m * k, true), (product.b, k * n, true), (mode.from, m * n, false)];
        let [d, a, b, c] = matrices.map(|(ty, elements, is_factor)| {
            let rows;
            (rows, rest) = rest.split_at(fragment_registers(product.layout, ty, elements, is_factor).into());
            Fragment { ty, rows }
        });
        let [m, n, k] = product.shape.map(usize::from);
        let products = if product.layout == Layout::QuadPairs { 4 } else { 1 };
        let gather = |fragment: Fragment, role: Role, height: usize, width: usize| {
            let mut matrix = vec![0.0; products * height * width];
            for (lane, index) in (0..32).flat_map(|lane| (0..fragment.len()).map(move |index| (lane, index))) {
                let bits = self.element(fragment, lane, index);
                matrix[position(&product, mode, role, fragment, lane, index)] = fragment
                    .ty
                    .format()
                    .map_or_else(|| fragment.ty.extend(bits) as i64 as f64, |format| format.value(bits));
            }
            matrix
        };
        let (left, right, sums) = (gather(a, Role::A, m, k), gather(b, Role::B, k, n), gather(c, Role::Sum, m, n));
        for (lane, index) in (0..32).flat_map(|lane| (0..d.len()).map(move |index| (lane, index))) {
            let place = position(&product, mode, Role::Sum, d, lane, index);
            let (line, column) = (place / n, place % n);
            let terms = left[line * k..][..k].iter().zip(right[line / m * k * n + column..].iter().step_by(n));
            let sum = terms.fold(sums[place], |sum, (&x, &y)| match d.ty {
                Type::F64 => {
                    f64::from_bits(Format::F64.round(Exact::fused(x, y, sum, mode.rounding), mode.rounding, false))
                }
                _ if mode.variant == 1 => sum + (x - y).abs(),
                _ => sum + x * y,
            });
            let bits = match d.ty.format() {
                Some(format) => format.round(sum.into(), mode.rounding, mode.has(Flags::FINITE)),
                None if mode.has(Flags::FINITE) => d.ty.saturate(sum as i128),
                None => sum as i64 as u64,
            };
            self.set_element(d, lane, index, bits);
        }
    }
}

/// Where an element of a fragment lies in its matrix, by rows. Several matrices lie one after another.
fn position(product: &Product, mode: &Mode, role: Role, fragment: Fragment, lane: usize, index: usize) -> usize {
    let [m, n, k] = product.shape.map(usize::from);
    let [height, width] = [[m, k], [k, n], [m, n]][role as usize];
    let (quad, member) = (lane / 4, lane % 4);
    let (row, column) = match product.layout {
        Layout::Linear => return (lane * fragment.len() + index) % (height * width),
        Layout::Quads => {
            let (register, place) = (index / fragment.per_register(), index % fragment.per_register());
            let along = |step: usize| (4 * step + member) * fragment.per_register() + place;
            match role {
                Role::A => (quad + 8 * (register % (m / 8)), along(register / (m / 8))),
                Role::B => (along(register), quad),
                Role::Sum => (quad + 8 * (index / 2), 2 * member + index % 2),
            }
        }
        Layout::QuadPairs => {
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
