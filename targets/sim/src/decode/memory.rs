//! Loads, stores, atomics, asynchronous copies and addresses.
//!
//! Memory is sequentially consistent here, so orders, scopes, fences and cache hints change nothing.

use super::{Decoded, Modifiers, float};
use crate::address::Space;
use crate::program::{Flags, Op, Scalar};
use crate::types::Type;

const ORDERS: [&str; 7] = ["volatile", "relaxed", "acquire", "release", "acq_rel", "sc", "mmio"];
const HINTS: [&str; 13] = ["weak", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "cta", "cluster", "gpu", "sys"];

pub(super) fn decode(name: &str, m: &mut Modifiers) -> Decoded {
    match name {
        "cp" => return copy(m),
        "fence" | "membar" | "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" => {
            m.words.clear();
            return Some((Op::Nothing, "*"));
        }
        "isspacep" if m.space() != Space::Generic => {
            return Some((Op::Scalar(|m, [a, ..]| is_within(Space::of(a), m.space).into()), "ds"));
        }
        _ => {}
    }
    m.ty().filter(|ty| ty.width() >= 8)?;
    Some(match name {
        "cvta" if m.space() == Space::Generic => return None,
        "cvta" if m.take("to") => (rows!(|m, a, _, _| a.wrapping_sub(m.space.window())), "ds"),
        "cvta" => (rows!(|m, a, _, _| a.wrapping_add(m.space.window())), "ds"),
        "alloca" => (Op::Allocate, "dso"),
        "stacksave" => (Op::SaveStack, "d"),
        "stackrestore" => (Op::RestoreStack, "s"),
        "ld" | "ldu" => access(m).map(|()| (Op::Load, "Da"))?,
        "st" => access(m).map(|()| (Op::Store, "aS"))?,
        "atom" | "red" => {
            access(m)?;
            m.mode.flags.set(Flags::POLLS, name == "atom");
            match m.take("cas") {
                true => (Op::CompareAndSwap, "DaSS"),
                false => (Op::Atomic(atomic(m)?), if name == "atom" { "DaS" } else { "NaS" }),
            }
        }
        _ => return None,
    })
}

/// The window of kernel parameters lies within that of global memory.
fn is_within(space: Space, asked: Space) -> bool {
    space == asked || (space, asked) == (Space::Parameter, Space::Global)
}

fn hints(m: &mut Modifiers) {
    m.has_policy = m.take("L2::cache_hint");
    m.words.retain(|word| !HINTS.contains(word) && !word.starts_with("L1::") && !word.starts_with("L2::"));
}

fn access(m: &mut Modifiers) -> Option<()> {
    m.space();
    hints(m);
    while m.one_of(&ORDERS).is_some() {
        m.mode.flags |= Flags::POLLS;
    }
    m.mode.count = m.choose(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
    if m.mode.ty.bits == 128 {
        (m.mode.ty, m.mode.count) = (Type::B64, m.mode.count * 2);
    }
    m.vectors = [m.mode.count; 4];
    (m.mode.ty.bytes() * usize::from(m.mode.count) <= 32).then_some(())
}

fn atomic(m: &mut Modifiers) -> Option<Scalar> {
    let name = ["exch", "add", "min", "max", "and", "or", "xor", "inc", "dec"].into_iter().find(|name| m.take(name))?;
    let is_float = m.mode.ty.format().is_some();
    m.take("noftz");
    m.mode.flags.set(Flags::HIGH, name == "max");
    Some(match name {
        "exch" => |_, [_, b, ..]| b,
        "add" if is_float => float::SUM,
        "min" | "max" if is_float => |m, [a, b, ..]| float::extreme(m, a, b),
        "add" => |_, [a, b, ..]| a.wrapping_add(b),
        "min" | "max" => |m, [a, b, ..]| if (m.ty.rank(a) > m.ty.rank(b)) == m.has(Flags::HIGH) { a } else { b },
        "and" => |_, [a, b, ..]| a & b,
        "or" => |_, [a, b, ..]| a | b,
        "xor" => |_, [a, b, ..]| a ^ b,
        "inc" => |m, [a, b, ..]| if a >= b & m.ty.mask() { 0 } else { a + 1 },
        _ => |m, [a, b, ..]| if a == 0 || a > b & m.ty.mask() { b } else { a - 1 },
    })
}

fn copy(m: &mut Modifiers) -> Decoded {
    m.take("async").then_some(())?;
    let waits = [("commit_group", (Op::CommitCopies, "")), ("wait_group", (Op::AwaitCopies, "s"))];
    m.choose(&waits).or_else(|| m.choose(&[("wait_all", (Op::AwaitAllCopies, ""))])).or_else(|| {
        hints(m);
        (m.space() == Space::Shared && m.take("global")).then_some((Op::Copy, "agso"))
    })
}
