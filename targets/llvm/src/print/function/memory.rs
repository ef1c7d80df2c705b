//! Stack objects, loads, stores and atomic operations.

use heddle_components::prelude::*;

use super::Writer;
use crate::print::syntax::when;

impl Writer<'_, '_> {
    /// `object` is the type, and perhaps the count.
    pub(super) fn alloca(&mut self, object: &str, inst: &Inst) {
        let own = self.module.types.pointer(inst.ty.space());
        let space = when(own != Type::PTR, ", addrspace(5)");
        let address = self.step(format!("alloca {object}, align {}{space}", 1u64 << inst.aux));
        if own != inst.ty {
            self.step(format!("addrspacecast {} {address} to {}", self.ty(own), self.ty(inst.ty)));
        }
    }

    pub(super) fn access(&mut self, inst: &Inst) -> String {
        let volatile = when(inst.has(Flags::VOLATILE), "volatile ");
        let order = atomicity(inst);
        let atomic = when(!order.is_empty(), "atomic ");
        let ty = self.ty(inst.ty);
        let align = 1u64 << inst.aux;
        let operands = self.typed_list(inst.operands(&self.body.pool));
        match inst.op {
            Op::Fence => format!("fence{order}"),
            Op::Rmw => format!("atomicrmw {volatile}{} {operands}{order}, align {align}", inst.rmw_op().word()),
            Op::CmpXchg => {
                let failure = failure_order(inst.order()).word();
                let pair = self.step(format!("cmpxchg {volatile}{operands}{order} {failure}, align {align}"));
                format!("extractvalue {{ {ty}, i1 }} {pair}, 0")
            }
            Op::Load => {
                format!("load {atomic}{volatile}{ty}, {operands}{order}, align {align}{}", self.attachments(inst))
            }
            _ => {
                let [pointer, value, _] = inst.args;
                let operands = self.typed_list(&[value, pointer]);
                format!("store {atomic}{volatile}{operands}{order}, align {align}{}", self.attachments(inst))
            }
        }
    }

    /// Of a load or a store.
    fn attachments(&mut self, inst: &Inst) -> String {
        let program = self.module.program;
        let metadata = &mut self.module.metadata;
        let mut text = String::new();
        if program.tbaa[inst.tbaa()].parent != TbaaId(0) {
            text += &format!(", !tbaa {}", metadata.access_tag(program, inst.tbaa()));
        }
        if let Some(bound) = inst.bound().filter(|&bound| inst.ty.is_int() && u64::from(bound) <= inst.ty.mask()) {
            let ty = inst.ty;
            let bound = self.module.types.number(ty, bound.into());
            text += &format!(", !range {}", metadata.node(format!("!{{{ty} 0, {ty} {bound}}}")));
        }
        if inst.has(Flags::INVARIANT) {
            text += &format!(", !invariant.load {}", metadata.node("!{}"));
        }
        if inst.has(Flags::NONTEMPORAL) {
            text += &format!(", !nontemporal {}", metadata.node("!{i32 1}"));
        }
        text
    }

    /// `llvm.memcpy`, `llvm.memmove` or `llvm.memset`.
    pub(super) fn transfer(&mut self, inst: &Inst) -> String {
        let [target, source, length] = inst.args.map(|operand| self.body[operand].ty);
        let overloads: &[Type] = if inst.op == Op::Memset { &[target, length] } else { &[target, source, length] };
        self.intrinsic(inst, inst.op.name(), overloads, Some(inst.has(Flags::VOLATILE)))
    }
}

/// The scope and the order of an atomic access, after a space; nothing for any other.
fn atomicity(inst: &Inst) -> String {
    match (inst.order(), inst.scope()) {
        (MemoryOrder::Plain, _) => String::new(),
        (order, Scope::System) => format!(" {}", order.word()),
        (order, scope) => format!(" syncscope(\"{}\") {}", scope.word(), order.word()),
    }
}

/// A `cmpxchg` that fails writes nothing, and so releases nothing.
fn failure_order(success: MemoryOrder) -> MemoryOrder {
    match success {
        MemoryOrder::Release => MemoryOrder::Relaxed,
        MemoryOrder::AcqRel => MemoryOrder::Acquire,
        order => order,
    }
}
