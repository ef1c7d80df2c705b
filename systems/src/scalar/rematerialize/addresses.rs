//! Computes an address again beside the inline assembly or intrinsic that uses it, where it is a base and a constant.
//!
//! ```text
//! a = p + 16; b = p + 32; loop { ldmatrix [a]; ldmatrix [b] }      =>      loop { ldmatrix [p + 16]; ldmatrix [p + 32] }
//! ```
//!
//! The constant ends up inside the instruction, so one register serves all such addresses, where each had its own across
//! the loop. The back end does the same for loads and stores by itself.

use heddle_components::prelude::*;

use smallvec::SmallVec;

/// The most casts between the sum and its use.
const MOST_CASTS: usize = 3;

pub fn add_constants_at_uses(f: &mut Func, nest: &LoopNest) {
    for &block in nest.blocks.iter().filter(|&&block| nest.innermost[block] != LoopId::NONE) {
        let mut walk = f.walk(block);
        while let Some(user) = walk.next(f) {
            if !f[user].may_take_addresses() {
                continue;
            }
            for index in 0..f.operands(user).len() {
                let Some(chain) = offset_chain(f, f.operands(user)[index]) else { continue };
                let sum = chain[chain.len() - 1];
                if nest.innermost[f.block_of(sum)] != nest.innermost[block] {
                    f.operands_mut(user)[index] = copy_chain(f, &chain, user);
                    f.count("rematerialize.addresses", 1);
                }
            }
        }
    }
}

/// The casts that lead from `address` to a base plus a constant, and then that sum.
fn offset_chain(f: &Func, address: Value) -> Option<SmallVec<[Value; MOST_CASTS + 1]>> {
    let mut chain = SmallVec::new();
    let mut value = address;
    while matches!(f[value].op, Op::SpaceCast | Op::PtrToInt | Op::ZExt) && chain.len() < MOST_CASTS {
        chain.push(value);
        value = f[value].args[0];
    }
    f.as_binary_with(value, Op::PtrAdd).or_else(|| f.as_binary_with(value, Op::Add))?;
    chain.push(value);
    Some(chain)
}

fn copy_chain(f: &mut Func, chain: &[Value], next: Value) -> Value {
    let mut copy = f[chain[chain.len() - 1]].args[0];
    for &original in chain.iter().rev() {
        let mut inst = f[original];
        inst.args[0] = copy;
        copy = f.insert_before(next, inst);
    }
    copy
}
