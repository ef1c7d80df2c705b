//! Answers `__nvvm_reflect`, through which libdevice asks about the target and the floating-point options.

use heddle_components::prelude::*;
use heddle_components::system;

pub static PASS: Pass = Pass {
    name: "reflect",
    summary: "Replace __nvvm_reflect by its answer",
    wanted: |state, _| state.ops.has(Op::Reflect),
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    gives: &[Form::ReflectAnswered],
    install: system!(answer_questions),
    ..Pass::BASE
};

fn answer_questions(mut function: Function) {
    let f = &mut function.open();
    let settings = f.settings();
    for value in f.all_values() {
        if f[value].op != Op::Reflect || f.block_of(value) == Block::NONE {
            continue;
        }
        let answer = match question(f, f[value].args[0]) {
            Some(b"__CUDA_ARCH") => u64::from(settings.target.sm) * 10,
            Some(b"__CUDA_FTZ") => (f.flushes_subnormals() || f.program.reflect_ftz).into(),
            Some(b"__CUDA_PREC_DIV") => settings.precise_division.into(),
            Some(b"__CUDA_PREC_SQRT") => settings.precise_sqrt.into(),
            Some(_) => 0,
            None => {
                return f.fail(value, Error::unsupported("the argument of __nvvm_reflect must be a constant string"));
            }
        };
        let answer = f.add_constant(f.ty(value), answer);
        f.replace(value, answer);
    }
}

fn question<'a>(f: &Func<'a>, pointer: Value) -> Option<&'a [u8]> {
    let (mut base, mut offset) = f.split_offset(pointer);
    while f[base].op == Op::SpaceCast {
        let (inner, more) = f.split_offset(f[base].args[0]);
        base = inner;
        offset = offset.wrapping_add(more);
    }
    let symbol = (f[base].op == Op::Global).then(|| f[base].symbol())?;
    let bytes = &f.program.variable(symbol)?.initializer.as_ref()?.bytes;
    bytes.get(usize::try_from(offset).ok()?..)?.split(|&byte| byte == 0).next()
}
