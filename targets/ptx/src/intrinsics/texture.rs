//! Intrinsics on textures and surfaces.

use heddle_components::machine::ANY;
use heddle_components::prelude::Effects;

use super::family::{Choices, FENCE, Family, FamilyMember, family, field, matches, substitute};

/// What a fetch does. It sees memory through a handle, so it may read any.
const FETCH: Effects = Effects::READS.union(Effects::MAY_TRAP);

#[rustfmt::skip]
pub static FAMILIES: &[Family] = &[
    family("texsurf.handle{|.internal}*", "i64 = ptr", "mov.u64 $d, $r0"),
    family("istypep.{texture=tex|surface=surf|sampler}", "i1 = i64", "istypep.#0ref $d, $r0").needs(30, 40),
    family("{txq|suq}.{width|height|depth|channel.order=channel_order|channel.data.type=channel_data_type|array.size=array_size@20,41}", "i32 = i64", "#0.#1.b32 $d, [$0]").does(Effects::MAY_TRAP),
    family("txq.{num.samples=num_samples|num.mipmap.levels=num_mipmap_levels}", "i32 = i64", "txq.#0.b32 $d, [$0]").does(Effects::MAY_TRAP).needs(20, 41),
];

pub fn build(name: &str) -> Option<FamilyMember> {
    match name.split_once('.')?.0 {
        "tex" | "tld4" => fetch(name),
        "suld" | "sust" => surface(name),
        _ => None,
    }
}

/// A vector of `count` operands. PTX has none of three, so there the last is given twice.
fn vector(first: usize, count: usize) -> String {
    if count == 3 { format!("{{${first}*3, ${}}}", first + 2) } else { format!("{{${first}*{count}}}") }
}

/// An array takes the index of a layer ahead of the coordinates.
fn layer_operands(array: &str) -> usize {
    if array.is_empty() { 0 } else { 1 }
}

fn fetch(name: &str) -> Option<FamilyMember> {
    const NAME: &str = "{tex|tld4}{=2|.unified=1}{|.r|.g|.b|.a}.{1d=1d/1|2d=2d/2|3d=3d/3|cube=cube/3}{|.array=a}\
        {|.level|.grad}.v4{f32|s32|u32}.{f32|s32}";
    let options = &mut Choices::new();
    matches(NAME, name, options).then_some(())?;
    let [verb, handles, component, geometry, array, level, ..] = options[..] else { return None };
    let handles = handles.parse::<usize>().ok()?;
    let axes = field(geometry, 1).parse::<usize>().ok()?;
    let layers = layer_operands(array);
    // `tld4` names a component, and `tex` does not.
    if (verb == "tld4") == component.is_empty() {
        return None;
    }
    let next = handles + layers + axes;
    let (extra, rest) = match field(level, 0) {
        ".level" => (1, format!(", $r{next}")),
        ".grad" => (2 * axes, format!(", {}, {}", vector(next, axes), vector(next + axes, axes))),
        _ => (0, String::new()),
    };
    let signature = format!("#6*4 = i64*{handles} i32*{layers} #7*{axes} f32*{extra}");
    let template = format!("#0#2#5.#4#3.v4.#6.#7 {{$d}}, [$0*{handles}, {}]{rest}", vector(handles, layers + axes));
    let signature = substitute(&signature, options);
    let template = substitute(&template, options);
    Some(FamilyMember { signature, template, effects: FETCH, needs: ANY.ptx(43) })
}

fn surface(name: &str) -> Option<FamilyMember> {
    const NAME: &str = "{suld=suld.b|sust.b|sust.p}.{1|2|3}d{|.array=a}.{=/1|v2=.v2/2|v4=.v4/4}i{8=8/i16|16=16/i16|32=32/i32|64=64/i64}.\
        {clamp|trap|zero}";
    let options = &mut Choices::new();
    matches(NAME, name, options).then_some(())?;
    let [verb, dimensions, array, ..] = options[..] else { return None };
    let axes = dimensions.parse::<usize>().ok()? + layer_operands(array);
    let address = format!("[$0, {}]", vector(1, axes));
    let (signature, operands, effects) = if verb == "suld.b" {
        (format!("#4:1*#3:1 = i64 i32*{axes}"), format!("{{$d}}, {address}"), FETCH)
    } else {
        (format!("= i64 i32*{axes} #4:1*#3:1"), format!("{address}, {{${}*}}", axes + 1), FENCE)
    };
    let template = substitute(&format!("#0.#2#1d#3.b#4.#5 {operands}"), options);
    Some(FamilyMember { signature: substitute(&signature, options), template, effects, needs: ANY.ptx(41) })
}
