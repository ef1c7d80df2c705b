//! How many 32-bit registers the values that are live after each instruction would take. Truths take none.

use heddle_components::prelude::*;

/// By value, for the instructions in blocks.
pub fn measure(types: &Types, body: &Body) -> Vec<u64> {
    let blocks = || (0..body.blocks.len()).map(Block::new);
    let units = |value: Value| match body[value] {
        Inst { op, .. } if op.is_floating() && op != Op::Param => 0,
        Inst { ty: Type::I1 | Type::VOID, .. } => 0,
        Inst { ty, .. } => types.size(ty).div_ceil(4),
    };
    let (mut homes, mut predecessors) = (vec![Block::NONE; body.insts.len()], vec![Vec::new(); body.blocks.len()]);
    // A value and a block at whose end it is live, or at whose start if the flag is set.
    let mut uses = Vec::new();
    for (block, &value) in blocks().flat_map(|block| body.values_of(block).iter().map(move |value| (block, value))) {
        let (inst, operands) = (&body[value], body[value].operands(&body.pool).iter().copied());
        homes[value.index()] = block;
        if inst.op == Op::Phi {
            uses.extend(operands.zip(inst.blocks(&body.pool)).map(|(operand, &from)| (operand, from, false)));
        } else {
            uses.extend(operands.map(|operand| (operand, block, true)));
            inst.blocks(&body.pool).iter().for_each(|target| predecessors[target.index()].push(block));
        }
    }

    // One value at a time, walk up from its uses to its definition.
    uses.retain(|&(value, ..)| units(value) > 0);
    uses.sort_unstable();
    let mut live_out = vec![Vec::new(); body.blocks.len()];
    let mut last_live_in = vec![Value::NONE; body.blocks.len()];
    while let Some((value, block, at_start)) = uses.pop() {
        if !at_start && live_out[block.index()].last() != Some(&value) {
            live_out[block.index()].push(value);
        }
        if homes[value.index()] != block && std::mem::replace(&mut last_live_in[block.index()], value) != value {
            uses.extend(predecessors[block.index()].iter().map(|&before| (value, before, false)));
        }
    }

    let (mut pressure, mut live_in) = (vec![0; body.insts.len()], vec![Block::NONE; body.insts.len()]);
    for block in blocks() {
        live_out[block.index()].iter().for_each(|value| live_in[value.index()] = block);
        let mut live: u64 = live_out[block.index()].iter().map(|&value| units(value)).sum();
        for &value in body.values_of(block).iter().rev() {
            pressure[value.index()] = live;
            if live_in[value.index()] == block {
                live -= units(value);
            }
            for &operand in body[value].operands(&body.pool).iter().filter(|_| body[value].op != Op::Phi) {
                if std::mem::replace(&mut live_in[operand.index()], block) != block {
                    live += units(operand);
                }
            }
        }
    }
    pressure
}
