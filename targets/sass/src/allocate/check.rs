//! Proves an allocation right, without the liveness or the intervals that it was made from.
//!
//! It follows, along every path, which virtual register each of the hardware's holds, and fails where an instruction
//! would read another than the one that it names.

use crate::code::*;
use crate::isa::abi;

const PLACES: usize = (FIRST_PREDICATE + abi::PREDICATES) as usize;
/// No path has written it, so a register that is read there has no value to lose.
const UNTOUCHED: u32 = NONE;
/// Paths disagree.
const MIXED: u32 = NONE - 1;

type Contents = [u32; PLACES];

/// Returns a description of the first fault.
pub fn check(code: &Code, colours: &[u32]) -> Result<(), String> {
    let place_of = |register: usize| {
        (colours[register] + if code.registers[register].is_predicate { FIRST_PREDICATE } else { 0 }) as usize
    };
    for inst in &code.insts {
        for &operand in inst.results.iter().chain(&inst.sources).filter(|operand| operand.is_allocated()) {
            check_operand(code, colours, operand).map_err(|fault| format!("{fault}, in {:?}", inst.op))?;
        }
    }

    let mut entries: Vec<Option<Box<Contents>>> = vec![None; code.blocks.len()];
    entries[0] = Some(Box::new([UNTOUCHED; PLACES]));
    let mut pending = std::collections::BTreeSet::from([0]);
    while let Some(index) = pending.pop_first() {
        let Some(mut contents) = entries[index].clone() else { continue };
        for inst in &code.insts[code.blocks[index].span()] {
            let mut fault = None;
            inst.for_each_read(|register| {
                let held = contents[place_of(register)];
                if held != register as u32 && held != UNTOUCHED {
                    fault = Some(register);
                }
            });
            if let Some(register) = fault {
                return Err(format!(
                    "{:?} in block {index} reads v{register}, which its place may no longer hold",
                    inst.op
                ));
            }
            inst.for_each_write(|register| contents[place_of(register)] = register as u32);
        }
        for next in code.blocks[index].successors() {
            let before = entries[next].clone();
            for (known, &held) in entries[next].get_or_insert_with(|| contents.clone()).iter_mut().zip(contents.iter())
            {
                *known = match (*known, held) {
                    (UNTOUCHED, other) | (other, UNTOUCHED) => other,
                    (known, held) => {
                        if known == held {
                            known
                        } else {
                            MIXED
                        }
                    }
                };
            }
            if entries[next] != before {
                pending.insert(next);
            }
        }
    }
    Ok(())
}

fn check_operand(code: &Code, colours: &[u32], operand: Operand) -> Result<(), String> {
    let first = colours[operand.value as usize];
    let width = u32::from(operand.width);
    let most =
        if operand.kind == Kind::Predicate { abi::PREDICATES } else { code.register_limit - abi::HIDDEN_REGISTERS };
    let is_reserved = operand.kind == Kind::Register
        && code.reserved_registers().any(|reserved| reserved.wrapping_sub(first) < width);
    if first.saturating_add(width) > most || is_reserved {
        return Err(format!("v{} has no register, or one that it may not have", operand.value));
    }
    if !first.is_multiple_of(width.next_power_of_two())
        || operand.numbers().zip(first..).any(|(member, colour)| colours[member] != colour)
    {
        return Err(format!("the group of v{} is not an aligned run", operand.value));
    }
    Ok(())
}
