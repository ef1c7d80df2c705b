//! Dead code elimination: marks what the instructions with effects depend on, and deletes the rest, cycles of
//! phis included. On the way it resolves replacements, and makes `FunctionState::ops` exact.

use heddle_components::prelude::*;
use heddle_components::system;

pub static PASS: Pass = Pass {
    name: "dce",
    summary: "Delete instructions that have no effect and whose results are not needed",
    needs: &[Analysis::Cfg],
    keeps: &[Analysis::Cfg, Analysis::Loops, Analysis::Alias, Analysis::MemorySsa],
    install: system!(delete_dead_code),
    resolves_replacements: true,
    ..Pass::BASE
};

#[derive(Default)]
struct Marker {
    live: Table<Value, bool>,
    /// The opcodes of the live instructions.
    ops: OpSet,
    /// Instructions that the backward walk found unused, though a phi above them may still need them.
    doubtful: Vec<Value>,
    /// Values that a phi needs, and whose operands may not be marked yet.
    work: Vec<Value>,
}

fn delete_dead_code(mut function: Function, cfg: Single<&Cfg>, mut marker: Local<Marker>) {
    let f = &mut function.open();
    let marker = &mut *marker;
    marker.live.reset(f.value_count(), false);
    marker.ops = OpSet::default();
    for &block in cfg.order.iter().rev() {
        marker.mark_block(f, block);
    }
    f.state.has_replacements = false;
    while let Some(value) = marker.work.pop() {
        marker.ops.insert(f[value].op);
        marker.mark_operands_later(f, value);
    }

    let mut removed = 0;
    for value in marker.doubtful.drain(..).filter(|&value| !marker.live[value]) {
        f.remove(value);
        removed += 1;
    }
    f.count("dce.removed", removed);

    // Floating values are in no block. Of those, only stack objects are worth looking for.
    for op in [Op::Param, Op::Const, Op::Undef, Op::Zero, Op::Global].into_iter().filter(|&op| f.state.ops.has(op)) {
        marker.ops.insert(op);
    }
    if f.state.ops.has(Op::Alloca) && f.all_values().any(|value| marker.live[value] && f[value].op == Op::Alloca) {
        marker.ops.insert(Op::Alloca);
    }
    f.state.ops = marker.ops.clone();
}

impl Marker {
    #[inline]
    fn mark_block(&mut self, f: &mut Func, block: Block) {
        let has_replacements = f.state.has_replacements;
        let has_traps = f.state.ops.has(Op::Trap);
        // What is put on the stack just before a trap, such as a panic's message, is never read.
        let mut is_before_trap = false;
        let mut value = f.terminator(block);
        while value.is_some() {
            if has_replacements {
                f.resolve_operands(value);
            }
            let inst = &f[value];
            if self.live[value] || !(inst.effects().is_removable() || is_before_trap && writes_stack(f, inst)) {
                self.live[value] = true;
                self.ops.insert(inst.op);
                if inst.op == Op::Phi {
                    self.mark_operands_later(f, value);
                } else {
                    f.for_each_operand(value, |operand| self.live[operand] = true);
                }
            } else {
                self.doubtful.push(value);
            }
            if has_traps {
                is_before_trap = inst.op == Op::Trap || is_before_trap && !inst.effects().contains(Effects::READS);
            }
            value = f.previous(value);
        }
    }

    /// For operands that the backward walk may have passed already.
    fn mark_operands_later(&mut self, f: &Func, value: Value) {
        for &operand in f.operands(value) {
            if !std::mem::replace(&mut self.live[operand], true) {
                self.work.push(operand);
            }
        }
    }
}

fn writes_stack(f: &Func, inst: &Inst) -> bool {
    if !matches!(inst.op, Op::Store | Op::LifetimeStart) || !inst.is_plain_access() {
        return false;
    }
    let (base, _) = f.split_offset(inst.args[0]);
    f[base].op == Op::Alloca
}
