//! Calls, and the operations that LLVM spells as calls of intrinsics.

use heddle_components::prelude::*;

use super::Writer;
use crate::build::needs_library;
use crate::print::syntax::{flag_words, global_name, quoted, when};

impl Writer<'_, '_> {
    pub(super) fn call(&mut self, inst: &Inst) -> String {
        let operands = inst.operands(&self.body.pool);
        let signature = &self.module.program.signatures[inst.signature()];
        let result = self.module.types.abi_attributes(&signature.result) + &self.ty(inst.ty);
        let arguments = self.arguments(&operands[1..], signature);
        let inlining = when(inst.effects().contains(Effects::NO_INLINE), " noinline");
        format!("call {result} {}({arguments}){inlining}", self.name(operands[0]))
    }

    /// One of those that the back end knows.
    pub(super) fn target_intrinsic(&mut self, inst: &Inst) -> String {
        let program = self.module.program;
        let intrinsic = &program.intrinsics[inst.intrinsic()];
        let signature = &program.signatures[intrinsic.signature];
        let params: Vec<_> = signature.params.iter().map(|param| param.ty).collect();
        let callee = self.declare(inst.ty, &intrinsic.text, &params);
        // Without the flag, the reader would call libdevice in its place.
        let flags = when(needs_library(&intrinsic.text), "afn ");
        format!("call {flags}{callee}({})", self.arguments(inst.operands(&self.body.pool), signature))
    }

    pub(super) fn assembly(&mut self, inst: &Inst) -> String {
        let program = self.module.program;
        let assembly = &program.intrinsics[inst.intrinsic()];
        format!(
            "call {} asm {}{}, {}({}){}",
            self.ty(inst.ty),
            when(assembly.volatile, "sideeffect "),
            quoted(assembly.text.as_bytes()),
            quoted(assembly.constraints.as_bytes()),
            self.arguments(inst.operands(&self.body.pool), &program.signatures[assembly.signature]),
            when(!assembly.effects.intersects(Effects::READS | Effects::WRITES), " memory(none)")
        )
    }

    pub(super) fn reflect(&mut self, inst: &Inst) -> String {
        let callee = self.declare(Type::I32, inst.op.name(), &[Type::PTR]);
        format!("call {callee}({})", self.declared(inst.args[0], &AbiParam::plain(Type::PTR)))
    }

    /// A call of `llvm.<stem>`, overloaded on these types, with the instruction's operands and perhaps an `i1`.
    pub(super) fn intrinsic(&mut self, inst: &Inst, stem: &str, overloads: &[Type], flag: Option<bool>) -> String {
        let mut name = format!("llvm.{stem}");
        for &ty in overloads {
            name += &format!(".{}", self.module.types.mangled(ty));
        }
        let mut params = Vec::new();
        let mut arguments = Vec::new();
        for (position, &operand) in inst.operands(&self.body.pool).iter().enumerate() {
            let ty = self.body[operand].ty;
            params.push(ty);
            arguments.push(match operand_alignment(inst, position) {
                Some(bytes) => format!("{} align {bytes} {}", self.ty(ty), self.name(operand)),
                None => self.typed(operand),
            });
        }
        if let Some(flag) = flag {
            params.push(Type::I1);
            arguments.push(format!("i1 {flag}"));
        }
        let callee = self.declare(inst.ty, &name, &params);
        let range = inst.bound().map_or(String::new(), |bound| format!("range(i32 0, {}) ", bound as i32));
        format!("call {}{range}{callee}({})", flag_words(inst), arguments.join(", "))
    }

    /// Declares an intrinsic, and gives its result type and name.
    fn declare(&mut self, result: Type, name: &str, params: &[Type]) -> String {
        let callee = format!("{} {}", self.ty(result), global_name(name));
        let params: Vec<_> = params.iter().map(|&ty| self.ty(ty)).collect();
        self.module.intrinsics.insert(format!("{callee}({})", params.join(", ")));
        callee
    }

    fn arguments(&mut self, values: &[Value], signature: &Signature) -> String {
        let pairs = values.iter().zip(&signature.params);
        pairs.map(|(&value, param)| self.declared(value, param)).collect::<Vec<_>>().join(", ")
    }

    /// An argument or a result in its declared type, which a narrowed pointer is cast back to.
    pub(super) fn declared(&mut self, value: Value, param: &AbiParam) -> String {
        let ty = self.ty(param.ty);
        let attributes = self.module.types.abi_attributes(param);
        let name = if self.body[value].ty == param.ty {
            self.name(value).to_owned()
        } else {
            self.step(format!("addrspacecast {} to {ty}", self.typed(value)))
        };
        format!("{ty} {attributes}{name}")
    }
}

/// In bytes, for the pointers of a copy or a fill.
fn operand_alignment(inst: &Inst, position: usize) -> Option<u64> {
    match (inst.op, position) {
        (Op::Memcpy | Op::Memmove | Op::Memset, 0) => Some(1 << inst.aux),
        (Op::Memcpy | Op::Memmove, 1) => Some(1 << inst.source_align()),
        _ => None,
    }
}
