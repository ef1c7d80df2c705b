//! The tensor cores' products, and the loads and stores of their fragments.

use heddle_components::machine::{DataType, MatrixShape, Mode, Modifiers, Operation, StateSpace};
use smallvec::SmallVec;

use super::{Selector, is_signed, words_of};
use crate::code::*;
use crate::isa::Op;
use crate::isa::modifiers::matrix;

/// An instruction, and how many words its sum, its left factor and its right factor have.
struct Product {
    op: Op,
    modifiers: u32,
    words: [usize; 3],
}

impl Selector<'_> {
    pub(super) fn select_matrix(&mut self) {
        let form = self.form;
        if form.operation == Operation::Mma {
            return self.multiply_matrices();
        }
        if form.ty() != DataType::B16 || form.shape != MatrixShape::M8n8 {
            return self.refuse();
        }
        let count =
            [(Modifiers::TWO_MATRICES, 2), (Modifiers::FOUR_MATRICES, 4)].iter().find(|(number, _)| form.has(*number));
        let count = count.map_or(1, |&(_, count)| count);
        let modifiers = usize::ilog2(count) | if form.has(Modifiers::TRANSPOSE) { matrix::TRANSPOSE } else { 0 };
        // The lower word of a generic address into shared memory is the address there.
        let inst = match form.operation {
            Operation::LoadMatrix => {
                Inst::new(Op::Ldsm, modifiers, Operand::ABSENT, &self.address(1, StateSpace::Shared))
            }
            Operation::MoveMatrix => Inst::plain(Op::Movm, &[self.word(1, DataType::B32)]),
            _ => {
                let [base, offset] = self.address(0, StateSpace::Shared);
                let data = self.fragment(1, DataType::B32, count, false);
                return self.b.push(Inst::new(Op::Stsm, modifiers, Operand::ABSENT, &[base, offset, data]));
            }
        };
        self.give_fragment(inst, DataType::B32, count);
    }

    /// An operand of so many words, in members of this type.
    fn fragment(&mut self, index: usize, ty: DataType, words: usize, may_be_zero: bool) -> Operand {
        let mut all = SmallVec::<[Operand; 4]>::new();
        for &member in self.members(index) {
            all.extend_from_slice(&self.read(member, ty)[..words_of(ty)]);
        }
        if all.len() != words {
            self.refuse_operands();
            return Operand::ZERO;
        }
        if may_be_zero && all.iter().all(|word| word.is_zero()) {
            Operand::ZERO.wide(words)
        } else {
            self.b.register_vector(&all)
        }
    }

    fn give_fragment(&mut self, mut inst: Inst, ty: DataType, words: usize) {
        let members = self.members(0);
        if members.len() * words_of(ty) != words {
            return self.refuse_operands();
        }
        let result = self.b.new_registers(words);
        inst.results[0] = result;
        self.b.push(inst);
        self.split_members(std::array::from_fn(|word| result.word(word)), members, ty);
    }

    fn multiply_matrices(&mut self) {
        let Some(Product { op, modifiers, words: [sum, left, right] }) = self.product() else { return self.refuse() };
        if op == Op::ImmaSmall {
            self.b.needs(InstructionSet::SmallIntegerMatrices);
        }
        let member = |ty| if matches!(ty, DataType::F32 | DataType::F64) { ty } else { DataType::B32 };
        let (sum_type, factor_type) = (member(self.form.ty()), member(self.form.types[1]));
        let operands = [
            self.fragment(1, factor_type, left, false),
            self.fragment(2, factor_type, right, false),
            self.fragment(3, sum_type, sum, true),
        ];
        self.give_fragment(Inst::new(op, modifiers, Operand::ABSENT, &operands), sum_type, sum);
    }

    fn product(&self) -> Option<Product> {
        use DataType::*;
        use MatrixShape::{M8n8k4, M8n8k16, M16n8k4, M16n8k8, M16n8k16, M16n8k32};
        let form = self.form;
        let [sum, left, right, addend] = form.types;
        if form.modes != [Mode::Row, Mode::Column] || sum != addend {
            return Option::None;
        }
        let (op, modifiers, words) = match (sum, left, right) {
            (F16 | F32, F16, F16) | (F32, Bf16, Bf16) => {
                let types = if sum == F32 { matrix::F32_SUM } else { 0 } | if left == Bf16 { matrix::BF16 } else { 0 };
                let sum = if sum == F32 { 4 } else { 2 };
                match form.shape {
                    M16n8k8 => (Op::HmmaShort, types, [sum, 2, 1]),
                    M16n8k16 => (Op::Hmma, types | matrix::DEPTH_16, [sum, 4, 2]),
                    _ => return Option::None,
                }
            }
            (F32, Tf32, Tf32) => match form.shape {
                M16n8k4 => (Op::HmmaShort, matrix::F32_SUM | matrix::TF32 | matrix::DEPTH_4, [4, 2, 1]),
                M16n8k8 => (Op::Hmma, matrix::F32_SUM | matrix::TF32, [4, 4, 2]),
                _ => return Option::None,
            },
            (S32, S8 | U8, S8 | U8) => {
                let flags = [
                    (is_signed(left), matrix::A_SIGNED),
                    (is_signed(right), matrix::B_SIGNED),
                    (form.has(Modifiers::SATURATE_FINITE), matrix::SATURATE),
                ];
                let types: u32 = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).sum();
                match form.shape {
                    M8n8k16 => (Op::ImmaSmall, types, [2, 1, 1]),
                    M16n8k16 => (Op::ImmaShort, types | matrix::ROWS_16, [4, 2, 1]),
                    M16n8k32 => (Op::Imma, types | matrix::ROWS_16 | matrix::DEPTH_32, [4, 4, 2]),
                    _ => return Option::None,
                }
            }
            (F64, F64, F64) if form.shape == M8n8k4 => (Op::Dmma, super::float::rounding_of(form.rounding), [4, 2, 2]),
            _ => return Option::None,
        };
        Some(Product { op, modifiers, words })
    }
}
