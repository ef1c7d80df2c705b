//! Writes one wide access in place of a group. Values narrower than 32 bits are packed into words.

use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::Candidate;
use crate::analysis::alias::MemoryLocation;
use crate::analysis::memory_ssa::{AccessId, Memory};

/// An access of the group.
#[derive(Clone, Copy)]
struct Member {
    access: Value,
    /// What it loads or stores.
    content: Value,
    /// Which word of the wide access holds it.
    word: u32,
    /// Its byte offset in that word.
    offset: u32,
}

/// The wide access goes at `place`, and takes over that row of MemorySSA.
pub fn merge(f: &mut Func, memory: &mut Memory, group: &[Candidate], place: AccessId, width: u32) {
    let content_of = |candidate: &Candidate| f.resolve(f.content_of(memory.value(candidate.access)));
    let word = word_type(group.iter().map(|candidate| f.ty(content_of(candidate))), width);
    let member_for = |candidate: &Candidate| {
        let offset = (candidate.offset - group[0].offset) as u32;
        let access = memory.value(candidate.access);
        Member { access, content: content_of(candidate), word: offset / word.bytes(), offset: offset % word.bytes() }
    };
    let members: SmallVec<[Member; 16]> = group.iter().map(member_for).collect();
    // Only the packing of narrow values can give `gvn` something new.
    let is_numbered = f.state.is_numbered && members.iter().all(|member| f.ty(member.content) == word);

    let mut access = f[members[0].access].with_aux(width.ilog2() as u8);
    for member in &members[1..] {
        access.intersect_memory_claims(&f[member.access]);
    }
    if group.iter().any(|member| member.run != group[0].run) {
        access.leave_noalias_run();
    }
    let mut b = f.before(memory.value(place));
    access.args[0] = b.offset(b.f.resolve(group[0].family.base), group[0].offset);
    let word_count = width / word.bytes();
    let whole = if word_count == 1 { word } else { word.scalar().vector(word_count * word.lanes().max(1)) };
    let merged = if access.op == Op::Store {
        merge_stores(&mut b, access, &members, word, whole)
    } else {
        merge_loads(&mut b, Inst { ty: whole, ..access.with_bound(0) }, &members, word)
    };
    f.state.is_numbered = is_numbered;

    // The location keeps the base by which the other accesses are still known.
    let MemoryLocation { object, base, .. } = memory.locations[place];
    memory.accesses[place].value = merged;
    memory.locations[place] =
        MemoryLocation { object, base, offset: group[0].offset, ..memory.objects.location_of(f, merged) };
}

/// The type of the registers that the wide access moves.
fn word_type(mut contents: impl Iterator<Item = Type> + Clone, width: u32) -> Type {
    let widest = contents.clone().map(Type::bytes).fold(width.min(4), u32::max);
    let first = contents.next().unwrap_or_default();
    match first {
        _ if contents.any(|ty| ty != first) => Type::int(8 * widest),
        Type::F16 | Type::BF16 => first.vector(2),
        _ if first.bytes() >= 4 && !first.is_ptr() => first,
        _ => Type::int(8 * widest),
    }
}

fn merge_stores(b: &mut Builder, mut store: Inst, members: &[Member], word: Type, whole: Type) -> Value {
    let in_one_word = members.chunk_by(|one, other| one.word == other.word);
    let words: SmallVec<[Value; 4]> = in_one_word.map(|members| pack_word(b, members, word)).collect();
    store.args[1] = if whole == word { words[0] } else { b.emit_list(Op::Pack, whole, &words) };
    let merged = b.emit(store);
    for member in members {
        b.f.remove(member.access);
    }
    merged
}

fn merge_loads(b: &mut Builder, load: Inst, members: &[Member], word: Type) -> Value {
    let merged = b.emit(load);
    let mut word_at =
        |index| if load.ty == word { merged } else { b.emit(Inst::new(Op::Part, word, [merged]).with_imm(index)) };
    let words: SmallVec<[Value; 4]> = (0..load.ty.bytes() / word.bytes()).map(&mut word_at).collect();
    // Each value is taken out where it was loaded, so that until then the words are all that is live.
    for member in members {
        let value = unpack(&mut b.f.before(member.access), words[member.word as usize], member);
        b.f.replace(member.access, value);
    }
    merged
}

fn pack_word(b: &mut Builder, members: &[Member], word: Type) -> Value {
    if let [only] = members {
        return b.reinterpret(only.content, word);
    }
    if word.is_packed() {
        return b.emit_list(Op::Build, word, &[members[0].content, members[1].content]);
    }
    let mut packed = Value::NONE;
    for member in members {
        let bits = b.reinterpret(member.content, word);
        let bits = b.binary_with(Op::Shl, bits, u64::from(member.offset) * 8);
        packed = if packed.is_none() { bits } else { b.binary(Op::Or, packed, bits) };
    }
    packed
}

fn unpack(b: &mut Builder, word: Value, member: &Member) -> Value {
    let ty = b.f.ty(member.access);
    if b.f.ty(word).is_packed() && !ty.is_packed() {
        let lane = b.constant(Type::I32, u64::from(member.offset / 2));
        return b.emit(Inst::new(Op::ExtractLane, ty, [word, lane]));
    }
    let bits = b.binary_with(Op::LShr, word, u64::from(member.offset) * 8);
    b.reinterpret(bits, ty)
}
