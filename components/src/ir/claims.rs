//! What an instruction claims besides its operation, and how a transform must weaken that.
//!
//! | Claim | Held in | Where it is false |
//! | --- | --- | --- |
//! | `nsw`, `nuw`, `exact`, `disjoint`, `nneg`, `inbounds`, fast math | `flags` | The result is poison |
//! | The range of a load | `bound` | The result is poison |
//! | Alignment, invariance, the TBAA tag, the `noalias` scope | `aux`, `flags`, `imm`, `noalias_scope` | Undefined behaviour |
//!
//! Poison is harmless until it is used, so a claim about a result survives any move, but must be weakened when the
//! result gains the uses of another. A claim about memory holds wherever the access ran in the source, and nowhere
//! else.

use super::{Flags, Inst, Op, Type, Value};

/// What an access says of others: it aliases none that is of its domain, but another member. A domain is an inlined call
/// of a function with `noalias` parameters, or a domain of `!alias.scope`.
///
/// A call in a loop has a *run* in each trip, and its scopes hold only within one. Each run starts with a marker, so they
/// hold between two accesses of a block that no marker parts. An access that moves must therefore leave its run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NoaliasScope(pub u32);

impl NoaliasScope {
    pub const NONE: Self = Self(0);
    pub const MOST_DOMAINS: u32 = 1 << 23;
    const PER_RUN: u32 = 1 << 31;

    /// Domains are counted from 1.
    #[inline]
    pub fn new(domain: u32, member: u8) -> Self {
        Self(domain << 8 | u32::from(member))
    }

    #[inline]
    pub fn domain(self) -> u32 {
        (self.0 & !Self::PER_RUN) >> 8
    }

    /// The same scope, for a call that may have several runs.
    #[inline]
    pub fn per_run(self) -> Self {
        Self(self.0 | Self::PER_RUN)
    }

    #[inline]
    pub fn is_per_run(self) -> bool {
        self.0 & Self::PER_RUN != 0
    }

    #[inline]
    pub fn member(self) -> u8 {
        self.0 as u8
    }

    /// Whether two accesses never meet, wherever they stand.
    #[inline]
    pub fn excludes(self, other: Self) -> bool {
        self.excludes_in_one_run(other) && !self.is_per_run()
    }

    #[inline]
    pub fn excludes_in_one_run(self, other: Self) -> bool {
        self != other && self.0 >> 8 == other.0 >> 8
    }
}

impl Inst {
    /// Keeps the claims about the result that `other` makes too, since this result now stands for that one. Tells
    /// whether any was lost, in which case what was inferred of the result must be forgotten.
    #[inline]
    pub fn intersect_result_claims(&mut self, other: &Inst) -> bool {
        let before = *self;
        if self.op == Op::Load {
            let common_bound = match (self.bound(), other.bound()) {
                (Some(own), Some(others)) if self.ty == other.ty => own.max(others),
                _ => 0,
            };
            *self = self.with_bound(common_bound);
        } else if !self.is_list() {
            self.flags &= other.flags;
        }
        *self != before
    }

    /// Keeps the claims about memory that `other` makes too, since this load or store now does the work of both.
    /// Alignment is left to the caller, who knows how their addresses relate.
    #[inline]
    pub fn intersect_memory_claims(&mut self, other: &Inst) {
        self.flags &= other.flags;
        if self.tbaa() != other.tbaa() {
            self.imm = 0;
        }
        if self.noalias_scope() != other.noalias_scope() {
            self.set_noalias_scope(NoaliasScope::NONE);
        }
    }

    /// The marker at the start of a run: an assumption of `true` that stays.
    pub fn noalias_run(true_constant: Value) -> Self {
        Self::new(Op::Assume, Type::VOID, [true_constant]).with_aux(1)
    }

    #[inline]
    pub fn starts_noalias_run(&self) -> bool {
        self.op == Op::Assume && self.aux == 1
    }

    /// Drops a scope that holds only within one run, from a load or a store that moves.
    #[inline]
    pub fn leave_noalias_run(&mut self) {
        if self.noalias_scope().is_per_run() {
            self.set_noalias_scope(NoaliasScope::NONE);
        }
    }

    /// This load, for a place where the source might not have run it. `align` is log2 of the alignment that its
    /// address is known to have there.
    #[inline]
    pub fn speculated(&self, align: u8) -> Self {
        Self::load(self.ty, self.args[0], align).with_flags(self.flags & Flags::NONTEMPORAL)
    }
}
