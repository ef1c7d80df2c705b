//! Checks that a function has the forms that the passes so far say that they leave. It runs under `--verify-each`.

use heddle_components::prelude::*;

use super::{cfg, loops};

/// What is wrong, and the instruction at which it shows.
pub struct Violation {
    pub at: Value,
    pub message: &'static str,
}

pub fn check(f: &Func) -> Result<(), Violation> {
    let forms = f.state.forms;
    for value in f.all_blocks().flat_map(|block| f.values_of(block)) {
        let op = f[value].op;
        let violated = |message| Err(Violation { at: value, message });
        if forms.contains(Form::Scalar) && !is_in_scalar_form(f, value) {
            return violated("a value that does not fit a register is left after scalarize");
        }
        if forms.contains(Form::ReflectAnswered) && op == Op::Reflect {
            return violated("a question is left after reflect");
        }
        if forms.contains(Form::MemoryLowered) && matches!(op, Op::Memcpy | Op::Memmove | Op::Memset) {
            return violated("a block transfer is left after lower-memory");
        }
    }
    if forms.contains(Form::ParamsLowered) {
        check_params(f)?;
    }
    if forms.contains(Form::LoopsSimplified) {
        check_loops(f)?;
    }
    Ok(())
}

fn is_in_scalar_form(f: &Func, value: Value) -> bool {
    use Op::{Asm, Call, CmpXchg, ExtractValue, InsertLane, InsertValue, Intrinsic, Load, Pack, Part, Ret, Rmw, Store};
    match f[value].op {
        Call | Intrinsic | Asm | Ret | Load | Store | Rmw | CmpXchg | Pack | Part => true,
        ExtractValue | InsertValue | InsertLane => false,
        _ => f.ty(value).fits_register() && f.operands(value).iter().all(|&operand| f.ty(operand).fits_register()),
    }
}

fn check_params(f: &Func) -> Result<(), Violation> {
    for (index, param) in f.signature().params.iter().enumerate() {
        if param.byval.is_some() && f.ty(Value::param(index)).space() != Space::PARAM {
            return Err(Violation { at: Value::param(index), message: "a byval parameter is left after lower-params" });
        }
    }
    Ok(())
}

/// It finds the loops anew, so that it does not rest on the analyses that the passes keep.
fn check_loops(f: &Func) -> Result<(), Violation> {
    let mut cfg = Cfg::default();
    cfg::Builder::default().compute(f, &mut cfg);
    for &header in &cfg.order {
        let found = loops::loop_at(f, &cfg, header);
        if found.is_some_and(|found| !found.is_simplified()) {
            return Err(Violation { at: f.first(header), message: "a loop lacks its preheader or its one latch" });
        }
    }
    Ok(())
}
