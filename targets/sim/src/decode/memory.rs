//! Loads, stores, atomics, asynchronous copies and addresses.
//!
//! Memory is sequentially consistent here, so orders, scopes, fences and cache hints change nothing.

use super::{Decoded, Modifiers, float};
use crate::address::Space;
use crate::program::{Flags, Op, Scalar};
use crate::types::Type;

const ORDERS: [&str; 7] = ["volatile", "relaxed", "acquire", "release", "acq_rel", "sc", "mmio"];
const HINTS: [&str; 13] = ["weak", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "cta", "cluster", "gpu", "sys"];

pub(super) fn decode(name: &str, modifiers: &mut Modifiers) -> Decoded {
    match name {
        "cp" => return copy(modifiers),
        "fence" | "membar" | "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" => {
            modifiers.words.clear();
            return Some((Op::Nothing, "*"));
        }
        "isspacep" if modifiers.space() != Space::Generic => {
            return Some((Op::Scalar(|mode, [a, ..]| is_within(Space::of(a), mode.space).into()), "ds"));
        }
        _ => {}
    }
    modifiers.ty().filter(|ty| ty.width() >= 8)?;
    Some(match name {
        "cvta" if modifiers.space() == Space::Generic => return None,
        "cvta" if modifiers.take("to") => (rows!(|mode, a, _, _| a.wrapping_sub(mode.space.window())), "ds"),
        "cvta" => (rows!(|mode, a, _, _| a.wrapping_add(mode.space.window())), "ds"),
        "alloca" => (Op::Allocate, "dso"),
        "stacksave" => (Op::SaveStack, "d"),
        "stackrestore" => (Op::RestoreStack, "s"),
        "ld" | "ldu" => access(modifiers).map(|()| (Op::Load, "Da"))?,
        "st" => access(modifiers).map(|()| (Op::Store, "aS"))?,
        "atom" | "red" => {
            access(modifiers)?;
            modifiers.mode.flags.set(Flags::POLLS, name == "atom");
            if modifiers.take("cas") {
                (Op::CompareAndSwap, "DaSS")
            } else {
                (Op::Atomic(atomic(modifiers)?), if name == "atom" { "DaS" } else { "NaS" })
            }
        }
        _ => return None,
    })
}

/// The window of kernel parameters lies within that of global memory.
fn is_within(space: Space, asked: Space) -> bool {
    space == asked || (space, asked) == (Space::Parameter, Space::Global)
}

fn hints(modifiers: &mut Modifiers) {
    modifiers.has_policy = modifiers.take("L2::cache_hint");
    modifiers.words.retain(|word| !HINTS.contains(word) && !word.starts_with("L1::") && !word.starts_with("L2::"));
}

fn access(modifiers: &mut Modifiers) -> Option<()> {
    modifiers.space();
    hints(modifiers);
    while modifiers.one_of(&ORDERS).is_some() {
        modifiers.mode.flags |= Flags::POLLS;
    }
    modifiers.mode.count = modifiers.choose(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
    if modifiers.mode.ty.bits == 128 {
        modifiers.mode.ty = Type::B64;
        modifiers.mode.count *= 2;
    }
    modifiers.vectors = [modifiers.mode.count; 4];
    (modifiers.mode.ty.bytes() * usize::from(modifiers.mode.count) <= 32).then_some(())
}

fn atomic(modifiers: &mut Modifiers) -> Option<Scalar> {
    let name = modifiers.one_of(&["exch", "add", "min", "max", "and", "or", "xor", "inc", "dec"])?;
    let is_float = modifiers.mode.ty.format().is_some();
    modifiers.take("noftz");
    modifiers.mode.flags.set(Flags::HIGH, name == "max");
    Some(match name {
        "exch" => |_, [_, b, ..]| b,
        "add" if is_float => float::SUM,
        "min" | "max" if is_float => |mode, [a, b, ..]| float::min_or_max(mode, a, b),
        "add" => |_, [a, b, ..]| a.wrapping_add(b),
        "min" | "max" => {
            |mode, [a, b, ..]| if (mode.ty.rank(a) > mode.ty.rank(b)) == mode.has(Flags::HIGH) { a } else { b }
        }
        "and" => |_, [a, b, ..]| a & b,
        "or" => |_, [a, b, ..]| a | b,
        "xor" => |_, [a, b, ..]| a ^ b,
        "inc" => |mode, [a, b, ..]| if a >= b & mode.ty.mask() { 0 } else { a + 1 },
        _ => |mode, [a, b, ..]| if a == 0 || a > b & mode.ty.mask() { b } else { a - 1 },
    })
}

fn copy(modifiers: &mut Modifiers) -> Decoded {
    modifiers.require("async")?;
    match modifiers.one_of(&["commit_group", "wait_group", "wait_all"]) {
        Some("commit_group") => Some((Op::CommitCopies, "")),
        Some("wait_group") => Some((Op::AwaitCopies, "s")),
        Some(_) => Some((Op::AwaitAllCopies, "")),
        None => {
            hints(modifiers);
            (modifiers.space() == Space::Shared && modifiers.take("global")).then_some((Op::Copy, "agso"))
        }
    }
}
