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

use super::ssa::{Ssa, Variable};
use crate::analysis::cfg;
use crate::simplify::fold;

pub static MAX_COPY: PassOption =
    PassOption::number("jump-thread.max-copy", 4, 0, 32, "The most instructions to copy onto an edge");

pub static PASS: Pass = Pass {
    name: "jump-thread",
    summary: "Send an edge past a branch that it decides",
    options: &[&MAX_COPY],
    needs: &[Analysis::Cfg],
    breaks: &[Form::LoopsSimplified],
    wanted: |state, _| state.ops.has(Op::Phi) && state.ops.has_any(&[Op::CondBr, Op::Switch]),
    install: system!(thread_jumps),
    ..Pass::BASE
};

/// Editing a phi costs its length, so a block with more predecessors than this is left alone.
const MOST_ENTRIES: usize = 64;
/// How many instructions deep a condition is evaluated on an edge.
const MOST_DEPTH: u32 = 3;
/// In `aux`, marks a `Freeze` that only holds a value until the pass ends.
const HOLDER: u8 = 1;

#[derive(Default)]
struct Threader {
    /// For each value of a threaded block, the variable that it and its copies write.
    variables: Table<Value, Option<Variable>>,
    /// What each value of the block is on the current edge.
    copies: Table<Value, Value>,
    ssa: Ssa,
    cfg_builder: cfg::Builder,
}

fn thread_jumps(mut function: Function, mut cfg: Single<&mut Cfg>, mut threader: Local<Threader>) {
    let f = &mut function.open();
    let epoch = f.state.cfg_epoch;
    let most_copied = f.settings().number(&MAX_COPY);
    threader.variables.0.clear();
    for &block in &cfg.order {
        if !is_threadable(f, &cfg, block, most_copied) {
            continue;
        }
        let branch = f.terminator(block);
        for from in SmallVec::<[Block; 8]>::from_slice(f.blocks_of(f.first(block))) {
            if let Some(bits) = value_on_edge(f, f.operands(branch)[0], from, block, MOST_DEPTH)
                && f.successors(from).contains(&block)
            {
                threader.thread(f, from, block, fold::branch_target(f, branch, bits));
            }
        }
    }
    if f.state.cfg_epoch != epoch {
        f.state.was_threaded = true;
        threader.repair_ssa(f, &mut cfg);
    }
}

fn is_threadable(f: &Func, cfg: &Cfg, block: Block, most_copied: usize) -> bool {
    let first = f.first(block);
    let branch = f.terminator(block);
    if f[first].op != Op::Phi
        || !matches!(f[branch].op, Op::CondBr | Op::Switch)
        || f.block_of(f.operands(branch)[0]) != block
    {
        return false;
    }
    let can_copy = |value: Value| {
        let inst = &f[value];
        let is_plain = inst.effects().is_pure() && inst.ty.fits_register() && !inst.is_list() && inst.op != Op::Part;
        is_plain || inst.op.is_lifetime_marker()
    };
    let has_short_phis = |block: Block| f.phis_of(block).next().is_none_or(|phi| f.operands(phi).len() <= MOST_ENTRIES);
    let body = f.values_of(block).skip_while(|&value| f[value].op == Op::Phi).take_while(|&value| value != branch);
    has_short_phis(block)
        && body.enumerate().all(|(index, value)| index < most_copied && can_copy(value))
        && !cfg.predecessors(block).iter().any(|&from| cfg.is_retreating(from, block))
        && f.successors(block).iter().all(|&next| has_short_phis(next))
}

/// The constant that `value` is when control enters `block` from `from`.
fn value_on_edge(f: &Func, value: Value, from: Block, block: Block, depth: u32) -> Option<u64> {
    let inst = &f[value];
    if f.block_of(value) != block {
        return value_on_leaving(f, value, from, block);
    }
    if inst.op == Op::Phi {
        return value_on_leaving(f, f.incoming(value, from), from, block);
    }
    let operands = f.operands(value);
    if depth == 0 || operands.is_empty() {
        return None;
    }
    let mut known = [None; 3];
    for (known, &operand) in known.iter_mut().zip(operands) {
        *known = value_on_edge(f, operand, from, block, depth - 1);
    }
    match inst.op {
        Op::And if known.contains(&Some(0)) => Some(0),
        Op::Or if known.contains(&Some(inst.ty.mask())) => Some(inst.ty.mask()),
        _ if known[..operands.len()].contains(&None) => None,
        _ => fold::instruction(inst, f.ty(operands[0]), known.map(Option::unwrap_or_default), f.flushes_subnormals()),
    }
}

/// The constant that `value` is when `from` branches to `to`.
fn value_on_leaving(f: &Func, value: Value, from: Block, to: Block) -> Option<u64> {
    match f.conditional_branch(from) {
        Some(branch) if branch.condition == value && branch.if_true != branch.if_false => {
            Some((branch.if_true == to).into())
        }
        _ => f.constant(value),
    }
}

impl Threader {
    fn thread(&mut self, f: &mut Func, from: Block, block: Block, to: Block) {
        self.variables.grow(f.value_count(), None);
        self.copies.grow(f.value_count(), Value::NONE);
        let shortcut = f.add_block();
        let mut walk = f.walk(block);
        while let Some(value) = walk.next(f).filter(|&value| value != f.terminator(block)) {
            if f[value].op == Op::Phi {
                self.copies[value] = f.incoming(value, from);
                f.retain_entries(value, |_, other| other != from);
            } else {
                self.copies[value] = f.append(shortcut, f[value], f.loc(value));
                f.map_operands(self.copies[value], |f, operand| self.on_edge(f, block, operand));
            }
            if f.ty(value) != Type::VOID {
                self.write_copy(f, value, shortcut);
            }
        }
        f.append(shortcut, Inst::br(to), f.loc(f.terminator(block)));
        f.redirect(from, block, shortcut);
        let mut walk = f.walk(to);
        while let Some(phi) = walk.next_phi(f) {
            f.add_incoming(phi, self.on_edge(f, block, f.incoming(phi, block)), shortcut);
        }
        f.count("jump-thread.edges", 1);
    }

    fn on_edge(&self, f: &Func, block: Block, value: Value) -> Value {
        if f.block_of(value) == block { self.copies[value] } else { value }
    }

    /// Makes the copy of `value` a definition of its variable.
    fn write_copy(&mut self, f: &mut Func, value: Value, shortcut: Block) {
        let variable = *self.variables[value].get_or_insert_with(|| {
            let variable = self.ssa.variable(f.ty(value));
            self.ssa.write(variable, f.block_of(value), value);
            variable
        });
        // Through an instruction, since the copy may itself be a value that `repair_ssa` must replace.
        let holder = Inst::new(Op::Freeze, f.ty(value), [self.copies[value]]).with_aux(HOLDER);
        self.ssa.write(variable, shortcut, f.append(shortcut, holder, Loc(0)));
    }

    /// Gives each use of a threaded block's value the copy that reaches it.
    fn repair_ssa(&mut self, f: &mut Func, cfg: &mut Cfg) {
        self.cfg_builder.compute(f, cfg);
        let mut holders = SmallVec::<[Value; 32]>::new();
        for &block in &cfg.order {
            let mut walk = f.walk(block);
            while let Some(user) = walk.next(f) {
                if f[user].op == Op::Freeze && f[user].aux == HOLDER {
                    holders.push(user);
                }
                for index in 0..f.operands(user).len() {
                    let operand = f.operands(user)[index];
                    let Some(&Some(variable)) = self.variables.get(operand) else { continue };
                    let at = f.block_of_use(user, index);
                    if at != f.block_of(operand) && cfg.is_reachable(at) {
                        f.operands_mut(user)[index] = self.ssa.read(f, variable, at);
                    }
                }
            }
        }
        self.ssa.finish(f, cfg);
        for holder in holders {
            f.replace(holder, f[holder].args[0]);
        }
    }
}
