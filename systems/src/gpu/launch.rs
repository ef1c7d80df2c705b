//! Applies a stated launch to a kernel: its block size becomes `.reqntid`, its grid and scalar arguments become
//! constants, and a check at entry traps if they are other than stated.

use heddle_components::launch::Launch;
use heddle_components::prelude::*;
use heddle_components::system;

pub static PASS: Pass = Pass {
    name: "launch",
    summary: "Compile a kernel for the block, grid and arguments that --launch states",
    wanted: |_, settings| !settings.launches.is_empty(),
    breaks: &[Form::LoopsSimplified],
    install: system!(apply_launch),
    ..Pass::BASE
};

/// A value that the launch fixes.
struct Stated {
    actual: Value,
    constant: Value,
}

fn apply_launch(mut function: Function) {
    let f = &mut function.open();
    if let Some(launch) = f.settings().launch_of(&f.program.symbols[f.symbol].name).filter(|_| f.is_kernel())
        && let Err(message) = specialise(f, launch)
    {
        f.fail(Value::NONE, Error::new(ErrorKind::Link, format!("the stated launch does not fit: {message}")));
    }
}

fn specialise(f: &mut Func, launch: &Launch) -> Result<(), String> {
    if let Some(block) = launch.block {
        let bounds = &mut f.state.info.bounds;
        let threads = |extents: [u32; 3]| extents.iter().map(|&extent| u128::from(extent)).product::<u128>();
        if bounds.required_threads.is_some_and(|required| required != block)
            || bounds.max_threads.is_some_and(|most| threads(most) < threads(block))
        {
            return Err("the kernel's launch bounds forbid that block".to_owned());
        }
        bounds.required_threads = Some(block);
        bounds.max_threads = None;
    }
    let mut stated = Vec::<Stated>::new();
    for (index, text) in &launch.arguments {
        let ty = f.signature().params.get(*index).ok_or_else(|| format!("the kernel has no argument {index}"))?.ty;
        let bits =
            parse(ty, text).ok_or_else(|| format!("argument {index} is of type {ty}, which cannot be `{text}`"))?;
        stated.push(Stated { actual: Value::param(*index), constant: f.add_constant(ty, bits) });
    }
    for value in f.all_values() {
        let inst = f[value];
        match (inst.op, launch.grid) {
            _ if f.block_of(value) == Block::NONE => {}
            (Op::Sreg, Some(grid)) if (Sreg::CtaidX..=Sreg::NctaidZ).contains(&inst.sreg()) => {
                let extent = grid[inst.sreg().axis()];
                if inst.sreg() <= Sreg::CtaidZ {
                    f.set(value, inst.with_bound(extent));
                } else {
                    let extent = f.add_constant(Type::I32, extent.into());
                    f.replace(value, extent);
                }
            }
            _ => f.map_operands(value, |_, operand| {
                stated.iter().rfind(|stated| stated.actual == operand).map_or(operand, |stated| stated.constant)
            }),
        }
    }
    if !launch.unchecked && (launch.grid.is_some() || !stated.is_empty()) {
        check_at_entry(f, launch, stated);
    }
    Ok(())
}

fn parse(ty: Type, text: &str) -> Option<u64> {
    match ty {
        Type::F32 => Some(text.parse::<f32>().ok()?.to_bits().into()),
        Type::F64 => Some(text.parse::<f64>().ok()?.to_bits()),
        _ if ty.is_int() && ty.fits_register() => {
            let number = text.parse::<i128>().ok()?;
            (i128::from(ValueRange::full(ty).low)..=ty.mask().into()).contains(&number).then_some(number as u64)
        }
        _ => None,
    }
}

fn check_at_entry(f: &mut Func, launch: &Launch, mut stated: Vec<Stated>) {
    let body = f.split_block(f.first(Block::ENTRY));
    let trap = f.add_block();
    f.append(trap, Inst::new(Op::Trap, Type::VOID, []), Loc(0));
    f.append(trap, Inst::new(Op::Unreachable, Type::VOID, []), Loc(0));
    let mut b = f.at_end(Block::ENTRY, Loc(0));
    for (register, extent) in
        [Sreg::NctaidX, Sreg::NctaidY, Sreg::NctaidZ].into_iter().zip(launch.grid.into_iter().flatten())
    {
        let actual = b.emit(Inst::new(Op::Sreg, Type::I32, []).with_aux(register as u8));
        stated.push(Stated { actual, constant: b.constant(Type::I32, extent.into()) });
    }
    let mut differs = b.constant(Type::I1, 0);
    for Stated { actual, constant: expected } in stated {
        let actual = b.bits_of(actual);
        let expected = b.bits_of(expected);
        let is_other = b.icmp(Cond::Ne, actual, expected);
        differs = b.binary(Op::Or, differs, is_other);
    }
    b.emit(Inst::cond_br(differs, trap, body));
}
