//! The instructions that the lanes of a warp run together: exchanges, and those on matrices.

use super::super::access::{Access as Kind, read, write};
use super::super::{Result, stop};
use super::Turn;
use super::state::{JUNK, Warp};
use crate::FailureKind;
use crate::cubin::instruction::*;
use crate::program::lanes;
use crate::rounding::{Exact, Rounding};
use crate::types::Type;

impl Warp {
    /// Each lane takes its operands from its own instruction.
    pub fn exchange(&mut self, exchange: Exchange, active: u32, instructions: &[&Instruction; 32]) {
        let operand = |index: usize, lane: usize| self.get(instructions[lane].sources[index], lane);
        let offered: [u128; 32] =
            std::array::from_fn(|lane| if active >> lane & 1 != 0 { operand(0, lane) } else { JUNK.into() });
        let having =
            |value: u128| lanes(active).filter(|&lane| offered[lane] == value).fold(0u32, |all, lane| all | 1 << lane);
        let mut results = [[0; 2]; 32];
        for lane in lanes(active) {
            results[lane] = match exchange {
                Exchange::Shuffle(mode) => {
                    let (own, named, bounds) = (lane as i32, operand(1, lane) as i32 & 31, operand(2, lane) as i32);
                    let fixed = bounds >> 8 & 31;
                    let last = own & fixed | bounds & 31 & !fixed;
                    let source =
                        [own & fixed | named & !fixed, own - named, own + named, own ^ named][usize::from(mode)];
                    let is_valid = if mode == 1 { source >= last } else { source <= last };
                    [offered[if is_valid { source as usize } else { lane }], is_valid.into()]
                }
                Exchange::Vote(mode) => {
                    let ayes = having(1);
                    [ayes.into(), [ayes == active, ayes != 0, ayes == active || ayes == 0][usize::from(mode)].into()]
                }
                Exchange::Match { wants_all } => {
                    let same = having(offered[lane]);
                    [if wants_all && same != active { 0 } else { same.into() }, (same == active).into()]
                }
                Exchange::Reduce(operation, is_signed) => {
                    let values = lanes(active)
                        .map(|lane| if is_signed { i64::from(offered[lane] as i32) } else { offered[lane] as i64 });
                    let total =
                        values.reduce(|a, b| [a & b, a | b, a ^ b, a + b, a.min(b), a.max(b)][usize::from(operation)]);
                    [total.unwrap_or(0) as u128, 0]
                }
            };
        }
        lanes(active).for_each(|lane| self.give(instructions[lane], lane, results[lane]));
    }

    /// The element at a place along a line of a fragment with `lines` lines. Those are rows, or for the right factor
    /// columns. Four lanes share a line, and each has a run of `run` neighbours at a time.
    fn element(&self, fragment: Operand, ty: Type, (lines, run): (usize, usize), line: usize, place: usize) -> f64 {
        let lane = line % 8 * 4 + place / run % 4;
        let index = (place / (4 * run) * (lines / 8) + line / 8) * run + place % run;
        let bits = (self.get(fragment, lane) >> (index * usize::from(ty.bits))) as u64 & ty.mask();
        ty.format().map_or(ty.integer(bits) as f64, |format| format.value(bits))
    }
}

/// The row and the column of the cell of an 8 by 8 matrix that is one half of a lane's register.
fn cell(lane: usize, half: usize, transposes: bool) -> (usize, usize) {
    let (row, column) = (lane / 4, lane % 4 * 2 + half);
    if transposes { (column, row) } else { (row, column) }
}

impl Turn<'_, '_> {
    pub(super) fn matrix(&mut self, instruction: &Instruction, matrix: Matrix, active: u32) -> Result<()> {
        if active != u32::MAX {
            return stop(
                FailureKind::Fault,
                active.trailing_zeros() as usize,
                "only part of the warp comes to a matrix instruction",
            );
        }
        let sources = &instruction.sources;
        let mut results = [0u128; 32];
        match matrix {
            Matrix::Load { transposes } | Matrix::Store { transposes } => {
                self.move_matrices(instruction, transposes, &mut results)?
            }
            Matrix::Transpose => {
                for (lane, half) in (0..32).flat_map(|lane| [(lane, 0), (lane, 1)]) {
                    let (row, column) = cell(lane, half, true);
                    results[lane] |=
                        (self.warp.get(sources[0], row * 4 + column / 2) >> (column % 2 * 16) & 0xffff) << (16 * half);
                }
            }
            Matrix::Multiply { rows, depth, sum: ty, left, right, saturates } => {
                let (rows, run) = (usize::from(rows), (32 / usize::from(left.bits)).max(1));
                for (lane, index) in (0..32).flat_map(|lane| (0..rows / 4).map(move |index| (lane, index))) {
                    let (row, column) = (lane / 4 + index / 2 * 8, lane % 4 * 2 + index % 2);
                    let addend = self.warp.element(sources[2], ty, (rows, 2), row, column);
                    let sum = (0..depth.into()).fold(addend, |sum, k| {
                        self.warp
                            .element(sources[0], left, (rows, run), row, k)
                            .mul_add(self.warp.element(sources[1], right, (8, run), column, k), sum)
                    });
                    let bits = match ty.format() {
                        Some(format) => format.round(Exact::from(sum), Rounding::Nearest, false),
                        None if saturates => ty.saturate(sum as i128),
                        None => sum as i64 as u64,
                    };
                    results[lane] |= u128::from(bits & ty.mask()) << (index * usize::from(ty.bits));
                }
            }
        }
        results.into_iter().enumerate().for_each(|(lane, result)| self.warp.give(instruction, lane, [result, 0]));
        Ok(())
    }

    /// Each run of eight lanes gives the addresses of one matrix's rows.
    fn move_matrices(&mut self, instruction: &Instruction, transposes: bool, loaded: &mut [u128; 32]) -> Result<()> {
        let stored = instruction.sources.get(1).copied();
        let Some(Operand::Register(_, count, _)) = stored.or(instruction.results.first().copied()) else {
            return Ok(());
        };
        for (matrix, row) in (0..count.into()).flat_map(|matrix| (0..8).map(move |row| (matrix, row))) {
            let owner = 8 * matrix + row;
            let values: [u128; 32] = std::array::from_fn(|lane| stored.map_or(0, |stored| self.warp.get(stored, lane)));
            let address = self.warp.get(instruction.sources[0], owner) as u64;
            let bytes =
                self.reach(Place::Shared, address, 16, if stored.is_some() { Kind::Store } else { Kind::Load }, owner)?;
            for (lane, half) in (0..32)
                .flat_map(|lane| [(lane, 0), (lane, 1)])
                .filter(|&(lane, half)| cell(lane, half, transposes).0 == row)
            {
                let (bytes, shift) = (&mut bytes[2 * cell(lane, half, transposes).1..][..2], 32 * matrix + 16 * half);
                if stored.is_some() {
                    write(bytes, (values[lane] >> shift) as u64)
                } else {
                    loaded[lane] |= u128::from(read(bytes)) << shift
                }
            }
        }
        Ok(())
    }
}
