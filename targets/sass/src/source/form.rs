//! What a mnemonic means. A qualifier that selection would not honour is refused here, so none is ignored by accident.

use std::ops::{Deref, Range};

use heddle_components::machine::{DataType, Mode, Modifiers, Opcode, Operation, StateSpace, ThreadScope};
use heddle_components::prelude::Result;
use heddle_target_ptx::parse_mnemonic;

use super::not_covered;

/// The instructions that `Operation` has no value for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// `Opcode::operation` says what it is.
    Listed,
    /// Its register holds nothing from here on.
    Undefined,
    /// An atomic operation without a result.
    Reduce,
    Logic,
    WaitForGrids,
    LaunchDependents,
    /// It only affects speed, and is dropped.
    Hint,
    /// It must have an expansion.
    Expanded,
}

bitflags::bitflags! {
    /// The qualifiers that `Opcode` has no field for.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Extras: u16 {
        const CARRY_OUT = 1;
        const CARRY_IN = 1 << 1;
        const XOR_SIGN = 1 << 2;
        const EVICT_FIRST = 1 << 3;
        /// It bypasses the caches as a volatile access does.
        const UNCACHED = 1 << 4;
        const PREFETCH_128 = 1 << 5;
        /// Its last operand is a cache policy.
        const CACHE_POLICY = 1 << 6;
        /// Three bits: which of `PERMUTATIONS` it is, from 1.
        const PERMUTATION = 7 << 8;
    }
}

/// The modes of `prmt`, in the hardware's order.
const PERMUTATIONS: [&str; 6] = ["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"];

#[derive(Clone, Debug)]
pub struct Form {
    pub opcode: Opcode,
    pub verb: Verb,
    pub extras: Extras,
    /// Whether it writes its first operand.
    pub has_result: bool,
    /// The parsed text that stands for it.
    pub(super) expansion: Option<u32>,
    /// In `Source::mnemonics`.
    pub(super) mnemonic: Range<usize>,
}

impl Deref for Form {
    type Target = Opcode;

    #[inline(always)]
    fn deref(&self) -> &Opcode {
        &self.opcode
    }
}

impl Form {
    pub(super) fn of(opcode: Opcode) -> Self {
        let has_result = has_result(opcode);
        Self { opcode, verb: Verb::Listed, extras: Extras::empty(), has_result, expansion: None, mnemonic: 0..0 }
    }

    #[inline(always)]
    pub fn has(&self, modifiers: Modifiers) -> bool {
        self.modifiers.intersects(modifiers)
    }

    #[inline(always)]
    pub fn ty(&self) -> DataType {
        self.types[0]
    }

    pub fn permutation(&self) -> u32 {
        u32::from(self.extras.intersection(Extras::PERMUTATION).bits() >> 8)
    }

    pub(super) fn classify(opcode: Opcode, mnemonic: &str) -> Result<Self> {
        let mut form = Self::of(opcode);
        let is_understood = (opcode.operation != Operation::None || form.take_name(mnemonic))
            && (form.verb == Verb::Hint || !form.has(Modifiers::OTHER) || form.take_qualifiers(mnemonic));
        let in_cluster = form.scope == ThreadScope::Cluster || form.space == StateSpace::SharedCluster;
        if form.operation == Operation::Prefetch && !mnemonic.contains("tensormap") {
            form.verb = Verb::Hint;
        } else if !is_understood || in_cluster || matches!(form.operation, Operation::Mbarrier | Operation::Elect) {
            return Err(not_covered(format_args!("`{mnemonic}`")));
        }
        Ok(form)
    }

    /// For an instruction that the machine IR knows only by its spelling.
    fn take_name(&mut self, mnemonic: &str) -> bool {
        let name = mnemonic.split('.').next().unwrap_or_default();
        let (operation, verb) = match name {
            "addc" => (Operation::Add, Verb::Listed),
            "subc" => (Operation::Sub, Verb::Listed),
            "madc" => (Operation::Mad, Verb::Listed),
            "red" => (Operation::Atom, Verb::Reduce),
            "lop3" => (Operation::None, Verb::Logic),
            "griddepcontrol" if mnemonic.ends_with(".wait") => (Operation::None, Verb::WaitForGrids),
            "griddepcontrol" => (Operation::None, Verb::LaunchDependents),
            "prefetchu" | "applypriority" | "discard" | "pmevent" | "createpolicy" => (Operation::None, Verb::Hint),
            "set" | "testp" | "bfi" | "cnot" | "slct" | "mad24" => (Operation::None, Verb::Expanded),
            _ if name.starts_with('v') => (Operation::None, Verb::Expanded),
            _ => return false,
        };
        self.opcode.operation = operation;
        self.verb = verb;
        self.extras.set(Extras::CARRY_IN, verb == Verb::Listed);
        self.has_result = matches!(verb, Verb::Listed | Verb::Logic | Verb::Expanded) || name == "createpolicy";
        true
    }

    /// Returns whether it knows all those that have no field.
    fn take_qualifiers(&mut self, mnemonic: &str) -> bool {
        let has_no_field = |word: &&str| parse_mnemonic(&format!(".{word}")).modifiers.contains(Modifiers::OTHER);
        mnemonic.split('.').skip(1).filter(has_no_field).all(|word| self.take_qualifier(word))
    }

    fn take_qualifier(&mut self, word: &str) -> bool {
        use Operation::{Add, Atom, Copy, Load, Mad, Max, Min, Prmt, Store, Sub, Wmma};
        let is_access = matches!(self.operation, Load | Store | Atom | Copy);
        self.extras |= match word {
            "cc" if matches!(self.operation, Add | Sub | Mad) => Extras::CARRY_OUT,
            "xorsign" | "abs" if matches!(self.operation, Min | Max) && self.types[0] != DataType::F64 => {
                Extras::XOR_SIGN
            }
            "cs" | "L1::evict_first" if is_access => Extras::EVICT_FIRST,
            "cv" | "wt" if is_access => Extras::UNCACHED,
            "L2::128B" | "L2::256B" if is_access => Extras::PREFETCH_128,
            "L2::cache_hint" if is_access => Extras::CACHE_POLICY,
            "weak" | "wb" | "lu" | "L2::64B" | "L1::no_allocate" if is_access => Extras::empty(),
            _ if is_access && (word.starts_with("L1::evict_") || word.starts_with("L2::evict_")) => Extras::empty(),
            "shared::cta" => {
                self.opcode.space = StateSpace::Shared;
                Extras::empty()
            }
            "launch_dependents" | "wait" if matches!(self.verb, Verb::WaitForGrids | Verb::LaunchDependents) => {
                Extras::empty()
            }
            // The expansions of these read the mnemonic for themselves.
            "load" | "store" | "mma" | "a" | "b" | "c" | "d" | "m8n32k16" | "m32n8k16" | "m16n16k8"
                if self.operation == Wmma =>
            {
                Extras::empty()
            }
            "finite" | "infinite" | "number" | "notanumber" | "normal" | "subnormal" if self.verb == Verb::Expanded => {
                Extras::empty()
            }
            "s16x2" | "u16x2" if matches!(self.operation, Add | Min | Max) => {
                self.verb = Verb::Expanded;
                Extras::empty()
            }
            "pack" if self.operation == Operation::Cvt => {
                self.verb = Verb::Expanded;
                Extras::empty()
            }
            _ => match PERMUTATIONS.iter().position(|&mode| mode == word) {
                Some(mode) if self.operation == Prmt => Extras::from_bits_retain((mode as u16 + 1) << 8),
                _ => return false,
            },
        };
        true
    }
}

fn has_result(opcode: Opcode) -> bool {
    use Operation::*;
    match opcode.operation {
        Bar | Barrier => opcode.modes.contains(&Mode::Reduce),
        Store | Prefetch | Copy | Fence | Membar | StackRestore | StoreMatrix | Sleep | Branch | IndexedBranch
        | Call | Return | Exit | Trap | Label | BeginCall | DeclareParameter | None => false,
        _ => true,
    }
}
