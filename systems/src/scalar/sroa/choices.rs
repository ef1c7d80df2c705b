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
const REACH: usize = 32;

/// Tells whether an object may have been freed.
pub fn load_before_choosing(f: &mut Func, survey: &Survey) -> bool {
    let mut choices: SmallVec<[Value; 8]> = SmallVec::new();
    for &load in &survey.chosen_loads {
        let inst = f[load];
        let (choice, offset) = f.split_offset(inst.args[0]);
        let pointers = &f.operands(choice)[usize::from(f[choice].op == Op::Select)..];
        if offset < 0 || pointers.len() > REACH || pointers.iter().all(|&it| survey.address(it).object.0 == 0) {
            continue;
        }
        let pointers = SmallVec::<[Value; 4]>::from_slice(pointers);
        let is_safe = |pointer| survey.is_inside(pointer, offset as u64 + u64::from(inst.ty.bytes()));
        let load_at = |f: &mut Func, pointer, next| {
            let mut b = f.before(next);
            let mut copy = inst;
            copy.args[0] = b.offset(pointer, offset);
            if is_safe(pointer) {
                copy = copy.speculated(survey.alignment(pointer, offset));
            }
            b.emit(copy)
        };
        let chosen = if f[choice].op == Op::Select {
            if !pointers.iter().all(|&pointer| is_safe(pointer)) {
                continue;
            }
            let (condition, if_true) = (f[choice].args[0], load_at(f, pointers[0], load));
            let if_false = load_at(f, pointers[1], load);
            f.before(load).select(condition, if_true, if_false)
        } else {
            let from = SmallVec::<[Block; 4]>::from_slice(f.blocks_of(choice));
            let mut entries = pointers.iter().zip(&from);
            if !follows_closely(f, choice, load) || !entries.all(|(&p, &at)| is_safe(p) || f.successors(at).len() == 1)
            {
                continue;
            }
            let loads: SmallVec<[Value; 4]> =
                pointers.iter().zip(&from).map(|(&pointer, &at)| load_at(f, pointer, f.terminator(at))).collect();
            f.add_phi(f.block_of(choice), inst.ty, &loads, &from)
        };
        f.replace(load, chosen);
        choices.push(choice);
    }
    if !choices.is_empty() {
        // The choices themselves must go before the next survey. This is rare enough to pay for a sweep.
        f.settle();
        remove_unused_addresses(f);
    }
    !choices.is_empty()
}

/// Whether `load` runs whenever `phi` does, with no write between them.
fn follows_closely(f: &Func, phi: Value, load: Value) -> bool {
    let above = std::iter::successors(Some(f.previous(load)), |&value| Some(f.previous(value))).take(REACH);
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
