//! Barriers, and exchanges within a warp.

use super::{Decoded, Modifiers};
use crate::program::{Barrier, Exchange, Flags, Op};
use crate::types::Type;

pub(super) fn decode(name: &str, m: &mut Modifiers) -> Decoded {
    use Exchange::*;
    match name {
        "activemask" => return m.ty().map(|_| (Op::ActiveMask, "d")),
        // No other grid runs beside this one, and registers are not scarce.
        "griddepcontrol" | "setmaxnreg" => {
            m.words.clear();
            return Some((Op::Nothing, "*"));
        }
        "bar" | "barrier" if !m.take("warp") => return barrier(name, m),
        _ => m.take("sync").then_some(())?,
    }
    m.ty();
    // A mask is a number, whatever the type of the result.
    m.mode.from = Type::B64;
    let (exchange, operands) = match name {
        "bar" => (Synchronise, "s"),
        "elect" => (Elect, "ds"),
        "shfl" => {
            let modes = [("up", ShuffleUp), ("down", ShuffleDown), ("bfly", ShuffleButterfly), ("idx", ShuffleIndex)];
            (m.choose(&modes)?, "dssss")
        }
        "vote" => (m.choose(&[("all", All), ("any", Any), ("uni", Uniform), ("ballot", Ballot)])?, "dss"),
        "match" => (m.choose(&[("any", MatchAny), ("all", MatchAll)])?, "dss"),
        "redux" => {
            m.flag("abs", Flags::ABSOLUTE);
            m.flag("NaN", Flags::KEEP_NAN);
            let operations = [("add", Sum), ("min", Least), ("max", Greatest), ("and", And), ("or", Or), ("xor", Xor)];
            let operation = m.choose(&operations)?;
            m.mode.flags.set(Flags::HIGH, operation == Greatest);
            (operation, "dss")
        }
        _ => return None,
    };
    Some((Op::Warp(exchange), operands))
}

fn barrier(name: &str, m: &mut Modifiers) -> Decoded {
    m.take("cta");
    let is_aligned = m.take("aligned") || name == "bar";
    m.mode.flags.set(Flags::ALIGNED, is_aligned);
    let (barrier, operands) = match m.one_of(&["sync", "arrive", "red"])? {
        0 => (Barrier::Wait, "so"),
        1 => (Barrier::Arrive, "ss"),
        _ => {
            m.find(Type::named)?;
            (m.choose(&[("popc", Barrier::Count), ("and", Barrier::All), ("or", Barrier::Any)])?, "dsso")
        }
    };
    Some((Op::Barrier(barrier), operands))
}
