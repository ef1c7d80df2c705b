//! Loads through a choice of addresses, such as `std::min` returns, become a choice of loads, so that the objects
//! no longer escape.
//!
//! ```text
//! %p = select i1 %c, ptr %a, ptr %b   =>   %x = select i1 %c, (load %a), (load %b)
//! %x = load i32, ptr %p
//! ```

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::survey::Survey;

/// How far below its phi a load may stand, and how many entries the phi may have.
const MOST_DISTANCE: usize = 32;

/// Tells whether an object may have been freed.
pub fn load_before_choosing(f: &mut Func, survey: &Survey) -> bool {
    let mut changed = false;
    for &load in &survey.chosen_loads {
        if let Some(chosen) = choice_of_loads(f, survey, load) {
            f.replace(load, chosen);
            changed = true;
        }
    }
    if changed {
        // The choices themselves must go before the next survey. This is rare enough to pay for a sweep.
        f.resolve_replacements();
        remove_unused_addresses(f);
    }
    changed
}

fn choice_of_loads(f: &mut Func, survey: &Survey, load: Value) -> Option<Value> {
    let inst = f[load];
    let (choice, offset) = f.split_offset(inst.args[0]);
    let is_select = f[choice].op == Op::Select;
    let pointers = if is_select { &f.operands(choice)[1..] } else { f.operands(choice) };
    if offset < 0
        || pointers.len() > MOST_DISTANCE
        || !pointers.iter().any(|&pointer| survey.address(pointer).is_in_object())
    {
        return None;
    }
    let pointers = SmallVec::<[Value; 4]>::from_slice(pointers);
    let is_safe = |pointer| survey.is_inside(pointer, offset as u64 + u64::from(inst.ty.bytes()));
    let load_before = |f: &mut Func, next, pointer| {
        let mut b = f.before(next);
        let mut copy = inst;
        copy.args[0] = b.offset(pointer, offset);
        b.emit(if is_safe(pointer) { copy.speculated(survey.alignment(pointer, offset)) } else { copy })
    };

    if is_select {
        if !is_safe(pointers[0]) || !is_safe(pointers[1]) {
            return None;
        }
        let condition = f[choice].args[0];
        let if_true = load_before(f, load, pointers[0]);
        let if_false = load_before(f, load, pointers[1]);
        return Some(f.before(load).select(condition, if_true, if_false));
    }

    let blocks = SmallVec::<[Block; 4]>::from_slice(f.blocks_of(choice));
    let can_load_on_edge = |(pointer, from)| is_safe(pointer) || f.successors(from).len() == 1;
    if !follows_closely(f, choice, load) || !f.entries_of(choice).all(can_load_on_edge) {
        return None;
    }
    let loads: SmallVec<[Value; 4]> =
        pointers.iter().zip(&blocks).map(|(&pointer, &from)| load_before(f, f.terminator(from), pointer)).collect();
    Some(f.add_phi(f.block_of(choice), inst.ty, &loads, &blocks))
}

/// Whether `load` runs whenever `phi` does, with no write between them.
fn follows_closely(f: &Func, phi: Value, load: Value) -> bool {
    let above = std::iter::successors(Some(f.previous(load)), |&value| Some(f.previous(value))).take(MOST_DISTANCE);
    let harmless = |value: &Value| matches!(f[*value].op, Op::LifetimeStart) || f[*value].effects().is_removable();
    f.block_of(phi) == f.block_of(load) && above.take_while(harmless).any(|value| value == phi)
}

fn remove_unused_addresses(f: &mut Func) {
    let mut uses = Table::<Value, u32>::default();
    uses.reset(f.value_count(), 0);
    let mut work: Vec<Value> = f.all_values().filter(|&value| f.block_of(value) != Block::NONE).collect();
    work.iter().flat_map(|&value| f.operands(value)).for_each(|&operand| uses[operand] += 1);
    while let Some(value) = work.pop() {
        if uses[value] == 0 && f.ty(value).is_ptr() && matches!(f[value].op, Op::Phi | Op::Select | Op::PtrAdd) {
            for &operand in f.operands(value) {
                uses[operand] -= 1;
                work.push(operand);
            }
            f.remove(value);
        }
    }
}
