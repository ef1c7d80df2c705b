//! Under `--remarks`, says why stack objects stayed in local memory and why accesses stayed generic.

use heddle_components::prelude::*;
use heddle_components::system;

use crate::analysis::alias::Objects;

pub static PASS: Pass = Pass {
    name: "explain",
    summary: "Remark on what stays in local memory, and on accesses that stay generic",
    needs: &[Analysis::Cfg, Analysis::Alias],
    wanted: |_, settings| settings.remarks,
    keeps: Analysis::ALL,
    install: system!(explain),
    ..Pass::BASE
};

fn explain(mut function: Function, cfg: Single<&Cfg>, objects: Res<Objects>, mut told: Local<Table<Value, bool>>) {
    let f = &mut function.open();
    told.reset(f.value_count(), false);
    for &block in &cfg.order {
        let mut walk = f.walk(block);
        while let Some(user) = walk.next(f) {
            for index in 0..f.operands(user).len() {
                let inst = f[user];
                let pointer = f.operands(user)[index];
                let object = if f.ty(pointer).is_ptr() { objects.object(f, pointer) } else { continue };
                let is_address = index == 0 && matches!(inst.op, Op::Load | Op::Store | Op::Rmw | Op::CmpXchg);
                let (pass, message) = match f[object].op {
                    _ if told[object] => continue,
                    Op::Alloca => match stack_reason(f, &inst, is_address) {
                        Some(reason) => (
                            "sroa",
                            format!("a stack object of {} bytes stays in local memory: {reason}", f[object].imm),
                        ),
                        None => continue,
                    },
                    op if is_address && f.ty(pointer) == Type::PTR => {
                        ("infer-spaces", format!("a pointer stays generic: {}", generic_reason(op)))
                    }
                    _ => continue,
                };
                told[object] = true;
                f.remark(pass, user, |_| message);
            }
        }
    }
}

fn stack_reason(f: &Func, user: &Inst, is_address: bool) -> Option<String> {
    Some(match user.op {
        Op::PtrAdd if f[user.args[1]].op != Op::Const => "it is indexed by a value that is not a constant".to_owned(),
        Op::PtrAdd | Op::SpaceCast | Op::LifetimeStart | Op::LifetimeEnd => return None,
        Op::Load | Op::Store if is_address && user.is_plain_access() => return None,
        _ if is_address => "it is accessed atomically or as volatile".to_owned(),
        op => format!("its address goes into `{}`", op.name()),
    })
}

fn generic_reason(origin: Op) -> &'static str {
    match origin {
        Op::Param => "it is a parameter of a function that is not inlined",
        Op::Load => "it was loaded from memory",
        Op::Phi | Op::Select => "it is a choice between pointers that may be in different spaces",
        Op::IntToPtr => "it was made from an integer",
        _ => "it comes from a call, or from a constant address",
    }
}
