//! Merges neighbouring loads, or stores, of one block into a single aligned access of at most 16 bytes.
//!
//! Loads move up to the first of them and stores down to the last, so nothing between may touch what moves past it.
//! Values narrower than 32 bits are packed into words.

use heddle_components::prelude::*;
use heddle_components::system;
use smallvec::SmallVec;

use crate::analysis::alias::{self, Alias};
use crate::analysis::memory_ssa::{Access, Memory, MemoryAnalyses, Role};
use crate::analysis::speculation::may_not_continue;

pub static REACH: Knob =
    Knob::number("vectorize.reach", 256, 0, 1 << 16, "The most accesses that a merged one may move past");

pub static PASS: Pass = Pass {
    name: "vectorize",
    summary: "Merge neighbouring loads and stores into wide ones",
    needs: &["cfg", "alias", "memory-ssa"],
    knobs: &[&REACH],
    wanted: |state, _| state.ops.has_any(&[Op::Load, Op::Store]),
    install: system!(vectorize),
    ..Pass::BASE
};

/// A plain access, in the order in which neighbours end up side by side.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    is_store: bool,
    base: Value,
    /// How many barriers and the like come before it in the block.
    stretch: u32,
    offset: i64,
    access: Access,
    size: u32,
    is_taken: bool,
}

type Group = SmallVec<[Candidate; 16]>;

fn vectorize(
    mut function: Function,
    cfg: Single<&Cfg>,
    mut memory: MemoryAnalyses,
    mut candidates: Local<Vec<Candidate>>,
) {
    let (f, memory) = (&mut function.open(), &mut memory.open());
    for &block in &cfg.order {
        candidates.clear();
        let mut stretch = 0;
        for access in memory.map.accesses_of(block) {
            let (inst, site) = (&f[memory.chains[access].value], &memory.sites[access]);
            stretch += u32::from(site.object.is_none() && memory.chains[access].role == Role::Def);
            if !matches!(inst.op, Op::Load | Op::Store) || !inst.is_plain_access() || site.space == Space::PARAM {
                continue;
            }
            let ty = if inst.op == Op::Load { inst.ty } else { f.ty(inst.args[1]) };
            if ty.is_simple() && matches!(ty.total_bits(), 8 | 16 | 32 | 64) && i32::try_from(site.offset).is_ok() {
                let stretch = if is_fixed(f, inst) { 0 } else { stretch };
                let (is_store, size) = (inst.op == Op::Store, site.size);
                candidates.push(Candidate {
                    is_store,
                    base: site.base,
                    stretch,
                    offset: site.offset,
                    access,
                    size,
                    is_taken: false,
                });
            }
        }
        candidates.sort_unstable();
        for run in candidates.chunk_by_mut(|a, b| (a.is_store, a.base, a.stretch) == (b.is_store, b.base, b.stretch)) {
            for start in 0..run.len() - 1 {
                if !run[start].is_taken {
                    merge_from(f, memory, &mut run[start..]);
                }
            }
        }
    }
}

fn is_fixed(f: &Func, inst: &Inst) -> bool {
    inst.op == Op::Load && (inst.has(Flags::INVARIANT) || alias::is_constant(f.ty(inst.args[0]).space()))
}

/// Merges as much as it can of what starts at `run[0]`.
fn merge_from(f: &mut Func, memory: &mut Memory, run: &mut [Candidate]) {
    let first = run[0];
    let leader = memory.chains[first.access].value;
    let (mut chosen, mut end) =
        (SmallVec::<[usize; 16]>::from_slice(&[0]), first.offset.saturating_add(first.size.into()));
    let mut at = 1;
    while end - first.offset < 16 {
        at += run[at..].partition_point(|next| next.offset < end);
        let fits = |next: &Candidate| !next.is_taken && (end - first.offset) % i64::from(next.size) == 0;
        let same_place = (at..run.len()).take(32).take_while(|&index| run[index].offset == end);
        let Some(next) = same_place
            .filter(|&index| fits(&run[index]))
            .min_by_key(|&index| run[index].access.0.abs_diff(first.access.0))
        else {
            break;
        };
        chosen.push(next);
        end += i64::from(run[next].size);
    }
    let object = memory.sites[first.access].object;
    let is_stack_slot = f[object].op == Op::Alloca && first.base == object;
    let align =
        if is_stack_slot { align_at(align_at(4, f[object].imm.into()), first.offset) } else { 0 }.max(f[leader].aux);
    if chosen.len() > 1 && 1 << align <= first.size {
        f.remark("vectorize", leader, |_| {
            format!("neighbouring accesses are not merged: they are known to be only {}-byte aligned", 1 << align)
        });
    }
    for width in [16, 8, 4, 2].into_iter().filter(|&width| width <= 1 << align.min(4) && width > i64::from(first.size))
    {
        let group: Group =
            chosen.iter().map(|&index| run[index]).take_while(|it| it.offset - first.offset < width).collect();
        if group.iter().map(|it| i64::from(it.size)).sum::<i64>() != width {
            continue;
        }
        let Some(place) = meeting_place(f, memory, &group) else {
            f.remark("vectorize", leader, |_| {
                "neighbouring accesses are not merged: another may touch them in between".to_owned()
            });
            continue;
        };
        if is_stack_slot {
            f.inst_mut(object).aux = f[object].aux.max(width.ilog2() as u8);
        }
        merge(f, memory, &group, place, width as u32);
        chosen[..group.len()].iter().for_each(|&index| run[index].is_taken = true);
        return f.count("vectorize.accesses", group.len());
    }
}

/// The access to whose place the others can move.
fn meeting_place(f: &Func, memory: &Memory, group: &Group) -> Option<Access> {
    let accesses = || group.iter().map(|it| it.access);
    let (first, last, is_store) = (accesses().min()?, accesses().max()?, group[0].is_store);
    if (last.0 - first.0) as usize > f.settings().number(&REACH) {
        return None;
    }
    for other in (first.0..last.0).map(Access).filter(|other| accesses().all(|it| it != *other)) {
        let (chain, site) = (&memory.chains[other], &memory.sites[other]);
        if f[chain.value].op.is_floating() || !is_store && chain.role == Role::Use && !may_not_continue(&f[chain.value])
        {
            continue;
        }
        // What follows a call that may not return must not run before it.
        let may_stop = site.object.is_none() && may_not_continue(&f[chain.value]) && !is_store;
        for moved in accesses().filter(|&it| (it < other) == is_store) {
            let touches = memory.objects.alias(f, site, &memory.sites[moved]) != Alias::No
                || is_store && memory.objects.may_read(f, chain.value, site, &memory.sites[moved]);
            if may_stop || touches && !is_fixed(f, &f[memory.chains[moved].value]) && !is_fixed(f, &f[chain.value]) {
                return None;
            }
        }
    }
    Some(if is_store { last } else { first })
}

fn merge(f: &mut Func, memory: &mut Memory, group: &Group, place: Access, width: u32) {
    let members: SmallVec<[(Value, u32); 16]> =
        group.iter().map(|it| (memory.chains[it.access].value, (it.offset - group[0].offset) as u32)).collect();
    let content =
        |f: &Func, member: Value| if f[member].op == Op::Load { member } else { f.resolve(f[member].args[1]) };
    let first = f.ty(content(f, members[0].0));
    let is_uniform = members.iter().all(|&(member, _)| f.ty(content(f, member)) == first);
    let word = match () {
        _ if is_uniform && matches!(first, Type::F16 | Type::BF16) => first.vector(2),
        _ if is_uniform && first.bytes() >= 4 && !first.is_ptr() => first,
        _ => Type::int(8 * group.iter().map(|it| it.size).fold(width.min(4), u32::max)),
    };
    let count = width / word.bytes();
    let whole = if count == 1 { word } else { word.scalar().vector(count * word.lanes().max(1)) };
    let mut claims = f[members[0].0];
    members[1..].iter().for_each(|&(member, _)| claims.intersect_memory_claims(&f[member]));
    let with_claims = |mut access: Inst| {
        access.set_restriction(claims.restriction());
        access.with_flags(claims.flags).with_imm(claims.imm)
    };

    // Only the packing of narrow values can give `gvn` something new.
    let is_numbered = f.state.is_numbered && members.iter().all(|&(member, _)| f.ty(content(f, member)) == word);
    let mut b = f.before(memory.chains[place].value);
    let pointer = b.offset(b.f.resolve(group[0].base), group[0].offset);
    let mut words = SmallVec::<[Value; 4]>::new();
    let merged =
        if group[0].is_store {
            for parts in members.chunk_by(|a, b| a.1 / word.bytes() == b.1 / word.bytes()) {
                let parts: SmallVec<[(Value, u32); 8]> =
                    parts.iter().map(|&(member, at)| (content(b.f, member), at % word.bytes())).collect();
                words.push(pack_word(&mut b, &parts, word));
            }
            let value = if count == 1 {
                words[0]
            } else {
                let pack = b.f.list(Op::Pack, whole, &words, &[]);
                b.emit(pack)
            };
            let store = b.emit(with_claims(Inst::store(pointer, value, width.ilog2() as u8)));
            members.iter().for_each(|&(member, _)| f.remove(member));
            store
        } else {
            let load = b.emit(with_claims(Inst::load(whole, pointer, width.ilog2() as u8)));
            words.extend((0..count).map(|index| {
                if count == 1 { load } else { b.emit(Inst::new(Op::Part, word, [load]).with_imm(index)) }
            }));
            // Each value is taken out where it was loaded, so that until then the words are all that is live.
            for &(member, at) in &members {
                let ty = f.ty(member);
                let value =
                    unpack_word(&mut f.before(member), words[(at / word.bytes()) as usize], at % word.bytes(), ty);
                f.replace(member, value);
            }
            load
        };
    f.state.is_numbered = is_numbered;
    memory.chains[place].value = merged;
    // The site keeps the base by which the other accesses are still known.
    let alias::Site { space, tag, restriction, .. } = memory.objects.site_of(f, merged);
    memory.sites[place] =
        alias::Site { offset: group[0].offset, size: width, space, tag, restriction, ..memory.sites[place] };
}

fn pack_word(b: &mut Builder, parts: &[(Value, u32)], word: Type) -> Value {
    if let [(only, _)] = parts {
        return b.reinterpret(*only, word);
    }
    if word.is_packed() {
        let pair = b.f.list(Op::Build, word, &[parts[0].0, parts[1].0], &[]);
        return b.emit(pair);
    }
    let mut packed = Value::NONE;
    for &(value, at) in parts {
        let bits = b.reinterpret(value, word);
        let bits = b.binary_with(Op::Shl, bits, u64::from(at) * 8);
        packed = if packed.is_none() { bits } else { b.binary(Op::Or, packed, bits) };
    }
    packed
}

fn unpack_word(b: &mut Builder, word: Value, at: u32, ty: Type) -> Value {
    if b.f.ty(word).is_packed() && !ty.is_packed() {
        let lane = b.constant(Type::I32, u64::from(at / 2));
        return b.emit(Inst::new(Op::ExtractLane, ty, [word, lane]));
    }
    let bits = b.binary_with(Op::LShr, word, u64::from(at) * 8);
    b.reinterpret(bits, ty)
}
