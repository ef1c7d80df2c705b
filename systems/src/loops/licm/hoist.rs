//! Moves invariant instructions to the preheader.
//!
//! A load or an integer division moves only if it would have run, or cannot fault. A load that might not have run loses its
//! claims. Cheap work stays in the loop once the values hoisted past it would cost the kernel occupancy. The longer the loop,
//! the less an instruction matters and the more a register does.

use heddle_components::costs;
use heddle_components::prelude::*;

use super::context::LoopContext;
use crate::analysis::speculation::safe_alignment;

pub static REGISTER_SHARE: PassOption = PassOption::number(
    "licm.register-share",
    25,
    0,
    100,
    "The percentage of a thread's registers at the stated occupancy that cheap hoisted values may hold",
);

/// A loop of more instructions gets a share that is smaller in proportion.
const SHORT_LOOP: usize = 200;

pub fn hoist(f: &mut Func, context: &LoopContext) {
    let LoopContext { nest, the_loop, .. } = context;
    let destination = f.terminator(the_loop.preheader);
    let mut hoisted = 0;
    // What is still in an inner loop could not leave that either.
    let is_own = |&&block: &&Block| nest.innermost[block] == nest.innermost[the_loop.header];
    let own_blocks = nest.blocks_of(the_loop).iter().filter(is_own);
    let length: usize = own_blocks.clone().map(|&block| f.values_of(block).count()).sum();
    let share = costs::registers_per_thread(&f.state.info.bounds) * f.settings().number(&REGISTER_SHARE) / 100;
    let mut free_registers = share * SHORT_LOOP / length.max(SHORT_LOOP);
    for &block in own_blocks {
        let mut walk = f.walk(block);
        while let Some(value) = walk.next(f) {
            let Some(inst) = hoisted_form(f, context, value) else { continue };
            if takes_a_register(f, value, destination) {
                if free_registers == 0 && costs::latency(&inst) <= costs::LIVE_ACROSS_LOOP {
                    continue;
                }
                free_registers = free_registers.saturating_sub(1);
            }
            if inst != f[value] {
                f.set(value, inst);
            }
            f.move_before(value, destination);
            hoisted += 1;
        }
    }
    f.state.is_numbered &= hoisted == 0;
    f.count("licm.hoisted", hoisted);
}

/// The instruction as it would be in the preheader, if it can move there.
#[inline]
fn hoisted_form(f: &Func, context: &LoopContext, value: Value) -> Option<Inst> {
    let inst = &f[value];
    if matches!(inst.op, Op::Phi | Op::Pack)
        || !f.operands(value).iter().all(|&operand| context.is_invariant(f, operand))
    {
        return None;
    }
    let always_runs = context.always_runs(f.block_of(value));
    if inst.op == Op::Load && inst.is_plain_access() {
        let mut load = if always_runs {
            *inst
        } else {
            inst.speculated(safe_alignment(f, inst.args[0], inst.ty.bytes(), inst.aux)?)
        };
        load.leave_noalias_run();
        return context.is_never_written(f, value).then_some(load);
    }
    let effects = inst.effects();
    let can_speculate = || effects.is_speculatable() && inst.op != Op::Call || has_safe_divisor(f, inst);
    (effects.is_pure() && (always_runs || can_speculate())).then_some(*inst)
}

/// A constant offset ends up inside its access, and a value that uses the one hoisted last likely takes its register.
fn takes_a_register(f: &Func, value: Value, destination: Value) -> bool {
    let inst = &f[value];
    let is_free = inst.op == Op::PtrAdd && f[inst.args[1]].op == Op::Const || inst.op == Op::Part;
    !is_free && !f.operands(value).contains(&f.previous(destination))
}

fn has_safe_divisor(f: &Func, inst: &Inst) -> bool {
    if !inst.op.is_int_arithmetic() {
        return false;
    }
    // An `or` with a constant is not 0, though it may be -1.
    let divisor = &f[inst.args[1]];
    let is_unsigned_or = matches!(inst.op, Op::UDiv | Op::URem) && divisor.op == Op::Or;
    let least = if is_unsigned_or { divisor.args[1] } else { inst.args[1] };
    f.signed_constant(least).is_some_and(|least| least > 0)
}
