//! Unswitching: a branch whose condition does not change in a loop is taken once, ahead of a copy of the loop for each side.
//!
//! ```text
//! do { A; if (c) B; else C; } while (test)      =>      if (c) do { A; B; } while (test) else do { A; C; } while (test)
//! ```
//!
//! The copies lose a branch in each trip, and as straight code they can be unrolled and their loads can overlap. Threads
//! that disagree on the condition would run the copies one after the other, so it must be uniform, unless one side leaves
//! the loop.

use heddle_components::prelude::*;
use heddle_components::{costs, system};

use super::cloner::{LoopCloner, add_block_beside};
use super::lcssa::Lcssa;
use super::{ExitTest, is_convergent};
use crate::analysis::divergence::{self, Divergence};

pub static SIZE: PassOption = PassOption::number("unswitch.size", 200, 0, 1 << 16, "The largest loop to copy");
pub static MAX_LOOPS: PassOption =
    PassOption::number("unswitch.max-loops", 32, 0, 1 << 16, "The most loops to copy in one run on a function");

pub static PASS: Pass = Pass {
    name: "unswitch",
    summary: "Take a loop's invariant branch once, ahead of a copy of the loop for each side",
    options: &[&SIZE, &MAX_LOOPS],
    needs: &[Analysis::Cfg, Analysis::Loops],
    requires: &[Form::Scalar, Form::LoopsSimplified],
    breaks: &[Form::LoopsSimplified],
    wanted: super::has_loops,
    install: system!(unswitch_loops),
    ..Pass::BASE
};

#[derive(Default)]
struct Unswitcher {
    divergence: Divergence,

    lcssa: Lcssa,
    cloner: LoopCloner,
}

fn unswitch_loops(
    mut function: Function,
    mut loops: Write<Loop>,
    mut entity: Single<(&Cfg, &mut LoopNest)>,
    mut unswitcher: Local<Unswitcher>,
) {
    let f = &mut function.open();
    let loops = loops.open();
    let (cfg, nest) = &mut *entity;
    f.state.was_unswitched = false;
    unswitcher.divergence.reset();
    unswitcher.lcssa.reset();
    let mut chosen = Vec::new();
    for the_loop in
        loops.ids().map(|id| loops[id]).filter(|the_loop| the_loop.is_innermost() && the_loop.is_simplified())
    {
        if chosen.len() < f.settings().number(&MAX_LOOPS) {
            chosen.extend(unswitcher.choose_branch(f, cfg, nest, &the_loop).map(|block| (the_loop, block)));
        }
    }
    if chosen.is_empty() || cfg.irreducible || !unswitcher.lcssa.form(f, cfg, nest, &loops) {
        return;
    }
    f.state.was_unswitched = true;
    unswitcher.cloner.reset(f);
    for (the_loop, block) in chosen {
        unswitcher.unswitch(f, nest, &the_loop, f[f.terminator(block)].args[0]);
        f.count("unswitch.loops", 1);
    }
}

impl Unswitcher {
    /// The first block that ends in a branch worth taking out.
    fn choose_branch(&mut self, f: &Func, cfg: &Cfg, nest: &LoopNest, the_loop: &Loop) -> Option<Block> {
        let blocks = nest.blocks_of(the_loop);
        let invariant_condition = |&block: &Block| {
            let condition = f.conditional_branch(block)?.condition;
            let is_invariant = !nest.contains(the_loop, f.block_of(condition));
            (is_invariant && !matches!(f[condition].op, Op::Const | Op::Undef)).then_some((block, condition))
        };
        let mut branches = blocks.iter().filter_map(invariant_condition).peekable();
        branches.peek()?;
        if f.values_in(blocks).map(|value| costs::size(f, value)).sum::<usize>() > f.settings().number(&SIZE) {
            return None;
        }
        self.divergence.compute(f, cfg);
        let is_convergent = is_convergent(f, nest, the_loop);
        let is_worthwhile = |&(block, condition): &(Block, Value)| {
            if is_convergent {
                return divergence::is_surely_uniform(f, condition);
            }
            let always_leaves =
                cfg.dominates(block, the_loop.latch) && ExitTest::of(f, nest, the_loop, block).is_some();
            always_leaves || !self.divergence.is_divergent(condition)
        };
        branches.find(is_worthwhile).map(|(block, _)| block)
    }

    /// The original becomes the loop for `true`.
    fn unswitch(&mut self, f: &mut Func, nest: &mut LoopNest, the_loop: &Loop, condition: Value) {
        let Loop { header, preheader, .. } = *the_loop;
        let loc = f.loc(f.terminator(preheader));
        let known = f.add_constant(Type::I1, 0);
        substitute(f, nest, the_loop, condition, known);
        self.cloner.start(f, nest, the_loop);
        let before_copy = add_block_beside(f, nest, preheader);
        let copy = self.cloner.new_loop(f, nest, before_copy, 1, None).header;
        self.cloner.finish(f);
        f.append(before_copy, Inst::br(copy), loc);

        let holds = f.add_constant(Type::I1, 1);
        substitute(f, nest, the_loop, known, holds);
        f.remove(f.terminator(preheader));
        let mut b = f.at_end(preheader, loc);
        // The loop might never have reached its branch, and so the condition may be poison.
        let frozen = b.unary(Op::Freeze, condition);
        b.emit(Inst::cond_br(frozen, header, before_copy));
    }
}

fn substitute(f: &mut Func, nest: &LoopNest, the_loop: &Loop, old: Value, new: Value) {
    for &block in nest.blocks_of(the_loop) {
        let mut walk = f.walk(block);
        while let Some(user) = walk.next(f) {
            if f[user].op != Op::Phi && f.operands(user).contains(&old) {
                f.map_operands(user, |_, operand| if operand == old { new } else { operand });
            }
        }
    }
}
