//! What the text of inline assembly shows about its effects.

use heddle_components::prelude::Effects;

/// It is never removed, merged or put under another condition.
const PINNED: Effects = Effects::SIDE.union(WARP);
const WARP: Effects = Effects::CONVERGENT.union(Effects::DIVERGENT);

/// The instructions that touch only the thread's own registers.
#[rustfmt::skip]
const ARITHMETIC: &[&str] = &[
    "cvt", "mov", "add", "sub", "mul", "fma", "setp", "selp", "abs", "neg", "min", "max", "and", "or", "xor", "not",
    "shl", "shr", "shf", "mad", "madc", "addc", "subc", "mul24", "mad24", "sad", "div", "rem", "rcp", "sqrt",
    "rsqrt", "sin", "cos", "lg2", "ex2", "tanh", "set", "slct", "testp", "copysign", "cnot", "lop3", "prmt", "popc",
    "clz", "bfind", "fns", "brev", "bfe", "bfi", "bmsk", "szext", "dp4a", "dp2a", "cvta", "isspacep", "vadd",
    "vsub", "vabsdiff", "vmin", "vmax", "vshl", "vshr", "vmad", "vset", "vadd2", "vsub2", "vavrg2", "vabsdiff2",
    "vmin2", "vmax2", "vset2", "vadd4", "vsub4", "vavrg4", "vabsdiff4", "vmin4", "vmax4", "vset4",
];
/// Those that exchange registers within a warp.
const EXCHANGES: &[&str] = &["shfl", "vote", "match", "redux", "activemask", "elect", "mma", "movmatrix"];
/// The qualifiers of a load that must not be merged or moved.
const ORDERED: &[&str] = &[".volatile", ".relaxed", ".acquire", ".mmio", ".cv"];

/// What a piece of inline assembly does. `no_memory` says that the call is `readnone` or `memory(none)`.
///
/// Instructions that are known to touch only registers are taken at their word. For the others the text outweighs
/// `no_memory`, since much CUDA code loads from memory without saying so.
pub fn asm_effects(text: &str, constraints: &str, volatile: bool, no_memory: bool) -> Effects {
    let code = without_comments(text);
    // Empty volatile assembly is written as a barrier to the optimiser.
    if constraints.contains("~{memory}") || (volatile && code.trim().is_empty()) {
        return Effects::OPAQUE;
    }
    let has_results = constraints.contains('=');
    let of_call = if volatile || !has_results { PINNED } else { Effects::empty() };
    of_call | special_register_effects(text) | statement_effects(&code, no_memory && !volatile)
}

fn without_comments(text: &str) -> String {
    text.lines().flat_map(|line| [line.split("//").next().unwrap_or(""), " "]).collect()
}

fn special_register_effects(text: &str) -> Effects {
    let reads_any = |registers: &[&str]| registers.iter().any(|name| text.contains(name));
    if !text.contains('%') {
        Effects::empty()
    } else if reads_any(&["%clock", "%globaltimer", "%pm"]) {
        // What lies between two readings of a timer or a counter is what they measure.
        Effects::OPAQUE
    } else if reads_any(&["%smid", "%warpid"]) {
        PINNED
    } else {
        Effects::DIVERGENT
    }
}

fn statement_effects(code: &str, loads_are_plain: bool) -> Effects {
    let mut effects = Effects::empty();
    let mut depth = 0;
    let mut carry_is_set = false;
    for statement in code.split(';') {
        let body =
            statement.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '{' || letter == '}');
        let braces = &statement[..statement.len() - body.len()];
        depth += braces.matches('{').count() as isize - braces.matches('}').count() as isize;
        let Some(mnemonic) = body.split_whitespace().find(|word| !word.starts_with('@')) else { continue };
        let name = mnemonic.split('.').next().unwrap_or("");

        // A carry that comes from outside, or is left for what follows, fixes the order.
        if matches!(name, "addc" | "subc" | "madc") {
            if !carry_is_set {
                effects |= PINNED;
            }
            carry_is_set = false;
        }
        carry_is_set |= mnemonic.contains(".cc");

        // A register that is declared outside braces is there for other statements to use.
        let is_local_register = mnemonic.starts_with(".reg") && depth > 0;
        if is_local_register || ARITHMETIC.contains(&name) {
            continue;
        }
        let is_load = matches!(name, "ld" | "ldu" | "ldmatrix");
        if EXCHANGES.contains(&name) {
            effects |= WARP;
        } else if is_load && loads_are_plain && !ORDERED.iter().any(|word| mnemonic.contains(word)) {
            effects |= Effects::READS | Effects::MAY_TRAP | WARP;
        } else {
            return Effects::OPAQUE;
        }
    }
    if carry_is_set { effects | PINNED } else { effects }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_arithmetic_is_speculatable() {
        let is_free = |text| asm_effects(text, "=r,r", false, true).is_speculatable();
        assert!(is_free("{.reg .f16 low,high;\n mov.b32 {low,high},$1;\n cvt.f32.f16 $0, low;}\n"));
        assert!(is_free("{ mad.lo.cc.u32 $0, $1, $1, $1; madc.hi.u32 $0, $1, $1, 0; }"));
        assert!(is_free("mov.u32 $0, %laneid;"));
        for text in [
            "add.cc.u32 $0, $1, $1;",
            "addc.u32 $0, $1, $1;",
            "mov.u32 $0, %clock;",
            "ld.shared.u32 $0, [$1];",
            "{ .reg .pred p; @p st.shared.u32 [$1], $1; }",
            ".reg .pred p; mov.u32 $0, $1;",
            "shfl.sync.idx.b32 $0, $1, 0, 31, -1;",
        ] {
            assert!(!is_free(text), "{text}");
        }
        assert!(!asm_effects("mov.u32 $0, $1;", "=r,r", true, true).is_removable());
        assert_eq!(asm_effects("mov.u32 $0, $1;", "=r,r,~{memory}", false, false), Effects::OPAQUE);
    }
}
