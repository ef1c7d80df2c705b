//! Moves a loop's test from its top to its bottom, behind one copy that guards the entry.
//!
//! ```text
//! while (test) body      =>      if (test) do body while (test)
//! ```
//!
//! The body then runs whenever the preheader does, which is what lets `licm` hoist a load.

use heddle_components::prelude::*;
use heddle_components::{costs, system};

use super::ExitTest;
use super::lcssa::Lcssa;

pub static MAX_HEADER: PassOption = PassOption::number("rotate.max-header", 16, 0, 1000, "The largest test to copy");

pub static PASS: Pass = Pass {
    name: "rotate",
    summary: "Move each loop's test to its bottom",
    options: &[&MAX_HEADER],
    needs: &[Analysis::Cfg, Analysis::Loops],
    requires: &[Form::Scalar, Form::LoopsSimplified],
    breaks: &[Form::LoopsSimplified],
    wanted: super::has_loops,
    install: system!(rotate_loops),
    ..Pass::BASE
};

fn rotate_loops(
    mut function: Function,
    mut loops: Write<Loop>,
    entity: Single<(&Cfg, &LoopNest)>,
    mut lcssa: Local<Lcssa>,
    mut rotator: Local<Rotator>,
) {
    let f = &mut function.open();
    let loops = loops.open();
    let (cfg, nest) = *entity;
    lcssa.reset();
    rotator.mended_for.reset(f.block_count(), Block::NONE);
    for the_loop in loops.ids().map(|id| loops[id]).filter(super::is_candidate) {
        let Some(test) = ExitTest::of(f, nest, &the_loop, the_loop.header) else { continue };
        if !should_rotate(f, cfg, nest, &the_loop, test.stay) {
            continue;
        }
        if !lcssa.form(f, cfg, nest, &loops) {
            return;
        }
        rotator.rotate(f, nest, &the_loop, &test);
        f.count("rotate.loops", 1);
    }
}

fn should_rotate(f: &Func, cfg: &Cfg, nest: &LoopNest, the_loop: &Loop, body: Block) -> bool {
    let tests_at_bottom = ExitTest::of(f, nest, the_loop, the_loop.latch).is_some();
    let has_empty_body = body == the_loop.latch && f.first(body) == f.terminator(body);
    let header = || f.values_of(the_loop.header);
    let can_copy = |value: Value| f.ty(value).fits_register() && !f[value].effects().contains(Effects::CONVERGENT);
    !tests_at_bottom
        && !has_empty_body
        && cfg.predecessors(body).len() == 1
        && header().map(|value| costs::size(f, value)).sum::<usize>() <= f.settings().number(&MAX_HEADER)
        && header().all(can_copy)
}

/// What stands for a value of the old header.
#[derive(Clone, Copy, Default)]
struct HeaderValue {
    in_guard: Value,
    /// The phi that joins that copy with the value itself, in the new header; made on first use.
    in_body: Value,
}

#[derive(Default)]
struct Rotator {
    values: Table<Value, HeaderValue>,
    /// For each block, the header of the last loop for which its phis were mended.
    mended_for: Table<Block, Block>,
}

impl Rotator {
    fn rotate(&mut self, f: &mut Func, nest: &LoopNest, the_loop: &Loop, test: &ExitTest) {
        let body = test.stay;
        self.copy_header(f, the_loop);
        for target in [test.leave, body] {
            let mut walk = f.walk(target);
            while let Some(phi) = walk.next_phi(f) {
                f.add_incoming(phi, self.in_guard(f, the_loop, f.incoming(phi, the_loop.header)), the_loop.preheader);
            }
        }
        // Below the old header, its values now come from one of two places.
        for &block in &nest.blocks_of(the_loop)[1..] {
            let mut walk = f.walk(block);
            while let Some(user) = walk.next(f) {
                if f[user].op != Op::Phi {
                    f.map_operands(user, |f, operand| self.in_body(f, the_loop, body, operand));
                }
            }
            for index in 0..f.successors(block).len() {
                let next = f.successors(block)[index];
                if self.mended_for[next] != the_loop.header {
                    self.mended_for[next] = the_loop.header;
                    self.mend_phis(f, nest, the_loop, body, next);
                }
            }
        }
        f.state.blocks[body].hints = std::mem::take(&mut f.state.blocks[the_loop.header].hints);
    }

    /// Makes the preheader the guard.
    fn copy_header(&mut self, f: &mut Func, the_loop: &Loop) {
        self.values.grow(f.value_count(), HeaderValue::default());
        f.remove(f.terminator(the_loop.preheader));
        let mut walk = f.walk(the_loop.header);
        while let Some(value) = walk.next(f) {
            let in_guard = if f[value].op == Op::Phi {
                f.incoming(value, the_loop.preheader)
            } else {
                let inst = f.duplicate(value);
                let copy = f.append(the_loop.preheader, inst, f.loc(value));
                f.map_operands(copy, |f, operand| self.in_guard(f, the_loop, operand));
                copy
            };
            self.values[value] = HeaderValue { in_guard, in_body: Value::NONE };
        }
    }

    /// Rewrites the entries of the phis in `block` that come from below the old header.
    fn mend_phis(&mut self, f: &mut Func, nest: &LoopNest, the_loop: &Loop, body: Block, block: Block) {
        let mut walk = f.walk(block);
        while let Some(phi) = walk.next_phi(f) {
            for entry in 0..f.operands(phi).len() {
                let from = f.blocks_of(phi)[entry];
                if from != the_loop.header && nest.contains(the_loop, from) {
                    f.operands_mut(phi)[entry] = self.in_body(f, the_loop, body, f.operands(phi)[entry]);
                }
            }
        }
    }

    fn in_guard(&self, f: &Func, the_loop: &Loop, value: Value) -> Value {
        if f.block_of(value) == the_loop.header { self.values[value].in_guard } else { value }
    }

    fn in_body(&mut self, f: &mut Func, the_loop: &Loop, body: Block, value: Value) -> Value {
        if f.block_of(value) != the_loop.header {
            return value;
        }
        let HeaderValue { in_guard, in_body } = &mut self.values[value];
        if in_body.is_none() {
            *in_body = f.add_phi(body, f.ty(value), &[*in_guard, value], &[the_loop.preheader, the_loop.header]);
        }
        *in_body
    }
}
