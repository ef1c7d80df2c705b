//! Alias analysis: which object each pointer points into, and whether two accesses can touch the same byte.
//!
//! The evidence, in order: offsets from one base, distinct address spaces, `noalias` scopes, distinct objects (stack
//! objects, variables and `noalias` parameters), objects whose address does not escape, offsets from
//! aligned bases, and TBAA tags.

use bevy_ecs::component::Component;
use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;

pub static TYPE_BASED: PassOption = PassOption::switch("alias.type-based", true, "Trust the input's !tbaa tags");

pub static PASS: Pass = Pass {
    name: "alias",
    summary: "Find the object behind each pointer, and which objects escape",
    options: &[&TYPE_BASED],
    needs: &[Analysis::Cfg],
    keeps: Analysis::ALL,
    install: |world| {
        world.init_resource::<Objects>();
        boxed(find_objects)
    },
    ..Pass::BASE
};

/// Sweeps after which the phis that are still changing become their own objects.
const MOST_SWEEPS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alias {
    No,
    May,
    /// They share some bytes, but not all.
    Partial,
    Must,
}

/// The bytes that an access touches.
#[derive(Component, Clone, Copy, Debug, Default, PartialEq)]
pub struct MemoryLocation {
    /// None stands for all memory that another thread or a callee can reach; if unsized, for private objects too.
    pub object: Value,
    pub base: Value,
    pub offset: i64,
    /// `MemoryLocation::UNSIZED` where it may be any part of the object.
    pub size: u32,
    pub tag: TbaaId,
    pub noalias_scope: NoaliasScope,
    pub space: Space,
    /// Log2 of the alignment that `base` has wherever the access runs.
    pub base_align: u8,
}

impl MemoryLocation {
    pub const UNSIZED: u32 = u32::MAX;

    pub fn end(&self) -> i64 {
        self.offset.saturating_add(self.size.into())
    }

    pub fn is_sized(&self) -> bool {
        self.object.is_some() && self.size != Self::UNSIZED
    }
}

/// The result of the analysis.
#[derive(Resource, Default)]
pub struct Objects {
    /// The object of each derived pointer. One that may be in several objects is its own.
    origins: Table<Value, Value>,
    escaped: FixedBitSet,
    written: FixedBitSet,
    /// The offsets, casts, phis and selects of pointers, in order.
    derived: Vec<Value>,
    /// The other instructions that may let a pointer escape.
    users: Vec<Value>,
    is_type_based: bool,
    version: Version,
}

fn find_objects(mut function: Function, cfg: Single<&Cfg>, mut objects: ResMut<Objects>) {
    let f = function.open();
    if objects.version != f.state.version() {
        objects.version = f.state.version();
        objects.is_type_based = f.settings().is_on(&TYPE_BASED);
        objects.find_origins(&f, &cfg);
        objects.find_escapes(&f);
    }
}

#[inline]
fn is_derived(inst: &Inst) -> bool {
    matches!(inst.op, Op::PtrAdd | Op::SpaceCast | Op::Phi | Op::Select) && inst.ty.is_ptr()
}

/// Of an instruction that derives no pointer: whether it may access memory through one, or hand one on.
#[inline]
fn may_expose_pointer(op: Op) -> bool {
    !op.takes_only_numbers() && !op.is_lifetime_marker() && !matches!(op, Op::ICmp | Op::Select | Op::Phi | Op::Part)
}

/// Computing the analysis.
impl Objects {
    fn find_origins(&mut self, f: &Func, cfg: &Cfg) {
        self.origins.reset(f.value_count(), Value::NONE);
        self.derived.clear();
        self.users.clear();
        let mut has_phis = false;
        for value in f.values_in(&cfg.order) {
            let inst = &f[value];
            if is_derived(inst) {
                has_phis |= inst.op == Op::Phi;
                self.derived.push(value);
            } else if may_expose_pointer(inst.op) {
                self.users.push(value);
            }
        }
        for sweep in 1.. {
            let mut changed = false;
            for &value in &self.derived {
                let gives_up = self.origins[value] == value || sweep > MOST_SWEEPS && f[value].op == Op::Phi;
                let origin = if gives_up { value } else { self.common_origin(f, value) };
                changed |= std::mem::replace(&mut self.origins[value], origin) != origin;
            }
            if !changed || !has_phis {
                break;
            }
        }
    }

    /// The object that the operands of a derived pointer agree on so far, or else the pointer itself.
    #[inline]
    fn common_origin(&self, f: &Func, pointer: Value) -> Value {
        let mut common = Value::NONE;
        let inst = &f[pointer];
        let sources = if inst.op == Op::PtrAdd { &inst.args[..1] } else { f.operands(pointer) };
        for &operand in sources {
            let inst = &f[operand];
            if !inst.ty.is_ptr() || inst.op == Op::Undef {
                continue;
            }
            let origin = if is_derived(inst) { self.origins[operand] } else { operand };
            if common.is_none() {
                common = origin;
            } else if origin.is_some() && origin != common {
                return pointer;
            }
        }
        common
    }

    fn find_escapes(&mut self, f: &Func) {
        self.escaped.reset(f.value_count());
        self.written.reset(f.value_count());
        // What goes into a choice between objects is no longer tracked, so it counts as escaped.
        let choices = self.derived.iter().filter(|&&value| self.origins[value] == value);
        for &user in choices.chain(&self.users) {
            let inst = &f[user];
            for (index, &operand) in f.operands(user).iter().enumerate() {
                if !f.ty(operand).is_ptr() {
                    continue;
                }
                let is_only_accessed = match inst.op {
                    Op::Load | Op::Store | Op::Rmw | Op::CmpXchg => index == 0 && inst.is_plain_access(),
                    _ => inst.effects().contains(Effects::ARGUMENT_MEMORY),
                };
                let object = self.object(f, operand).index();
                if !is_only_accessed {
                    self.escaped.insert(object);
                } else if inst.effects().contains(Effects::WRITES) && (index == 0 || inst.is_list()) {
                    self.written.insert(object);
                }
            }
        }
    }
}

/// Queries.
impl Objects {
    #[inline]
    pub fn object(&self, f: &Func, mut pointer: Value) -> Value {
        loop {
            match self.origins.get(pointer) {
                Some(&origin) if origin.is_some() => return origin,
                _ if matches!(f[pointer].op, Op::PtrAdd | Op::SpaceCast) => pointer = f[pointer].args[0],
                _ => return pointer,
            }
        }
    }

    /// Whether the value is older than the analysis.
    #[inline]
    fn has_seen(&self, value: Value) -> bool {
        self.origins.get(value).is_some()
    }

    #[inline]
    fn does_not_escape(&self, object: Value) -> bool {
        self.has_seen(object) && !self.escaped[object.index()]
    }

    /// A stack object that only this function's own accesses reach.
    #[inline]
    pub fn is_private(&self, f: &Func, object: Value) -> bool {
        f[object].op == Op::Alloca && self.does_not_escape(object)
    }

    /// A constant, or a `noalias` parameter of a kernel that no thread writes through.
    pub fn is_read_only(&self, f: &Func, object: Value) -> bool {
        if f[object].op == Op::Global {
            return f.program.constant(f[object].symbol()).is_some();
        }
        let is_unwritten = self.does_not_escape(object) && !self.written[object.index()];
        f.is_kernel() && is_noalias(f, object) && (is_unwritten || f.state.info.params[f[object].imm as usize].readonly)
    }

    #[inline]
    pub fn location(&self, f: &Func, pointer: Value, size: u32, tag: TbaaId) -> MemoryLocation {
        let (base, offset) = f.split_offset(pointer);
        let object = self.object(f, base);
        MemoryLocation {
            object,
            base,
            offset,
            size,
            tag,
            noalias_scope: NoaliasScope::NONE,
            space: f.ty(pointer).space(),
            base_align: 0,
        }
    }

    /// What an instruction writes, or where it writes nothing, what it reads. For a copy, see also `may_read`.
    #[inline]
    pub fn location_of(&self, f: &Func, value: Value) -> MemoryLocation {
        let inst = &f[value];
        if !inst.effects().contains(Effects::ARGUMENT_MEMORY) {
            return MemoryLocation::default();
        }
        match inst.op {
            // What nothing writes is as good as in constant memory.
            Op::Load if inst.has(Flags::INVARIANT) => {
                MemoryLocation { space: Space::CONSTANT, ..self.location(f, inst.args[0], inst.ty.bytes(), TbaaId(0)) }
            }
            Op::Load | Op::Store => {
                let location = self.location(f, inst.args[0], f.accessed_type(inst).bytes(), inst.tbaa());
                let base_align = align_at(inst.aux, location.offset);
                MemoryLocation { noalias_scope: inst.noalias_scope(), base_align, ..location }
            }
            Op::Memcpy | Op::Memmove | Op::Memset => self.location(f, inst.args[0], length(f, inst), TbaaId(0)),
            _ => {
                let mut pointers = f.operands(value).iter().filter(|&&operand| f.ty(operand).is_ptr());
                match (pointers.next(), pointers.next()) {
                    (Some(&only), None) => self.location(f, only, MemoryLocation::UNSIZED, TbaaId(0)),
                    _ => MemoryLocation { size: MemoryLocation::UNSIZED, ..MemoryLocation::default() },
                }
            }
        }
    }

    /// Whether the instruction, whose own location is `own`, may read some of `other`.
    #[inline]
    pub fn may_read(&self, f: &Func, value: Value, own: &MemoryLocation, other: &MemoryLocation) -> bool {
        let inst = &f[value];
        if matches!(inst.op, Op::Memcpy | Op::Memmove) {
            let source = self.location(f, inst.args[1], length(f, inst), TbaaId(0));
            return self.may_alias(f, &source, other) || own.object.is_none();
        }
        inst.effects().contains(Effects::READS) && self.may_alias(f, own, other)
    }

    #[inline]
    pub fn may_alias(&self, f: &Func, a: &MemoryLocation, b: &MemoryLocation) -> bool {
        self.alias(f, a, b) != Alias::No
    }

    /// Offsets are compared only if the bases are one value, so both locations must be from one iteration of any loop
    /// that computes their base.
    #[inline]
    pub fn alias(&self, f: &Func, a: &MemoryLocation, b: &MemoryLocation) -> Alias {
        if a.base != b.base || !a.is_sized() || !b.is_sized() {
            if self.are_apart(f, a, b) { Alias::No } else { Alias::May }
        } else if a.end() <= b.offset || b.end() <= a.offset {
            Alias::No
        } else if a.offset == b.offset && a.size == b.size {
            Alias::Must
        } else {
            Alias::Partial
        }
    }

    /// Whether the locations never meet, whichever iterations they are from.
    #[inline]
    fn are_apart(&self, f: &Func, a: &MemoryLocation, b: &MemoryLocation) -> bool {
        if a.object.is_none() || b.object.is_none() {
            let (all, other) = if a.object.is_none() { (a, b) } else { (b, a) };
            return all.size != MemoryLocation::UNSIZED && self.is_private(f, other.object) || is_constant(other.space);
        }
        spaces_are_apart(a.space, b.space)
            || a.noalias_scope.excludes(b.noalias_scope)
            || a.object != b.object
                && (self.is_apart_from(f, a.object, b.object) || self.is_apart_from(f, b.object, a.object))
            || are_in_other_lanes(a, b)
            || a.tag != b.tag && self.is_type_based && tags_are_apart(f.program, a.tag, b.tag)
    }

    /// Whether what is known of `object` shows that `other`, another value, does not point into it.
    #[inline]
    fn is_apart_from(&self, f: &Func, object: Value, other: Value) -> bool {
        let is_identified = matches!(f[other].op, Op::Alloca | Op::Global | Op::Param);
        // A phi made since the analysis, as for LCSSA, may point into anything.
        let is_elsewhere = || is_identified || self.does_not_escape(object) && self.has_seen(other);
        match f[object].op {
            Op::Alloca => is_elsewhere(),
            Op::Param => is_noalias(f, object) && is_elsewhere(),
            Op::Global if f[other].op == Op::Global => {
                // Dynamic shared arrays all start at one address.
                let is_dynamic = |value: Value| is_dynamic_shared(&f.program.symbols[f[value].symbol()]);
                f[object].symbol() != f[other].symbol() && !(is_dynamic(object) && is_dynamic(other))
            }
            _ => false,
        }
    }
}

fn length(f: &Func, transfer: &Inst) -> u32 {
    f.constant(transfer.args[2]).and_then(|bytes| u32::try_from(bytes).ok()).unwrap_or(MemoryLocation::UNSIZED)
}

#[inline]
fn is_noalias(f: &Func, object: Value) -> bool {
    f[object].op == Op::Param && f.state.info.params[f[object].imm as usize].noalias
}

/// Whether this is an `extern __shared__` array, whose size the launch decides.
pub fn is_dynamic_shared(symbol: &Symbol) -> bool {
    !symbol.defined && symbol.space == Space::SHARED
}

/// Nothing writes these spaces while a kernel runs.
#[inline]
pub fn is_constant(space: Space) -> bool {
    matches!(space, Space::CONSTANT | Space::PARAM)
}

#[inline]
fn spaces_are_apart(a: Space, b: Space) -> bool {
    let is_disjoint =
        |space| matches!(space, Space::GLOBAL | Space::SHARED | Space::CONSTANT | Space::LOCAL | Space::PARAM);
    a != b && is_disjoint(a) && is_disjoint(b)
}

/// Whether the accesses take different bytes of any unit that both bases are aligned to, as `p[i].x` and `q[j].y` do.
#[inline]
fn are_in_other_lanes(a: &MemoryLocation, b: &MemoryLocation) -> bool {
    let unit = 1u64 << a.base_align.min(b.base_align).min(16);
    let distance = (b.offset as u64).wrapping_sub(a.offset as u64) & (unit - 1);
    u64::from(a.size) <= distance && distance + u64::from(b.size) <= unit
}

/// Whether the tags are in one tree, and neither is above the other.
fn tags_are_apart(program: &Program, a: TbaaId, b: TbaaId) -> bool {
    let root_unless_passing = |from: TbaaId, other: TbaaId| {
        let mut at = from;
        while at != other && program.tbaa[at].parent != TbaaId(0) {
            at = program.tbaa[at].parent;
        }
        (at != other).then_some(at)
    };
    a != TbaaId(0)
        && b != TbaaId(0)
        && root_unless_passing(a, b).is_some_and(|root| root_unless_passing(b, a) == Some(root))
}
