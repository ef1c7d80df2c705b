//! The warp-level matrix intrinsics, `wmma`, `hmma` and `mma`, whose operands follow from their shapes and types.

use std::fmt::Write;

use heddle_components::machine::{ANY, Availability, Needs, sm};
use heddle_components::prelude::Effects;

use super::family::{Choices, FamilyMember, LOADS, STORES, WARP, field, matches, needs_of, substitute};

pub fn build(name: &str) -> Option<FamilyMember> {
    match name.split_once('.')? {
        ("wmma", rest) => wmma(rest),
        ("hmma", rest) => hmma(rest),
        ("mma", rest) => mma(rest),
        _ => None,
    }
}

/// The registers in which each thread holds its share of a matrix.
#[derive(Clone, Copy)]
struct Fragment {
    ty: &'static str,
    count: usize,
}

impl std::fmt::Display for Fragment {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}*{}", self.ty, self.count)
    }
}

/// The share of one of `threads` in a matrix of `elements`.
fn fragment(element: &str, elements: usize, threads: usize) -> Option<Fragment> {
    let (ty, per_register) = match element {
        "f16" => ("f16x2", 2),
        "f32" => ("f32", 1),
        "f64" => ("f64", 1),
        "tf32" | "s32" => ("i32", 1),
        "bf16" => ("i32", 2),
        "s8" | "u8" | "e4m3" | "e5m2" | "e3m2" | "e2m3" | "e2m1" => ("i32", 4),
        "s4" | "u4" => ("i32", 8),
        "b1" => ("i32", 32),
        _ => return None,
    };
    Some(Fragment { ty, count: elements / threads / per_register }).filter(|fragment| fragment.count != 0)
}

fn needs_for(element: &str) -> Needs {
    match element {
        "s8" | "u8" | "s32" => sm(72).ptx(63),
        "s4" | "u4" | "b1" => sm(75),
        "bf16" | "tf32" | "f64" => sm(80),
        "e4m3" | "e5m2" => sm(89).ptx(84),
        _ => ANY,
    }
}

/// The three numbers of `m16n8k16`.
fn dimensions(shape: &str) -> Option<[usize; 3]> {
    let mut numbers = shape.split(['m', 'n', 'k']).skip(1).map(|digits| digits.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

/// The types of D, A, B and C, from the words that end a name.
fn element_types(words: &str) -> Option<[&str; 4]> {
    Some(match words.split('.').collect::<Vec<_>>()[..] {
        ["f64"] => ["f64"; 4],
        [a @ ("bf16" | "tf32")] => ["f32", a, a, "f32"],
        [a @ ("s8" | "u8" | "s4" | "u4" | "b1")] => ["s32", a, a, "s32"],
        [d @ ("f16" | "f32"), c @ ("f16" | "f32")] => [d, "f16", "f16", c],
        [a @ ("s8" | "u8"), b @ ("s8" | "u8")] | [a @ ("s4" | "u4"), b @ ("s4" | "u4")] => ["s32", a, b, "s32"],
        [d @ ("f16" | "f32"), a, b, c @ ("f16" | "f32")] if a.starts_with('e') && b.starts_with('e') => [d, a, b, c],
        _ => return None,
    })
}

/// The operands of D = A * B + C.
fn product_operands([a, b, c]: [Fragment; 3]) -> String {
    format!("{{$d}}, {{$0*{}}}, {{${}*{}}}, {{${}*{}}}", a.count, a.count, b.count, a.count + b.count, c.count)
}

fn wmma(name: &str) -> Option<FamilyMember> {
    let (shape, rest) = name.split_once('.')?;
    let base = match shape {
        "m16n16k16" | "m32n8k16" | "m8n32k16" => sm(70).ptx(63),
        "m8n8k32" | "m8n8k128" => sm(75),
        "m16n16k8" | "m8n8k4" => sm(80),
        _ => return None,
    };
    let [m, n, k] = dimensions(shape)?;
    let share = |matrix: &str, element: &str| match (matrix, element) {
        // These hold each element more than once.
        ("a" | "b", "f16") => Some(Fragment { ty: "f16x2", count: 8 }),
        ("a", _) => fragment(element, m * k, 32),
        ("b", _) => fragment(element, k * n, 32),
        _ => fragment(element, m * n, 32),
    };

    let options = &mut Choices::new();
    const ACCESS: &str = "{load.a=load.a/a|load.b=load.b/b|load.c=load.c/c|store.d=store.d/d}.{row|col}{|.stride=i32}.\
        {f16|f32|f64|bf16|tf32|s8|u8|s4|u4|b1|s32}*";
    if matches(ACCESS, rest, options) {
        let [access, _, stride, element] = options[..] else { return None };
        let matrix = field(access, 1);
        let data = share(matrix, element)?;
        let opcode = substitute(&format!("wmma.#0.sync.aligned.#1.{shape}$s0.#3"), options);
        let (signature, operands, next, effects) = match matrix {
            "d" => (format!("= ptr {data} {stride}"), format!("[$0], {{$1*{}}}", data.count), data.count + 1, STORES),
            _ => (format!("{data} = ptr {stride}"), "{$d}, [$0]".to_owned(), 1, LOADS),
        };
        let stride = if stride.is_empty() { String::new() } else { format!(", ${next}") };
        let effects = effects | WARP | Effects::ANY_SPACE;
        let needs = base.and(needs_for(element));
        return Some(FamilyMember { signature, template: format!("{opcode} {operands}{stride}"), effects, needs });
    }

    const PRODUCT: &str = "mma{|.xor.popc|.and.popc@80,71}.{row|col}.{row|col}{|.rn|.rz|.rm|.rp}.\
        {f16.f16|f16.f32|f32.f16|f32.f32|f64|bf16|tf32|s8|u8|s4|u4|b1}{|.satfinite}";
    matches(PRODUCT, rest, options).then_some(())?;
    let [_, _, _, _, types, _] = options[..] else { return None };
    let [d, a, b, c] = element_types(types)?;
    let types = if a == "f16" { format!("{d}.{c}") } else { format!("{d}.{a}.{b}.{c}") };
    let inputs = [share("a", a)?, share("b", b)?, share("c", c)?];
    let opcode = substitute(&format!("wmma.mma#0.sync.aligned.#1.#2.{shape}#3.{types}#5"), options);
    Some(FamilyMember {
        signature: format!("{} = {} {} {}", share("d", d)?, inputs[0], inputs[1], inputs[2]),
        template: format!("{opcode} {}", product_operands(inputs)),
        effects: WARP,
        needs: base.and(needs_for(a)).and(needs_of(options)),
    })
}

/// NVVM IR's names for `wmma` on halves. The layouts are operands, and a pair of halves is an `i32`.
fn hmma(name: &str) -> Option<FamilyMember> {
    const ACCESS: &str = "{m16n16k16|m32n8k16|m8n32k16}.{ld.a=load.a/f16/i32/8|ld.b=load.b/f16/i32/8|\
        ld.c.f16=load.c/f16/i32/4|ld.c.f32=load.c/f32/f32/8|st.c.f16=store.d/f16/i32/4|st.c.f32=store.d/f32/f32/8}*";
    const PRODUCT: &str =
        "{m16n16k16|m32n8k16|m8n32k16}.mma.{f16=f16/i32/4|f32=f32/f32/8}.{f16=f16/i32/4|f32=f32/f32/8}";
    let options = &mut Choices::new();
    let (signature, template, effects) = if matches(PRODUCT, name, options) {
        // The second operand once asked for saturation, and must now be zero.
        let template = "wmma.mma.sync.aligned.$?0<row.row|row.col|col.row|col.col>.#0.#1.#2$?1<> \
            {$d}, {$2*8}, {$10*8}, {$18*}";
        ("#1:1*#1:2 = i32*18 #2:1*#2:2", template, WARP)
    } else if !matches(ACCESS, name, options) {
        return None;
    } else if field(options[1], 0) == "store.d" {
        let template = "wmma.store.d.sync.aligned.$?2<row|col>.#0$s0.#1:1 [$0], {$3*}, $1";
        ("= ptr i32 i32 #1:2*#1:3", template, STORES | WARP | Effects::ANY_SPACE)
    } else {
        let template = "wmma.#1.sync.aligned.$?2<row|col>.#0$s0.#1:1 {$d}, [$0], $1";
        ("#1:2*#1:3 = ptr i32 i32", template, LOADS | WARP | Effects::ANY_SPACE)
    };
    Some(FamilyMember {
        signature: substitute(signature, options),
        template: substitute(template, options),
        effects,
        needs: sm(70).ptx(63),
    })
}

fn mma(name: &str) -> Option<FamilyMember> {
    const START: &str = "{|sp.=.sp@80,71|sp.ordered.metadata.=.sp::ordered_metadata@80,85}{|block.scale.=.block_scale}\
        {|xor.popc.=.xor.popc|and.popc.=.and.popc@80,71}{m8n8|m16n8}{k4|k8|k16|k32|k64|k128|k256}.{row|col}.{row|col}\
        {|.kind.f8f6f4=f8f6f4|.mxf8f6f4=mxf8f6f4|.mxf4=mxf4|.mxf4nvf4=mxf4nvf4}\
        {|.scale.1x=.scale_vec::1X|.scale.2x=.scale_vec::2X|.scale.4x=.scale_vec::4X}{|.satfinite}";
    // The types are the words at the end, however many they are; the longest start that fits leaves just those.
    let options = &mut Choices::new();
    let split = name.rmatch_indices('.').map(|(at, _)| at).find(|&at| matches(START, &name[..at], options))?;
    let [sparsity, scaling, _, rows_and_columns, depth, _, _, kind, ..] = options[..] else { return None };
    let is_sparse = !sparsity.is_empty();
    let is_scaled = !scaling.is_empty();
    let (types, scale) = match name[split + 1..].rsplit_once('.') {
        Some((types, scale @ ("ue8m0" | "ue4m3"))) if is_scaled => (types, format!(".{scale}")),
        _ => (&name[split + 1..], String::new()),
    };
    if is_scaled != kind.starts_with("mx") || is_scaled == scale.is_empty() {
        return None;
    }
    let [d, a, b, c] = element_types(types)?;
    let [m, n, k] = dimensions(&format!("{rows_and_columns}{depth}"))?;
    // Volta's shape is worked by quarters of a warp, and the `mxf4` kinds pack two elements to a byte.
    let is_volta = (m, k, a) == (8, 4, "f16");
    let threads = if is_volta { 8 } else { 32 };
    let packed = if kind.starts_with("mxf4") { k / 2 } else { k };
    let stored = if is_sparse { packed / 2 } else { packed };
    let inputs = [fragment(a, m * stored, threads)?, fragment(b, packed * n, threads)?, fragment(c, m * n, threads)?];

    let mut signature = format!("{} = {} {} {}", fragment(d, m * n, threads)?, inputs[0], inputs[1], inputs[2]);
    let marker = if kind.is_empty() { "" } else { ".kind::" };
    let opcode =
        substitute(&format!("mma#0.sync.aligned.#3#4.#5.#6{marker}#7#1#8#9.{d}.{a}.{b}.{c}{scale}#2"), options);
    let mut template = format!("{opcode} {}", product_operands(inputs));
    let mut next = inputs.iter().map(|input| input.count).sum::<usize>();
    if is_sparse {
        signature.push_str(" i32 i32");
        write!(template, ", $r{next}, $i{}", next + 1).ok()?;
        next += 2;
    }
    if is_scaled {
        // For each of A and B: its scales, and the byte and the thread that they are taken from.
        for start in [next, next + 3] {
            signature.push_str(" i32 i16 i16");
            write!(template, ", $r{start}, {{${}*2}}", start + 1).ok()?;
        }
    }
    let shape = match (m, k, a) {
        _ if !kind.is_empty() => sm(120).ptx(87).only(Availability::Generation),
        _ if is_volta => sm(70).ptx(64),
        (8, _, "b1") => sm(75).ptx(70),
        (8, ..) | (16, 8, "f16") => sm(75).ptx(65),
        (_, _, "f64") => sm(90),
        (_, _, "e4m3" | "e5m2") if k == 16 || d == "f16" => sm(89).ptx(87),
        _ => sm(80),
    };
    Some(FamilyMember { signature, template, effects: WARP, needs: shape.and(needs_for(a)).and(needs_of(options)) })
}
