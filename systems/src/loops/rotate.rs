//! Moves a loop's test from its top to its bottom, behind one copy that guards the entry.
//!
//! ```text
//! while (test) body      =>      if (test) do body while (test)
//! ```
//!
//! The body then runs whenever the preheader does, which is what lets `licm` hoist a load.

use heddle_components::prelude::*;
use heddle_components::system;

use super::closed::Closer;
use super::{trips, unroll};

pub static MAX_HEADER: Knob = Knob::number("rotate.max-header", 16, 0, 1000, "The largest test to copy");

pub static PASS: Pass = Pass {
    name: "rotate",
    summary: "Move each loop's test to its bottom",
    needs: &["cfg", "loops"],
    knobs: &[&MAX_HEADER],
    wanted: super::has_loops,
    install: system!(rotate_loops),
    ..Pass::BASE
};

#[derive(Default)]
struct Rotator {
    closer: Closer,
    /// For each value of the old header: its copy in the guard, and the phi that joins the two.
    images: Table<Value, (Value, Value)>,
    /// For each block, the header of the last loop for which its phis were mended.
    mended_for: Table<Block, Block>,
}

fn rotate_loops(
    mut function: Function,
    mut loops: Write<Loop>,
    entity: Single<(&Cfg, &LoopNest)>,
    mut rotator: Local<Rotator>,
) {
    let (f, loops, (cfg, nest)) = (&mut function.open(), loops.open(), *entity);
    rotator.mended_for.reset(f.block_count(), Block::NONE);
    let mut is_closed = false;
    for the_loop in loops.ids().map(|id| loops[id]).filter(super::is_candidate) {
        let Some((_, _, body, exit)) = trips::exit_test(f, nest, &the_loop, the_loop.header) else { continue };
        let is_copyable = |value: Value| f.ty(value).is_simple() && !f[value].effects().contains(Effects::CONVERGENT);
        let size: usize = f.values_of(the_loop.header).map(|value| unroll::weight(f, value)).sum();
        if trips::exit_test(f, nest, &the_loop, the_loop.latch).is_some()
            || cfg.predecessors(body).len() > 1
            || f.values_of(the_loop.latch).nth(1).is_none() && body == the_loop.latch
            || size > f.settings().number(&MAX_HEADER)
            || !f.values_of(the_loop.header).all(is_copyable)
        {
            continue;
        }
        if !std::mem::replace(&mut is_closed, true) && !rotator.closer.close(f, cfg, nest, &loops) {
            return;
        }
        rotator.rotate(f, nest, &the_loop, body, exit);
        f.count("rotate.loops", 1);
    }
}

impl Rotator {
    fn rotate(&mut self, f: &mut Func, nest: &LoopNest, the_loop: &Loop, body: Block, exit: Block) {
        let Loop { header, preheader, .. } = *the_loop;
        self.images.grow(f.value_count(), (Value::NONE, Value::NONE));
        let in_guard = |images: &Table<Value, (Value, Value)>, f: &Func, value: Value| {
            if f.block_of(value) == header { images[value].0 } else { value }
        };
        f.remove(f.terminator(preheader));
        let mut walk = f.walk(header);
        while let Some(value) = walk.next(f) {
            let copy = if f[value].op == Op::Phi {
                f.incoming(value, preheader)
            } else {
                let inst = f.duplicate(value);
                let copy = f.append(preheader, inst, f.loc(value));
                f.map_operands(copy, |f, operand| in_guard(&self.images, f, operand));
                copy
            };
            self.images[value] = (copy, Value::NONE);
        }
        for target in [exit, body] {
            let mut walk = f.walk(target);
            while let Some(phi) = walk.next_phi(f) {
                f.add_incoming(phi, in_guard(&self.images, f, f.incoming(phi, header)), preheader);
            }
        }

        // Below the old header, its values now come from one of two places.
        for &block in &nest.blocks_of(the_loop)[1..] {
            let mut walk = f.walk(block);
            while let Some(user) = walk.next(f) {
                if f[user].op != Op::Phi {
                    f.map_operands(user, |f, operand| self.joined(f, operand, the_loop, body));
                }
            }
            for index in 0..f.successors(block).len() {
                let next = f.successors(block)[index];
                if std::mem::replace(&mut self.mended_for[next], header) != header {
                    self.mend_phis(f, nest, the_loop, next, body);
                }
            }
        }
        f.state.blocks[body].hints = std::mem::take(&mut f.state.blocks[header].hints);
    }

    /// Rewrites the entries of the phis in `block` that come from below the old header.
    fn mend_phis(&mut self, f: &mut Func, nest: &LoopNest, the_loop: &Loop, block: Block, body: Block) {
        let mut walk = f.walk(block);
        while let Some(phi) = walk.next_phi(f) {
            for entry in 0..f.operands(phi).len() {
                let from = f.blocks_of(phi)[entry];
                if from != the_loop.header && nest.contains(the_loop, from) {
                    f.operands_mut(phi)[entry] = self.joined(f, f.operands(phi)[entry], the_loop, body);
                }
            }
        }
    }

    fn joined(&mut self, f: &mut Func, value: Value, the_loop: &Loop, body: Block) -> Value {
        if f.block_of(value) != the_loop.header {
            return value;
        }
        let (copy, phi) = &mut self.images[value];
        if phi.is_none() {
            *phi = f.add_phi(body, f.ty(value), &[*copy, value], &[the_loop.preheader, the_loop.header]);
        }
        *phi
    }
}
