//! Merges the stores to one address that end the two sides of a branch into one store where they join.
//!
//! ```text
//! if (c) *p = a; else *p = b;      =>      *p = c ? a : b;
//! ```
//!
//! A warp that takes both sides then writes each sector once, and sides that are left without effects can become selects.

use heddle_components::prelude::*;
use heddle_components::system;

pub static PASS: Pass = Pass {
    name: "merge-stores",
    summary: "Merge the stores to one address that end the two sides of a branch",
    needs: &[Analysis::Cfg],
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    wanted: |state, _| state.ops.has(Op::Store) && state.ops.has(Op::CondBr),
    install: system!(merge_stores),
    ..Pass::BASE
};

/// How many levels of an address that each side computes for itself are compared.
const MOST_DEPTH: u32 = 4;

/// A value of each side.
type Pair = [Value; 2];

struct Join {
    block: Block,
    sides: [Block; 2],
}

fn merge_stores(mut function: Function, cfg: Single<&Cfg>) {
    let f = &mut function.open();
    for &block in &cfg.order {
        let &[left, right] = cfg.predecessors(block) else { continue };
        let join = Join { block, sides: [left, right] };
        if join.sides.iter().all(|&side| f.jump_target(side).is_some() && !cfg.is_retreating(side, block)) {
            let mut next = f.first_after_phis(block);
            while let Some(stores) = join.last_stores(f) {
                next = join.merge(f, stores, next);
                f.count("merge-stores.pairs", 1);
            }
        }
    }
}

/// The last instruction of a block that has any effect, if it is a plain store that is near the end.
fn last_store(f: &Func, block: Block) -> Option<Value> {
    const MOST_SKIPPED: usize = 16;
    let backwards = std::iter::successors(Some(f.terminator(block)), |&value| Some(f.previous(value)));
    let mut candidates = backwards.skip(1).take(MOST_SKIPPED).take_while(|value| value.is_some());
    let last = candidates.find(|&value| !f[value].effects().is_speculatable())?;
    (f[last].op == Op::Store && f[last].is_plain_access()).then_some(last)
}

impl Join {
    fn last_stores(&self, f: &Func) -> Option<Pair> {
        let left = last_store(f, self.sides[0])?;
        let right = last_store(f, self.sides[1])?;
        let ty = f.accessed_type(&f[left]);
        let are_alike = ty == f.accessed_type(&f[right]) && ty.fits_register() && f[left].flags == f[right].flags;
        (are_alike && self.are_equal(f, [f[left].args[0], f[right].args[0]], MOST_DEPTH)).then_some([left, right])
    }

    /// Whether the sides have one value, or compute it in the same way.
    fn are_equal(&self, f: &Func, [left, right]: Pair, depth: u32) -> bool {
        if left == right {
            return true;
        }
        let one = &f[left];
        let other = &f[right];
        let is_address_arithmetic = matches!(one.op, Op::PtrAdd | Op::Add | Op::Mul | Op::Shl | Op::ZExt | Op::SExt);
        let mut operands = f.operands(left).iter().zip(f.operands(right));
        depth > 0
            && is_address_arithmetic
            && (one.op, one.ty) == (other.op, other.ty)
            && operands.all(|(&left, &right)| self.are_equal(f, [left, right], depth - 1))
    }

    /// What two equal values are, computed ahead of `next`.
    fn common_value(f: &mut Func, [left, right]: Pair, next: Value) -> Value {
        if left == right {
            return left;
        }
        let mut inst = f[left];
        let other = f[right];
        inst.intersect_result_claims(&other);
        for index in 0..usize::from(inst.op.operand_count()) {
            inst.args[index] = Self::common_value(f, [inst.args[index], other.args[index]], next);
        }
        f.insert_before(next, inst)
    }

    /// Writes the one store ahead of `next`, and gives the first instruction that it wrote there.
    fn merge(&self, f: &mut Func, [left, right]: Pair, next: Value) -> Value {
        let mut store = f[left];
        let other = f[right];
        store.intersect_memory_claims(&other);
        store.leave_noalias_run();
        store.aux = store.aux.min(other.aux);

        if store.args[1] != other.args[1] {
            store.args[1] = f.add_phi(self.block, f.ty(other.args[1]), &[store.args[1], other.args[1]], &self.sides);
        }
        let first = Value::new(f.value_count());
        store.args[0] = Self::common_value(f, [store.args[0], other.args[0]], next);
        let merged = f.insert_before(next, store);
        f.set_loc(merged, f.loc(left));
        f.remove(left);
        f.remove(right);
        first
    }
}
