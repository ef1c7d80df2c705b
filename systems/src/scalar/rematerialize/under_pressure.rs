//! Where more values are live than a thread has registers, computes the cheap ones again where they are used.
//!
//! A value is worth that if the operands that must then stay live are so anyway, or serve many such values. For a use in a
//! loop, all but the very cheapest are computed ahead of that loop, so that they are live only there.

use heddle_components::costs;
use heddle_components::prelude::*;

use crate::analysis::pressure::Pressure;

pub static SIZE: PassOption =
    PassOption::number("rematerialize.size", 8, 0, 32, "The most instructions to repeat so that a register is free");
pub static SIZE_IN_LOOP: PassOption =
    PassOption::number("rematerialize.size-in-loop", 1, 0, 32, "The most to repeat in each trip of a loop");

/// Registers are counted in these parts, since values share their operands.
const PARTS: u32 = 60;
const MOST_DEPTH: u32 = 8;
/// A copy serves the users within so many instructions of the first.
const REACH: u32 = 48;

#[derive(Clone, Copy)]
pub struct Flow<'f> {
    pub cfg: &'f Cfg,
    pub nest: &'f LoopNest,
    pub loops: Rows<'f, Loop>,
}

/// How a value would be computed again.
#[derive(Clone, Copy, Default)]
struct Recipe {
    is_cheap: bool,
    is_chosen: bool,
    /// Of all the instructions that are repeated.
    size: usize,
    depth: u32,
    /// The parts of registers that the operands at its leaves would take.
    burden: u32,
    /// Which operands are computed again too.
    repeats: [bool; 3],
    /// How many cheap values use it.
    dependents: u32,
    /// A phi needs the value itself.
    is_pinned: bool,
}

#[derive(Clone, Copy, Default)]
struct LatestCopy {
    value: Value,
    position: u32,
}

#[derive(Default)]
pub struct Rematerializer {
    pressure: Pressure,
    recipes: Table<Value, Recipe>,
    copies: Table<Value, LatestCopy>,
}

fn is_cheap(f: &Func, value: Value) -> bool {
    use Op::*;
    let inst = &f[value];
    let is_simple = matches!(
        inst.op,
        Add | Sub
            | Mul
            | Shl
            | LShr
            | AShr
            | And
            | Or
            | Xor
            | PtrAdd
            | Trunc
            | ZExt
            | SExt
            | PtrToInt
            | SpaceCast
            | Sreg
    );
    is_simple && costs::registers(inst.ty) != 0
}

impl Rematerializer {
    pub fn run(&mut self, f: &mut Func, flow: Flow) {
        let Flow { nest, loops, .. } = flow;
        let limit = f.settings().max_regs.map_or(usize::MAX, |most| most as usize);
        let budget = costs::register_limit(&f.state.info.bounds).min(limit);
        let may_exceed = f.value_count() - f.state.gaps > 2 * budget;
        if may_exceed && self.pressure.exceeds(f, nest, loops, budget) {
            self.survey(f, nest);
            for value in f.values_in(&nest.blocks) {
                if self.recipes[value].is_cheap {
                    self.choose(f, value);
                }
            }
            self.rewrite(f, flow);
        }
    }

    fn survey(&mut self, f: &Func, nest: &LoopNest) {
        self.recipes.reset(f.value_count(), Recipe::default());
        for value in f.values_in(&nest.blocks) {
            let is_cheap = is_cheap(f, value);
            self.recipes[value].is_cheap = is_cheap;
            if is_cheap || f[value].op == Op::Phi {
                for &operand in f.operands(value) {
                    self.recipes[operand].dependents += u32::from(is_cheap);
                    self.recipes[operand].is_pinned |= !is_cheap;
                }
            }
        }
    }

    /// The recipes of the operands are complete.
    fn choose(&mut self, f: &Func, value: Value) {
        let interval = self.pressure.intervals[value];
        let most = f.settings().number(&SIZE);
        let mut recipe = Recipe { size: costs::size(f, value), depth: 1, ..self.recipes[value] };
        for (index, &operand) in f.operands(value).iter().enumerate().filter(|&(_, &it)| !f[it].op.is_floating()) {
            let inner = self.recipes[operand];
            let is_live_anyway = !inner.is_chosen && self.pressure.intervals[operand].end >= interval.end;
            let words = costs::registers(f.ty(operand)) as u32;
            let if_kept = if is_live_anyway { 0 } else { words * PARTS / inner.dependents };
            let repeats = inner.is_cheap
                && inner.burden < if_kept
                && recipe.size + inner.size <= most
                && inner.depth < MOST_DEPTH;
            recipe.repeats[index] = repeats;
            if repeats {
                recipe.size += inner.size;
                recipe.depth = recipe.depth.max(inner.depth + 1);
            }
            recipe.burden += if repeats { inner.burden } else { if_kept };
        }
        let gains = recipe.burden * 3 < costs::registers(f.ty(value)) as u32 * PARTS * 2;
        recipe.is_chosen = gains && recipe.size <= most && !recipe.is_pinned && self.pressure.is_crowded(value);
        self.recipes[value] = recipe;
    }

    /// From the last block to the first, so that each recipe is still of the original operands.
    fn rewrite(&mut self, f: &mut Func, flow: Flow) {
        self.copies.reset(f.value_count(), LatestCopy::default());
        for &block in flow.nest.blocks.iter().rev() {
            let mut walk = f.walk(block);
            while let Some(user) = walk.next(f) {
                // A copy for a later block may stand here.
                if self.recipes.get(user).is_none() {
                    continue;
                }
                for index in 0..f.operands(user).len() {
                    let operand = f.operands(user)[index];
                    if !self.recipes[operand].is_chosen {
                        continue;
                    }
                    let place = self.place_for(f, flow, operand, user);
                    if f.block_of(place) != f.block_of(operand) {
                        f.operands_mut(user)[index] = self.copy(f, operand, place);
                        f.count("rematerialize.values", 1);
                    }
                }
            }
        }
    }

    /// The instruction ahead of which `value` is computed for `user`.
    fn place_for(&self, f: &Func, flow: Flow, value: Value, user: Value) -> Value {
        let Flow { cfg, nest, loops } = flow;
        let id = nest.innermost[f.block_of(user)];
        let is_cheap_enough = self.recipes[value].size <= f.settings().number(&SIZE_IN_LOOP);
        if id == LoopId::NONE || is_cheap_enough || nest.contains(&loops[id], f.block_of(value)) {
            return user;
        }
        let Loop { header, parent, .. } = loops[id];
        let above = cfg.dominator(header);
        if nest.innermost[above] == parent { f.terminator(above) } else { value }
    }

    fn copy(&mut self, f: &mut Func, value: Value, user: Value) -> Value {
        let position = self.pressure.intervals[user].start;
        let latest = self.copies[value];
        if f.block_of(latest.value) == f.block_of(user) && position.wrapping_sub(latest.position) <= REACH {
            return latest.value;
        }
        let mut inst = f[value];
        for (index, repeats) in self.recipes[value].repeats.into_iter().enumerate() {
            if repeats {
                inst.args[index] = self.copy(f, inst.args[index], user);
            }
        }
        self.copies[value] = LatestCopy { value: f.insert_before(user, inst), position };
        self.copies[value].value
    }
}
