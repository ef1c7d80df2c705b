//! Merges neighbouring loads, or stores, of one block into a single aligned access of at most 16 bytes.
//!
//! Loads move up to the first of them and stores down to the last, so nothing between may touch what moves past it.
//! This file finds the groups, and `merge` writes their accesses.

mod merge;

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

use crate::analysis::alias;
use crate::analysis::memory_ssa::{AccessId, AccessKind, Memory, MemoryAnalyses, accesses_in};
use crate::analysis::speculation::may_not_continue;

pub static REACH: PassOption =
    PassOption::number("vectorize.reach", 256, 0, 1 << 16, "The most accesses that a merged one may move past");

pub static PASS: Pass = Pass {
    name: "vectorize",
    summary: "Merge neighbouring loads and stores into wide ones",
    options: &[&REACH],
    needs: &[Analysis::Cfg, Analysis::Alias, Analysis::MemorySsa],
    keeps: Analysis::OF_THE_FLOW_GRAPH,
    wanted: |state, _| state.ops.has_any(&[Op::Load, Op::Store]),
    install: system!(vectorize),
    ..Pass::BASE
};

/// Log2 of the widest access.
const WIDEST: u8 = 4;
/// How many accesses to one address are tried as the next of a group.
const MOST_CHOICES: usize = 32;

/// What the accesses of a group have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Family {
    is_store: bool,
    base: Value,
    /// How many barriers and the like come before them in the block.
    barriers: u32,
}

/// A plain access. They sort so that neighbours end up side by side.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    family: Family,
    offset: i64,
    access: AccessId,
    size: u32,
    /// How many runs of inlined calls start before it in the block: see `NoaliasScope`.
    run: u32,
    is_taken: bool,
}

fn vectorize(
    mut function: Function,
    cfg: Single<&Cfg>,
    mut memory: MemoryAnalyses,
    mut candidates: Local<Vec<Candidate>>,
) {
    let f = &mut function.open();
    let memory = &mut memory.open();
    for &block in &cfg.order {
        find_candidates(f, memory, block, &mut candidates);
        candidates.sort_unstable();
        for family in candidates.chunk_by_mut(|one, other| one.family == other.family) {
            for start in 0..family.len() - 1 {
                if !family[start].is_taken {
                    merge_from(f, memory, &mut family[start..]);
                }
            }
        }
    }
}

fn find_candidates(f: &Func, memory: &Memory, block: Block, candidates: &mut Vec<Candidate>) {
    candidates.clear();
    let mut barriers = 0;
    let mut run = 0;
    let mut passed = f.first(block);
    for access in memory.map.accesses_of(block) {
        if f.block_of(memory.value(access)) != block {
            continue;
        }
        while f.state.ops.has(Op::Assume) && passed != memory.value(access) {
            run += u32::from(f[passed].starts_noalias_run());
            passed = f.next(passed);
        }
        let inst = &f[memory.value(access)];
        let location = &memory.locations[access];
        if location.object.is_none() && memory.accesses[access].kind == AccessKind::Def {
            barriers += 1;
        }
        if !matches!(inst.op, Op::Load | Op::Store) || !inst.is_plain_access() || location.space == Space::PARAM {
            continue;
        }
        let ty = f.accessed_type(inst);
        if ty.fits_register() && matches!(ty.total_bits(), 8 | 16 | 32 | 64) && i32::try_from(location.offset).is_ok() {
            let barriers = if is_invariant_load(f, inst) { 0 } else { barriers };
            let family = Family { is_store: inst.op == Op::Store, base: location.base, barriers };
            candidates.push(Candidate {
                family,
                offset: location.offset,
                access,
                size: location.size,
                run,
                is_taken: false,
            });
        }
    }
}

fn is_invariant_load(f: &Func, inst: &Inst) -> bool {
    inst.op == Op::Load && (inst.has(Flags::INVARIANT) || alias::is_constant(f.ty(inst.args[0]).space()))
}

/// Merges as much as it can of what starts at `family[0]`.
fn merge_from(f: &mut Func, memory: &mut Memory, family: &mut [Candidate]) {
    let first = family[0];
    let leader = memory.value(first.access);
    let row = contiguous_row(family);
    // A stack object can be given any alignment that divides its size.
    let object = memory.locations[first.access].object;
    let is_on_stack = f[object].op == Op::Alloca && first.family.base == object;
    let mut align = f[leader].aux;
    if is_on_stack {
        align = align.max(align_at(align_at(WIDEST, f[object].imm.into()), first.offset));
    }
    if row.len() > 1 && 1 << align <= u64::from(first.size) {
        f.remark("vectorize", leader, |_| {
            format!("neighbouring accesses are not merged: they are known to be only {}-byte aligned", 1 << align)
        });
    }
    for log2_width in (1..=align.min(WIDEST)).rev().filter(|&log2| 1 << log2 > first.size) {
        let width = 1 << log2_width;
        let is_inside = |candidate: &Candidate| candidate.offset - first.offset < i64::from(width);
        let group: SmallVec<[Candidate; 16]> = row.iter().map(|&index| family[index]).take_while(is_inside).collect();
        if group.iter().map(|candidate| candidate.size).sum::<u32>() != width {
            continue;
        }
        let Some(place) = meeting_place(f, memory, &group) else {
            f.remark("vectorize", leader, |_| {
                "neighbouring accesses are not merged: another may touch them in between".to_owned()
            });
            continue;
        };
        if is_on_stack {
            f.inst_mut(object).aux = f[object].aux.max(log2_width);
        }
        merge::merge(f, memory, &group, place, width);
        for &index in &row[..group.len()] {
            family[index].is_taken = true;
        }
        return f.count("vectorize.accesses", group.len());
    }
}

/// The indices of free candidates that follow `family[0]` without a gap, each aligned to its size within the row.
/// Of several at one address, it takes the nearest in the block.
fn contiguous_row(family: &[Candidate]) -> SmallVec<[usize; 16]> {
    let first = family[0];
    let mut row = SmallVec::from_slice(&[0]);
    let mut length = i64::from(first.size);
    let mut at = 1;
    while length < 1 << WIDEST {
        let end = first.offset + length;
        at += family[at..].partition_point(|next| next.offset < end);
        let at_end = (at..family.len()).take(MOST_CHOICES).take_while(|&index| family[index].offset == end);
        let fitting = at_end.filter(|&index| !family[index].is_taken && length % i64::from(family[index].size) == 0);
        let Some(next) = fitting.min_by_key(|&index| family[index].access.0.abs_diff(first.access.0)) else { break };
        row.push(next);
        length += i64::from(family[next].size);
    }
    row
}

/// The access to whose place the others can move.
fn meeting_place(f: &Func, memory: &Memory, group: &[Candidate]) -> Option<AccessId> {
    let members = || group.iter().map(|candidate| candidate.access);
    let first = members().min()?;
    let last = members().max()?;
    let is_store = group[0].family.is_store;
    if (last.0 - first.0) as usize > f.settings().number(&REACH) {
        return None;
    }
    let is_one_run = group.iter().all(|candidate| candidate.run == group[0].run);
    for other in accesses_in(first..last).filter(|&other| members().all(|member| member != other)) {
        let inst = &f[memory.value(other)];
        let is_gone = inst.op.is_floating();
        let only_reads = memory.accesses[other].kind == AccessKind::Use && !may_not_continue(inst);
        if is_gone || !is_store && only_reads {
            continue;
        }
        let mut passing = members().filter(|&member| if is_store { member < other } else { member > other });
        if !passing.all(|member| can_pass(f, memory, member, other, is_one_run)) {
            return None;
        }
    }
    Some(if is_store { last } else { first })
}

fn can_pass(f: &Func, memory: &Memory, moved: AccessId, other: AccessId, is_one_run: bool) -> bool {
    let moved_inst = &f[memory.value(moved)];
    let other_inst = &f[memory.value(other)];
    let moved_location = &memory.locations[moved];
    let other_location = &memory.locations[other];
    let is_store = moved_inst.op == Op::Store;
    // What follows a call that may not return must not run before it.
    if !is_store && other_location.object.is_none() && may_not_continue(other_inst) {
        return false;
    }
    if is_one_run && moved_location.noalias_scope.excludes_in_one_run(other_location.noalias_scope) {
        return true;
    }
    let touches = memory.objects.may_alias(f, other_location, moved_location)
        || is_store && memory.objects.may_read(f, memory.value(other), other_location, moved_location);
    !touches || is_invariant_load(f, moved_inst) || is_invariant_load(f, other_inst)
}
