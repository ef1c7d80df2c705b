//! From a mnemonic to what the instruction does and which operands it takes.
//!
//! Each family takes the modifiers that it understands. If any is left, the instruction is unsupported, so no modifier
//! is ever passed over by accident.

/// An operation on the mode and the first three sources, compiled into a loop over lanes.
macro_rules! rows {
    (|$mode:pat_param, $a:pat_param, $b:pat_param, $c:pat_param| $result:expr) => {
        $crate::program::Op::Rows(|rows, instruction, mask| {
            let operation = |$mode: &$crate::program::Mode, $a: u64, $b: u64, $c: u64| -> u64 { $result };
            $crate::decode::for_lanes(rows, instruction, mask, operation)
        })
    };
}

mod bits;
mod compare;
mod convert;
mod float;
mod integer;
mod matrix;
mod memory;
mod parallel;
mod video;

pub use compare::GENERAL_SETP;
pub use float::min_or_max;
pub use matrix::fragment_registers;

use crate::address::Space;
use crate::program::{Flags, Instruction, Mode, Op, Row, lanes};
use crate::rounding::Rounding;
use crate::types::Type;

pub const MOVE: Op = rows!(|_, a, _, _| a);
pub const ADD: Op = rows!(|_, a, b, _| a.wrapping_add(b));
pub const NOT: Op = rows!(|_, a, _, _| !a);

/// The meaning of a mnemonic.
#[derive(Clone, Copy)]
pub struct Semantics {
    pub op: Op,
    pub mode: Mode,
    /// A letter for each operand:
    ///
    /// | Letter | Operand |
    /// | --- | --- |
    /// | `d` | A result, or two parted by a bar |
    /// | `p` | The same, of `setp` |
    /// | `s`, `o` | A source, and one that may be left out |
    /// | `a`, `g` | An address in the mode's space, and one in global memory |
    /// | `D`, `S` | A vector of results, and one of sources |
    /// | `N` | None: results that are thrown away |
    /// | `c`, `C` | None: the carry flag as the last source, and as the second result |
    /// | `l`, `t` | A label, and a table of labels |
    /// | `m`, `f`, `*` | All the operands of `mov`, of `call`, and of what ignores them |
    pub operands: &'static str,
    /// The length of each vector, in registers.
    pub vectors: [u8; 4],
    /// Whether a cache policy follows the operands.
    pub has_policy: bool,
    /// Whether it is `slct`, whose first two sources have the type of its result.
    pub is_selection: bool,
}

#[inline(always)]
pub fn for_lanes(
    rows: &mut [Row],
    instruction: &Instruction,
    mask: u32,
    operation: impl Fn(&Mode, u64, u64, u64) -> u64,
) {
    let [a, b, c, _] = instruction.sources.map(|row| row as usize);
    let result = instruction.results[0] as usize;
    let mode = instruction.mode;
    if mask == u32::MAX {
        let a = &rows[a];
        let b = &rows[b];
        let c = &rows[c];
        let mut values = [0; 32];
        for lane in 0..32 {
            values[lane] = operation(&mode, a[lane], b[lane], c[lane]);
        }
        rows[result] = values;
    } else {
        for lane in lanes(mask) {
            rows[result][lane] = operation(&mode, rows[a][lane], rows[b][lane], rows[c][lane]);
        }
    }
}

pub fn decode(mnemonic: &str) -> Option<Semantics> {
    let mut words = mnemonic.split('.');
    let name = words.next()?;
    let modifiers =
        &mut Modifiers { words: words.collect(), mode: Mode::default(), vectors: [0; 4], has_policy: false };

    let is_float = modifiers.words.iter().any(|word| Type::named(word).is_some_and(|ty| ty.format().is_some()));
    let (op, operands) = match name {
        "mov" => modifiers.ty().map(|_| (MOVE, "m"))?,
        "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" | "pmevent" | "nanosleep" => {
            control(name, modifiers)?
        }
        "set" | "setp" | "selp" | "slct" => compare::decode(name, modifiers)?,
        "cvt" => convert::decode(modifiers)?,
        "ld" | "ldu" | "st" | "atom" | "red" | "cp" | "cvta" | "isspacep" | "alloca" | "stacksave" | "stackrestore"
        | "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" | "fence" | "membar" => {
            memory::decode(name, modifiers)?
        }
        "bar" | "barrier" | "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" | "griddepcontrol"
        | "setmaxnreg" => parallel::decode(name, modifiers)?,
        "ldmatrix" | "stmatrix" | "movmatrix" | "mma" | "wmma" => matrix::decode(name, modifiers)?,
        "and" | "or" | "xor" | "not" | "cnot" | "lop3" | "shl" | "shr" | "shf" | "popc" | "clz" | "brev" | "bfind"
        | "fns" | "bfe" | "bfi" | "bmsk" | "szext" | "prmt" => bits::decode(name, modifiers)?,
        _ if is_float => float::decode(name, modifiers)?,
        _ if let Some(name) = name.strip_prefix('v') => video::decode(name, modifiers)?,
        _ => integer::decode(name, modifiers)?,
    };
    let Modifiers { ref words, mode, vectors, has_policy } = *modifiers;
    words.is_empty().then_some(Semantics { op, mode, operands, vectors, has_policy, is_selection: name == "slct" })
}

/// The operation and the letters of its operands; none for what is not covered.
type Decoded = Option<(Op, &'static str)>;

fn control(name: &str, modifiers: &mut Modifiers) -> Decoded {
    modifiers.take("uni");
    Some(match name {
        "bra" => (Op::Branch, "l"),
        "brx" if modifiers.take("idx") => (Op::Switch, "st"),
        "call" => (Op::Call, "f"),
        "ret" => (Op::Return, ""),
        "exit" => (Op::Exit, ""),
        "trap" | "brkpt" => (Op::Trap, ""),
        "pmevent" => {
            modifiers.take("mask");
            (Op::Nothing, "s")
        }
        "nanosleep" => modifiers.ty().map(|_| (Op::Nothing, "s"))?,
        _ => return None,
    })
}

/// The modifiers that are not yet understood, and what the others have said.
struct Modifiers<'t> {
    words: Vec<&'t str>,
    mode: Mode,
    vectors: [u8; 4],
    has_policy: bool,
}

impl Modifiers<'_> {
    /// Takes the first word that means something to `meaning`.
    fn find<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, found) = self.words.iter().enumerate().find_map(|(index, word)| Some((index, meaning(word)?)))?;
        self.words.remove(index);
        Some(found)
    }

    /// Takes one of the words of `choices`, and gives what it stands for.
    fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.find(|word| choices.iter().find(|(known, _)| *known == word).map(|&(_, meaning)| meaning))
    }

    /// Takes one of `words`.
    fn one_of(&mut self, words: &[&'static str]) -> Option<&'static str> {
        self.find(|word| words.iter().copied().find(|&known| known == word))
    }

    fn take(&mut self, word: &str) -> bool {
        self.choose(&[(word, ())]).is_some()
    }

    /// Takes a word without which the instruction is not covered.
    fn require(&mut self, word: &str) -> Option<()> {
        self.choose(&[(word, ())])
    }

    /// Takes a word, and sets `flag` if it was there.
    fn flag(&mut self, word: &str, flag: Flags) -> bool {
        self.any_flag(&[(word, flag)])
    }

    /// The same for at most one of several.
    fn any_flag(&mut self, choices: &[(&str, Flags)]) -> bool {
        let Some(flag) = self.choose(choices) else { return false };
        self.mode.flags |= flag;
        true
    }

    /// Takes the type of the result and of the sources.
    fn ty(&mut self) -> Option<Type> {
        self.mode.ty = self.find(Type::named)?;
        self.mode.from = self.mode.ty;
        Some(self.mode.ty)
    }

    /// The same, where it must be one integer of 16 to 64 bits.
    fn integer(&mut self) -> Option<Type> {
        self.ty().filter(|ty| ty.format().is_none() && ty.elements == 1 && (16..=64).contains(&ty.bits))
    }

    /// Takes a second type, which is that of the sources.
    fn source_type(&mut self) -> Option<Type> {
        self.mode.from = self.find(Type::named).filter(|ty| ty.bits <= 64)?;
        Some(self.mode.from)
    }

    fn rounding(&mut self) -> bool {
        let modes = [("rn", Rounding::Nearest), ("rz", Rounding::Zero), ("rm", Rounding::Down), ("rp", Rounding::Up)];
        let Some(rounding) = self.choose(&modes) else { return false };
        self.mode.rounding = rounding;
        true
    }

    fn space(&mut self) -> Space {
        self.mode.space = self.find(Space::named).unwrap_or_default();
        self.mode.space
    }
}
