//! Hoists invariant work that has branches of its own, such as an inlined `pow`, out of a loop.
//!
//! ```text
//! do { k = c ? f(a) : g(b); use(k, i); } while (test)      =>      k = c ? f(a) : g(b); do use(k, i); while (test)
//! ```
//!
//! `licm` cannot, since a phi is not an operation on its operands alone. A region here is what lies between two
//! consecutive blocks of those that every iteration runs before it can leave. It moves whole, if all in it is pure and
//! invariant, and so does the straight code that only waited for it.

use heddle_components::prelude::*;
use heddle_components::system;

use super::exit_edges;
use crate::analysis::speculation::may_not_continue;

pub static PASS: Pass = Pass {
    name: "hoist-regions",
    summary: "Hoist invariant work that has branches of its own out of loops",
    needs: &[Analysis::Cfg, Analysis::Loops],
    requires: &[Form::Scalar, Form::LoopsSimplified],
    wanted: |state, _| state.has_cycles && state.ops.has(Op::Phi),
    install: system!(hoist_regions),
    ..Pass::BASE
};

/// The position of a block that has left its loop: see `LoopNest::contains`.
const OUTSIDE: u32 = u32::MAX;

#[derive(Default)]
struct Buffers {
    spine: Vec<Block>,
    region: Vec<Block>,
}

fn hoist_regions(
    mut function: Function,
    loops: Read<Loop>,
    mut entity: Single<(&Cfg, &mut LoopNest)>,
    mut buffers: Local<Buffers>,
) {
    let f = &mut function.open();
    let (cfg, nest) = &mut *entity;
    if cfg.irreducible {
        return;
    }
    let has_branches =
        |the_loop: &&Loop| the_loop.is_innermost() && the_loop.is_simplified() && the_loop.block_count > 2;
    for &the_loop in loops.open().0.iter().filter(has_branches) {
        Hoister { cfg, nest, the_loop, has_hoisted: false }.run(f, &mut buffers);
    }
}

struct Hoister<'h> {
    cfg: &'h Cfg,
    nest: &'h mut LoopNest,
    /// Its preheader follows the regions that were hoisted.
    the_loop: Loop,
    has_hoisted: bool,
}

impl Hoister<'_> {
    fn run(&mut self, f: &mut Func, Buffers { spine, region }: &mut Buffers) {
        let Loop { header, latch, .. } = self.the_loop;
        let exits = exit_edges(f, self.nest, &self.the_loop);
        let gate = exits.fold(latch, |gate, edge| self.cfg.common_dominator(gate, edge.from));
        spine.clear();
        spine.extend(self.cfg.dominators(gate).take_while(|&block| block != header));
        let mut entry = header;
        while let Some(join) = spine.pop() {
            self.find_region(entry, join, region);
            if f.values_of(entry).chain(f.values_in(region)).any(|value| may_not_continue(&f[value])) {
                return;
            }
            if self.is_invariant_region(f, entry, region, join) {
                self.move_region(f, entry, region, join);
                f.count("hoist-regions.regions", 1);
            }
            if self.has_hoisted {
                self.hoist_straight_code(f, join);
            }
            entry = join;
        }
    }

    /// The blocks between `entry` and `join`. No way leaves the loop before `join`.
    fn find_region(&self, entry: Block, join: Block, region: &mut Vec<Block>) {
        let start = self.cfg.position(entry) as usize + 1;
        let between = self.cfg.order[start..].iter().copied().take_while(|&block| block != join);
        region.clear();
        region.extend(between.filter(|&block| self.nest.contains(&self.the_loop, block)));
    }

    fn is_outside(&self, f: &Func, value: Value) -> bool {
        !self.nest.contains(&self.the_loop, f.block_of(value))
    }

    fn is_invariant_region(&self, f: &Func, entry: Block, region: &[Block], join: Block) -> bool {
        let (Some(&first), Some(&last)) = (region.first(), region.last()) else { return false };
        let positions = self.cfg.position(first)..=self.cfg.position(last);
        let is_invariant = |&operand: &Value| {
            self.is_outside(f, operand) || positions.contains(&self.cfg.position(f.block_of(operand)))
        };
        let can_move = |value: Value| {
            let is_movable = f[value].op.is_terminator() || f[value].effects().is_pure() && f.ty(value).fits_register();
            is_movable && f.operands(value).iter().all(is_invariant)
        };
        can_move(f.terminator(entry)) && f.values_in(region).all(can_move) && f.phis_of(join).all(can_move)
    }

    /// Puts the region, between the branch of `entry` and the phis of `join`, at the end of the preheader.
    fn move_region(&mut self, f: &mut Func, entry: Block, region: &[Block], join: Block) {
        let Loop { header, preheader, .. } = self.the_loop;
        let branch = f.terminator(entry);
        let new_preheader = f.add_block();
        let into_loop = f.terminator(preheader);
        while let Some(phi) = f.walk(join).next_phi(f) {
            f.unlink(phi);
            f.place(phi, new_preheader, Value::NONE);
        }
        f.move_tail(into_loop, new_preheader);
        for &block in region.iter().chain([&entry]) {
            f.redirect(block, join, new_preheader);
        }
        f.move_tail(branch, preheader);
        f.append(entry, Inst::br(join), f.loc(branch));
        for &block in region {
            self.nest.position[block] = OUTSIDE;
        }
        debug_assert_eq!(f.jump_target(new_preheader), Some(header));
        self.the_loop.preheader = new_preheader;
        self.has_hoisted = true;
    }

    fn hoist_straight_code(&self, f: &mut Func, block: Block) {
        let mut walk = f.walk(block);
        while let Some(value) = walk.next(f).filter(|&value| !may_not_continue(&f[value])) {
            let is_movable = f[value].effects().is_pure() && f[value].op != Op::Phi && f.ty(value).fits_register();
            if is_movable && f.operands(value).iter().all(|&operand| self.is_outside(f, operand)) {
                f.move_before(value, f.terminator(self.the_loop.preheader));
            }
        }
    }
}
