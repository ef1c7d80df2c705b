//! Dead code elimination: marks what the instructions with effects depend on, and deletes the rest, cycles of
//! phis included.

use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;
use heddle_components::system;

pub static PASS: Pass = Pass {
    name: "dce",
    summary: "Delete instructions that have no effect and whose results are not needed",
    needs: &["cfg"],
    install: system!(delete_dead_code),
    settles: true,
    ..Pass::BASE
};

fn delete_dead_code(mut function: Function, cfg: Single<&Cfg>, mut sweeper: Local<Sweeper>) {
    sweeper.run(&mut function.open(), &cfg.order);
}

#[derive(Default)]
pub struct Sweeper {
    live: FixedBitSet,
    /// Instructions that the backward sweep found unused, though a phi above them may still need them.
    doubtful: Vec<Value>,
    work: Vec<Value>,
}

impl Sweeper {
    /// `order` lists the blocks with each after its dominators. Also settles operands, and makes `FunctionState::ops` exact.
    pub fn run(&mut self, f: &mut Func, order: &[Block]) {
        self.live.clear();
        self.live.grow(f.value_count());
        let (mut ops, unsettled) = (OpSet::default(), std::mem::take(&mut f.state.unsettled));
        for &block in order.iter().rev() {
            let mut value = f.terminator(block);
            // What is put on the stack just before a trap, such as a panic's message, is never read.
            let mut is_dying = false;
            while value.is_some() {
                if unsettled {
                    f.resolve_operands(value);
                }
                let inst = &f[value];
                let is_lost = is_dying
                    && matches!(inst.op, Op::Store | Op::LifetimeStart)
                    && inst.is_plain_access()
                    && f[f.split_offset(inst.args[0]).0].op == Op::Alloca;
                is_dying = inst.op == Op::Trap || is_dying && !inst.effects().contains(Effects::READS);
                if self.live.contains(value.index()) || !inst.effects().is_removable() && !is_lost {
                    self.live.insert(value.index());
                    ops.insert(inst.op);
                    for &operand in f.operands(value) {
                        if !self.live.put(operand.index()) && inst.op == Op::Phi {
                            self.work.push(operand);
                        }
                    }
                } else {
                    self.doubtful.push(value);
                }
                value = f.previous(value);
            }
        }
        while let Some(value) = self.work.pop() {
            ops.insert(f[value].op);
            self.work.extend(f.operands(value).iter().filter(|operand| !self.live.put(operand.index())));
        }
        let mut removed = 0;
        for value in self.doubtful.drain(..).filter(|value| !self.live.contains(value.index())) {
            f.remove(value);
            removed += 1;
        }
        let has_allocas =
            f.state.ops.has(Op::Alloca) && self.live.ones().any(|index| f[Value::new(index)].op == Op::Alloca);
        for op in [Op::Param, Op::Const, Op::Undef, Op::Zero, Op::Global, Op::Alloca] {
            if f.state.ops.has(op) && (op != Op::Alloca || has_allocas) {
                ops.insert(op);
            }
        }
        f.state.ops = ops;
        f.count("dce.removed", removed);
    }
}
