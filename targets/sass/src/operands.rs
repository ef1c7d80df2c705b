//! Makes each operand one that its place in the instruction can hold.
//!
//! A kernel's parameters go into uniform registers, which all lanes share. Each of those is written once, on entry, so
//! it holds its value however the lanes diverge. What must be in an ordinary register is put there once in each block.

use heddle_components::prelude::FastMap;

use crate::code::*;
use crate::isa::abi::{self, bank};
use crate::isa::modifiers::{access, compare, logic};
use crate::isa::{Op, Slot, Traits};

#[derive(Default)]
pub struct OperandBuffers {
    /// The uniform pair that holds each 8 bytes of bank 0, in the order of first use.
    uniforms: Vec<u32>,
    uniform_of: FastMap<u32, u32>,
    /// The register that holds each value, and the block that put it there.
    loaded: FastMap<Operand, (Operand, usize)>,
    loop_ends: Vec<u32>,
}

struct Fitter<'f> {
    code: &'f mut Code,
    buffers: &'f mut OperandBuffers,
    block: usize,
    location: u32,
}

pub fn fit_operands(code: &mut Code, buffers: &mut OperandBuffers) {
    buffers.uniforms.clear();
    buffers.uniform_of.clear();
    buffers.loaded.clear();
    code.estimate_loop_depths(&mut buffers.loop_ends);
    code.rewrite_blocks(|code, block, insts| {
        let mut fitter = Fitter { code, buffers, block, location: 0 };
        for inst in insts.iter().filter(|inst| inst.op != Op::Removed) {
            if inst
                .sources
                .iter()
                .all(|source| source.is_allocated() || source.fits_register_field() || source.kind == Kind::True)
                && !inst.op.is(Traits::PSEUDO)
            {
                fitter.code.insts.push(*inst);
            } else {
                fitter.fit(*inst);
            }
        }
    });

    let location = code.insts[0].location;
    let loads = buffers.uniforms.iter().zip(0..).map(|(&offset, index)| {
        let load =
            Inst::new(Op::Uldc, access::PAIR, uniform_pair(index), &[Operand::ABSENT, Operand::immediate(offset)]);
        Inst { location, ..load }
    });
    code.insts.splice(0..0, loads);
    let added = buffers.uniforms.len() as u32;
    for (index, block) in code.blocks.iter_mut().enumerate() {
        block.start += if index == 0 { 0 } else { added };
        block.end += added;
    }
}

/// They are handed out from the top down, since a call into the driver keeps the upper ones.
fn uniform_pair(index: u32) -> Operand {
    Operand::new(Kind::Uniform, abi::DESCRIPTOR_REGISTER - 2 - 2 * index).wide(2)
}

impl Fitter<'_> {
    fn push(&mut self, inst: Inst) {
        self.code.insts.push(Inst { location: self.location, ..inst });
    }

    fn fit(&mut self, mut inst: Inst) {
        self.location = inst.location;
        let row = inst.op.row();
        if inst.op == Op::Mov && inst.sources[0].kind == Kind::Constant {
            return self.load_constant(inst.results[0], inst.sources[0]);
        }
        if row.sources[0] == Slot::A {
            arrange(&mut inst);
        }
        // Where B and C could each stay, an immediate does.
        let prefers_c = inst.sources[2].kind == Kind::Immediate && inst.sources[1].kind == Kind::Constant;
        let mut has_room = true;
        for index in if prefers_c { [0, 2, 1, 3] } else { [0, 1, 2, 3] } {
            let operand = inst.sources[index];
            let is_frame_for_call = operand.kind == Kind::Fixed && row.traits.contains(Traits::PSEUDO);
            let is_mask = index == MASK && row.traits.contains(Traits::COLLECTIVE) && operand.is_present();
            if operand.is_allocated()
                || operand.kind == Kind::True
                || (operand.fits_register_field() && !is_frame_for_call && !is_mask)
            {
                continue;
            }
            let (immediate, uniform) = match row.sources[index] {
                Slot::B | Slot::BorC => (Traits::IMMEDIATE_B, Traits::UNIFORM_B),
                Slot::C => (Traits::IMMEDIATE_C, Traits::UNIFORM_C),
                Slot::Field(..) | Slot::TruthTable => continue,
                Slot::Either { .. } if operand.kind == Kind::Immediate => continue,
                _ if is_mask && operand == Operand::immediate(u32::MAX) => continue,
                _ if matches!(inst.op, Op::Call | Op::CallRoutine | Op::Return) && !is_frame_for_call => continue,
                _ => (Traits::empty(), Traits::empty()),
            };
            let kept = match operand.kind {
                _ if !has_room => None,
                Kind::Constant if row.traits.intersects(uniform) => self.uniform(operand),
                Kind::Immediate | Kind::Link if row.traits.intersects(immediate) && operand.marks == 0 => Some(operand),
                _ => None,
            };
            has_room &= kept.is_none();
            inst.sources[index] = kept.unwrap_or_else(|| self.register(operand));
        }
        self.code.insts.push(inst);
    }

    /// The uniform register for a constant, while any are left.
    fn uniform(&mut self, constant: Operand) -> Option<Operand> {
        let OperandBuffers { uniforms, uniform_of, .. } = self.buffers;
        let offset = constant.value & !7;
        let index = match uniform_of.get(&offset) {
            Some(&index) => index,
            None => {
                let lowest = if self.code.features.calls { abi::FIRST_KEPT_UNIFORM } else { abi::FIRST_UNIFORM };
                if !self.code.is_kernel || 2 * uniforms.len() as u32 >= abi::DESCRIPTOR_REGISTER - lowest {
                    return None;
                }
                uniform_of.insert(offset, uniforms.len() as u32);
                uniforms.push(offset);
                uniforms.len() as u32 - 1
            }
        };
        Some(Operand { kind: Kind::Uniform, value: uniform_pair(index).value + constant.value / 4 % 2, ..constant })
    }

    fn register(&mut self, operand: Operand) -> Operand {
        let value = operand.unmarked();
        let register = match self.buffers.loaded.get(&value) {
            Some(&(register, block)) if block == self.block => register,
            _ => {
                let register = self.code.new_registers(value.width.into());
                match value.kind {
                    Kind::Constant => self.load_constant(register, value),
                    // The upper word of a double.
                    _ if value.width == 2 => {
                        self.push(Inst::copy(register.word(0), Operand::ZERO));
                        self.push(Inst::copy(register.word(1), value.wide(1)));
                    }
                    _ => self.push(Inst::copy(register, value)),
                }
                self.buffers.loaded.insert(value, (register, self.block));
                register
            }
        };
        Operand { marks: operand.marks, part: operand.part, ..register }
    }

    /// A load is cheaper than a move from a uniform register, but slow. On entry there is other slow work to hide it.
    fn load_constant(&mut self, to: Operand, constant: Operand) {
        match (self.block != 0).then(|| self.uniform(constant)).flatten() {
            Some(uniform) => {
                (0..to.width.into()).for_each(|word| self.push(Inst::copy(to.word(word), uniform.word(word))))
            }
            None => {
                let address = [Operand::ZERO, Operand::immediate(constant.value)];
                self.push(Inst::new(Op::Ldc, access::of_words(to.width.into()), to, &address).with_extra(bank::LAUNCH));
            }
        }
    }
}

/// Moves an operand that is no register to B, where the operation allows.
fn arrange(inst: &mut Inst) {
    let is_register = |index: usize| inst.sources[index].fits_register_field();
    let takes_any_order = matches!(inst.op, Op::Iadd3 | Op::Lop3);
    let from = match (is_register(0), is_register(1), is_register(2)) {
        (false, true, _) => 0,
        (_, true, false) if takes_any_order => 2,
        _ => return,
    };
    match inst.op {
        Op::Lop3 => {
            let mut columns = [logic::A, logic::B, logic::C];
            columns.swap(from, 1);
            inst.modifiers = logic::compose(inst.modifiers, columns);
        }
        Op::Isetp | Op::Fsetp | Op::Dsetp | Op::Hsetp2 => inst.modifiers = compare::swapped(inst.modifiers),
        Op::Sel => inst.sources[2] = inst.sources[2].negated(),
        op if op.is(Traits::COMMUTES) => {}
        _ => return,
    }
    inst.sources.swap(from, 1);
}
