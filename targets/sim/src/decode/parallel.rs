//! Barriers, and exchanges within a warp.

use super::{Decoded, Modifiers};
use crate::program::{Barrier, Exchange, Flags, Op};
use crate::types::Type;

pub(super) fn decode(name: &str, modifiers: &mut Modifiers) -> Decoded {
    use Exchange::*;
    match name {
        "activemask" => return modifiers.ty().map(|_| (Op::ActiveMask, "d")),
        // No other grid runs beside this one, and registers are not scarce.
        "griddepcontrol" | "setmaxnreg" => {
            modifiers.words.clear();
            return Some((Op::Nothing, "*"));
        }
        "bar" | "barrier" if !modifiers.take("warp") => return barrier(name, modifiers),
        _ => modifiers.require("sync")?,
    }
    modifiers.ty();
    // A mask is a number, whatever the type of the result.
    modifiers.mode.from = Type::B64;
    let (exchange, operands) = match name {
        "bar" => (Synchronise, "s"),
        "elect" => (Elect, "ds"),
        "shfl" => {
            let modes = [("up", ShuffleUp), ("down", ShuffleDown), ("bfly", ShuffleButterfly), ("idx", ShuffleIndex)];
            (modifiers.choose(&modes)?, "dssss")
        }
        "vote" => (modifiers.choose(&[("all", All), ("any", Any), ("uni", Uniform), ("ballot", Ballot)])?, "dss"),
        "match" => (modifiers.choose(&[("any", MatchAny), ("all", MatchAll)])?, "dss"),
        "redux" => {
            modifiers.flag("abs", Flags::ABSOLUTE);
            modifiers.flag("NaN", Flags::KEEP_NAN);
            let operations = [("add", Sum), ("min", Least), ("max", Greatest), ("and", And), ("or", Or), ("xor", Xor)];
            let operation = modifiers.choose(&operations)?;
            modifiers.mode.flags.set(Flags::HIGH, operation == Greatest);
            (operation, "dss")
        }
        _ => return None,
    };
    Some((Op::Warp(exchange), operands))
}

fn barrier(name: &str, modifiers: &mut Modifiers) -> Decoded {
    modifiers.take("cta");
    let is_aligned = modifiers.take("aligned") || name == "bar";
    modifiers.mode.flags.set(Flags::ALIGNED, is_aligned);
    let (barrier, operands) = match modifiers.one_of(&["sync", "arrive", "red"])? {
        "sync" => (Barrier::Wait, "so"),
        "arrive" => (Barrier::Arrive, "ss"),
        _ => {
            modifiers.find(Type::named)?;
            (modifiers.choose(&[("popc", Barrier::Count), ("and", Barrier::All), ("or", Barrier::Any)])?, "dsso")
        }
    };
    Some((Op::Barrier(barrier), operands))
}
