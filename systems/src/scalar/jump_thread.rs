//! Jump threading: where the edge into a block decides the block's branch, that edge goes straight to the outcome.
//!
//! ```text
//! a: br join                              a: br then
//! join: %f = phi [1, a], [%x, b]    =>    join: br %x, then, else
//!       br %f, then, else
//! ```
//!
//! Front ends write `&&`, `||` and every early exit from a scope so. The block's few instructions are copied onto
//! the edge. A loop's header is never threaded, and a convergent operation is never copied.

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

use super::fold;
use super::ssa::{Ssa, Variable};
use crate::analysis::cfg;

pub static MAX_COPY: Knob =
    Knob::number("jump-thread.max-copy", 4, 0, 32, "The most instructions to copy onto an edge");

pub static PASS: Pass = Pass {
    name: "jump-thread",
    summary: "Send an edge past a branch that it decides",
    needs: &["cfg"],
    knobs: &[&MAX_COPY],
    wanted: |state, _| state.ops.has(Op::Phi) && state.ops.has_any(&[Op::CondBr, Op::Switch]),
    install: system!(thread_jumps),
    ..Pass::BASE
};

/// Editing a phi costs its length, so a block with more phis or predecessors than this is left alone.
const MOST_ENTRIES: usize = 64;

#[derive(Default)]
struct Threader {
    /// For each value of a threaded block, the variable that it and its copies write.
    variables: Table<Value, Option<Variable>>,
    /// What each value of the block is on the current edge.
    images: Table<Value, Value>,
    ssa: Ssa,
    builder: cfg::Builder,
}

fn thread_jumps(mut function: Function, mut cfg: Single<&mut Cfg>, mut threader: Local<Threader>) {
    let f = &mut function.open();
    let (epoch, longest) = (f.state.cfg_epoch, f.settings().number(&MAX_COPY));
    threader.variables.0.clear();
    for &block in &cfg.order {
        if !is_threadable(f, &cfg, block, longest) {
            continue;
        }
        for from in SmallVec::<[Block; 8]>::from_slice(f.blocks_of(f.first(block))) {
            let end = f.terminator(block);
            if let Some(bits) = value_on_edge(f, f.operands(end)[0], from, block, 3)
                && f.successors(from).contains(&block)
            {
                threader.thread(f, from, block, fold::branch_target(f, end, bits));
            }
        }
    }
    if f.state.cfg_epoch != epoch {
        threader.repair(f, &mut cfg);
    }
}

fn is_threadable(f: &Func, cfg: &Cfg, block: Block, longest: usize) -> bool {
    let (first, end) = (f.first(block), f.terminator(block));
    if f[first].op != Op::Phi
        || !matches!(f[end].op, Op::CondBr | Op::Switch)
        || f.block_of(f.operands(end)[0]) != block
    {
        return false;
    }
    let mut body = f.values_of(block).skip_while(|&value| f[value].op == Op::Phi).take_while(|&value| value != end);
    let is_copyable = |value: Value| {
        f[value].effects().is_pure() && f.ty(value).is_simple() && !f[value].is_list() && f[value].op != Op::Part
            || matches!(f[value].op, Op::LifetimeStart | Op::LifetimeEnd)
    };
    f.operands(first).len() <= MOST_ENTRIES
        && body.by_ref().take(longest).all(is_copyable)
        && body.next().is_none()
        && cfg.predecessors(block).iter().all(|&from| cfg.position(from) < cfg.position(block))
        && f.successors(block)
            .iter()
            .all(|&next| f.phis_of(next).next().is_none_or(|phi| f.operands(phi).len() <= MOST_ENTRIES))
}

/// The constant that `value` is when control enters `block` from `from`.
fn value_on_edge(f: &Func, value: Value, from: Block, block: Block, depth: u32) -> Option<u64> {
    let inst = &f[value];
    if f.block_of(value) != block || inst.op == Op::Phi {
        let value = if f.block_of(value) == block { f.incoming(value, from) } else { value };
        let branch = &f[f.terminator(from)];
        let is_tested = branch.op == Op::CondBr && branch.args[0] == value && branch.args[1] != branch.args[2];
        return if is_tested { Some((branch.args[1].0 == block.0).into()) } else { f.constant(value) };
    }
    let operands = f.operands(value);
    let mut known = [None; 3];
    for (slot, &operand) in known.iter_mut().zip(operands).filter(|_| depth > 0) {
        *slot = value_on_edge(f, operand, from, block, depth - 1);
    }
    match inst.op {
        Op::And if known.contains(&Some(0)) => Some(0),
        Op::Or if known.contains(&Some(inst.ty.mask())) => Some(inst.ty.mask()),
        _ if operands.is_empty() || known[..operands.len()].contains(&None) => None,
        _ => fold::instruction(inst, f.ty(operands[0]), known.map(Option::unwrap_or_default), f.flushes_subnormals()),
    }
}

impl Threader {
    fn thread(&mut self, f: &mut Func, from: Block, block: Block, to: Block) {
        self.variables.grow(f.value_count(), None);
        self.images.grow(f.value_count(), Value::NONE);
        let image = |images: &Table<Value, Value>, f: &Func, value| {
            if f.block_of(value) == block { images[value] } else { value }
        };
        let copy = f.add_block();
        let mut walk = f.walk(block);
        while let Some(value) = walk.next(f).filter(|&value| value != f.terminator(block)) {
            if f[value].op == Op::Phi {
                self.images[value] = f.incoming(value, from);
                f.retain_entries(value, |_, other| other != from);
            } else {
                self.images[value] = f.append(copy, f[value], f.loc(value));
                f.map_operands(self.images[value], |f, operand| image(&self.images, f, operand));
            }
            if f.ty(value) != Type::VOID {
                let variable = *self.variables[value].get_or_insert_with(|| {
                    let variable = self.ssa.variable(f.ty(value));
                    self.ssa.write(variable, block, value);
                    variable
                });
                // Through an instruction, since the image may itself be a value that `repair` must replace.
                let held =
                    f.append(copy, Inst::new(Op::Freeze, f.ty(value), [self.images[value]]).with_aux(HELD), Loc(0));
                self.ssa.write(variable, copy, held);
            }
        }
        f.append(copy, Inst::br(to), f.loc(f.terminator(block)));
        f.redirect(from, block, copy);
        let mut walk = f.walk(to);
        while let Some(phi) = walk.next_phi(f) {
            f.add_incoming(phi, image(&self.images, f, f.incoming(phi, block)), copy);
        }
        f.count("jump-thread.edges", 1);
    }

    /// Gives each use of a threaded block's value the copy that reaches it.
    fn repair(&mut self, f: &mut Func, cfg: &mut Cfg) {
        self.builder.compute(f, cfg);
        let mut holders = SmallVec::<[Value; 32]>::new();
        for &block in &cfg.order {
            let mut walk = f.walk(block);
            while let Some(user) = walk.next(f) {
                if f[user].op == Op::Freeze && f[user].aux == HELD {
                    holders.push(user);
                }
                for index in 0..f.operands(user).len() {
                    let operand = f.operands(user)[index];
                    let Some(&Some(variable)) = self.variables.get(operand) else { continue };
                    let at = if f[user].op == Op::Phi { f.blocks_of(user)[index] } else { block };
                    if at != f.block_of(operand) && cfg.is_reachable(at) {
                        f.operands_mut(user)[index] = self.ssa.read(f, variable, at);
                    }
                }
            }
        }
        self.ssa.finish(f, cfg);
        holders.into_iter().for_each(|holder| f.replace(holder, f[holder].args[0]));
    }
}

/// Marks a `Freeze` that only holds a value until the pass ends.
const HELD: u8 = 1;
