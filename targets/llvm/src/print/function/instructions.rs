//! The text of each opcode.

use heddle_components::prelude::*;

use super::Writer;
use crate::print::syntax::{flag_words, when};

impl Writer<'_, '_> {
    /// Adds the steps of an instruction in `block`.
    pub(super) fn instruction(&mut self, inst: &Inst, block: Block) {
        let body = self.body;
        let operands = inst.operands(&body.pool);
        let targets = inst.blocks(&body.pool);
        let [first, second, _] = inst.args;
        let name = inst.op.name();
        let flags = flag_words(inst);
        let ty = self.ty(inst.ty);
        let text = match inst.op {
            Op::MulHiU | Op::MulHiS => self.high_product(inst),
            Op::Abs | Op::Ctlz | Op::Cttz => self.intrinsic(inst, name, &[inst.ty], Some(false)),
            Op::FRound => self.intrinsic(inst, inst.rounding().word(), &[inst.ty], None),
            op if (Op::SMin..=Op::Fshr).contains(&op) || (Op::FAbs..=Op::CopySign).contains(&op) => {
                self.intrinsic(inst, name, &[inst.ty], None)
            }
            Op::FToU | Op::FToS if inst.has(Flags::SATURATE) => {
                self.intrinsic(inst, &format!("{name}.sat"), &[inst.ty, body[first].ty], None)
            }
            op if op.is_cast() => format!("{name} {flags}{} to {ty}", self.typed(first)),
            Op::ICmp => format!("icmp {} {}, {}", inst.cond().word(), self.typed(first), self.name(second)),
            Op::FCmp => {
                format!("fcmp {flags}{} {}, {}", inst.float_cond().word(), self.typed(first), self.name(second))
            }
            Op::FNeg | Op::Freeze | Op::Select | Op::ExtractLane | Op::InsertLane => {
                format!("{name} {flags}{}", self.typed_list(operands))
            }
            Op::PtrAdd => format!("getelementptr {flags}i8, {}", self.typed_list(operands)),
            Op::Phi => format!("phi {ty} {}", self.phi_entries(inst, block)),
            Op::Build | Op::ExtractValue | Op::InsertValue | Op::Part | Op::Pack => return self.aggregate(inst),
            Op::Load | Op::Store | Op::Rmw | Op::CmpXchg | Op::Fence => self.access(inst),
            Op::Memcpy | Op::Memmove | Op::Memset => self.transfer(inst),
            Op::LifetimeStart | Op::LifetimeEnd => self.intrinsic(inst, name, &[body[first].ty], None),
            Op::DynAlloca => return self.alloca(&format!("i8, {}", self.typed(first)), inst),
            Op::Call => self.call(inst),
            Op::Intrinsic => self.target_intrinsic(inst),
            Op::Asm => self.assembly(inst),
            Op::Sreg => self.intrinsic(inst, &format!("nvvm.read.ptx.sreg.{}", inst.sreg().word()), &[], None),
            Op::Reflect => self.reflect(inst),
            Op::Assume | Op::Trap => self.intrinsic(inst, name, &[], None),
            Op::Br => format!("br label %b{}", targets[0].0),
            Op::CondBr => format!("br {}, label %b{}, label %b{}", self.typed(first), targets[0].0, targets[1].0),
            Op::Switch => self.switch(operands, targets),
            Op::Ret => format!("ret {}", self.declared(first, &AbiParam::plain(self.signature.result.ty))),
            Op::RetVoid => "ret void".to_owned(),
            Op::Unreachable => name.to_owned(),
            _ => format!("{name} {flags}{}, {}", self.typed(first), self.name(second)),
        };
        self.step(text);
    }

    /// LLVM wants an entry for each edge, where Heddle has one for each predecessor.
    fn phi_entries(&self, phi: &Inst, block: Block) -> String {
        let mut entries = Vec::new();
        for (&value, &from) in phi.operands(&self.body.pool).iter().zip(phi.blocks(&self.body.pool)) {
            let edges = self.edges.get(&(from, block)).copied().unwrap_or(0);
            entries.extend(std::iter::repeat_n(format!("[ {}, %b{} ]", self.name(value), from.0), edges));
        }
        entries.join(", ")
    }

    fn switch(&self, operands: &[Value], targets: &[Block]) -> String {
        let case = |index: usize| format!("{}, label %b{}", self.typed(operands[index]), targets[index].0);
        let cases: String = (1..operands.len()).map(|index| format!("\n    {}", case(index))).collect();
        format!("switch {} [{cases}\n  ]", case(0))
    }

    /// NVVM has intrinsics for three widths. Any other type is multiplied in twice its width.
    fn high_product(&mut self, inst: &Inst) -> String {
        let is_signed = inst.op == Op::MulHiS;
        let size = match inst.ty {
            Type::I16 => "s",
            Type::I32 => "i",
            Type::I64 => "ll",
            _ => return self.widened_high_product(inst, if is_signed { "sext" } else { "zext" }),
        };
        self.intrinsic(inst, &format!("nvvm.mulhi.{}{size}", when(!is_signed, "u")), &[], None)
    }

    fn widened_high_product(&mut self, inst: &Inst, extend: &str) -> String {
        let bits = inst.ty.bits();
        let wide = Type::int(bits * 2).vector(inst.ty.lanes());
        let left = self.step(format!("{extend} {} to {wide}", self.typed(inst.args[0])));
        let right = self.step(format!("{extend} {} to {wide}", self.typed(inst.args[1])));
        let product = self.step(format!("mul {wide} {left}, {right}"));
        let shift = if wide.is_vector() { format!("splat ({} {bits})", wide.scalar()) } else { bits.to_string() };
        let high = self.step(format!("lshr {wide} {product}, {shift}"));
        format!("trunc {wide} {high} to {}", inst.ty)
    }
}
