//! Alias analysis: which object each pointer points into, and whether two accesses can touch the same byte.
//!
//! The evidence, in order: offsets from one base, distinct address spaces, distinct objects (stack objects,
//! variables and `noalias` parameters, also those of inlined calls), objects whose address goes nowhere else, and type-based tags.

use bevy_ecs::component::Component;
use fixedbitset::FixedBitSet;
use heddle_components::prelude::*;

pub static TYPE_BASED: Knob = Knob::switch("alias.type-based", true, "Trust the input's !tbaa tags");

pub static PASS: Pass = Pass {
    name: "alias",
    summary: "Find the object behind each pointer, and which objects escape",
    knobs: &[&TYPE_BASED],
    install: |world| {
        world.init_resource::<Objects>();
        boxed(find_objects)
    },
    ..Pass::BASE
};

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
pub struct Site {
    /// None stands for all memory that another thread or a callee can reach.
    pub object: Value,
    pub base: Value,
    pub offset: i64,
    /// `Site::UNSIZED` where it may be any part of the object.
    pub size: u32,
    pub tag: TbaaId,
    /// See `Inst::restriction`.
    pub restriction: u32,
    pub space: Space,
}

impl Site {
    pub const UNSIZED: u32 = u32::MAX;

    pub fn end(&self) -> i64 {
        self.offset.saturating_add(self.size.into())
    }

    pub fn is_sized(&self) -> bool {
        self.object.is_some() && self.size != Self::UNSIZED
    }
}

#[derive(Resource, Default)]
pub struct Objects {
    /// Of each offset, cast, phi and select of pointers. One that may be in several objects is its own.
    origins: Table<Value, Value>,
    escaped: FixedBitSet,
    written: FixedBitSet,
    derived: Vec<Value>,
    users: Vec<Value>,
    type_based: bool,
    version: (u64, u64, u32),
}

/// Sweeps after which the phis that are still changing become their own objects.
const MOST_SWEEPS: usize = 8;

fn find_objects(mut function: Function, cfg: Single<&Cfg>, mut objects: ResMut<Objects>) {
    let f = function.open();
    if std::mem::replace(&mut objects.version, f.state.version()) != f.state.version() {
        objects.compute(&f, &cfg);
    }
}

#[inline]
fn is_derived(inst: &Inst) -> bool {
    matches!(inst.op, Op::PtrAdd | Op::SpaceCast | Op::Phi | Op::Select) && inst.ty.is_ptr()
}

impl Objects {
    fn compute(&mut self, f: &Func, cfg: &Cfg) {
        self.type_based = f.settings().is_on(&TYPE_BASED);
        self.origins.reset(f.value_count(), Value::NONE);
        self.derived.clear();
        self.users.clear();
        let mut has_phis = false;
        for value in cfg.order.iter().flat_map(|&block| f.values_of(block)) {
            let inst = &f[value];
            if is_derived(inst) {
                has_phis |= inst.op == Op::Phi;
                self.derived.push(value);
            } else if inst.op > Op::FRound && !matches!(inst.op, Op::ICmp | Op::LifetimeStart | Op::LifetimeEnd) {
                self.users.push(value);
            }
        }
        for sweep in 1.. {
            let mut changed = false;
            for &value in &self.derived {
                let mut origin = Value::NONE;
                for &operand in f.operands(value).iter().filter(|&&it| f.ty(it).is_ptr() && f[it].op != Op::Undef) {
                    let found = if is_derived(&f[operand]) { self.origins[operand] } else { operand };
                    origin = if origin.is_none() || origin == found {
                        found
                    } else if found.is_none() {
                        origin
                    } else {
                        value
                    };
                }
                if self.origins[value] == value || sweep > MOST_SWEEPS && f[value].op == Op::Phi {
                    origin = value;
                }
                changed |= std::mem::replace(&mut self.origins[value], origin) != origin;
            }
            if !changed || !has_phis {
                break;
            }
        }
        self.find_escapes(f);
    }

    fn find_escapes(&mut self, f: &Func) {
        for set in [&mut self.escaped, &mut self.written] {
            set.clear();
            set.grow(f.value_count());
        }
        let merges = self.derived.iter().filter(|&&value| self.origins[value] == value);
        for &user in merges.chain(&self.users) {
            let inst = &f[user];
            for (index, &operand) in f.operands(user).iter().enumerate().filter(|&(_, &it)| f.ty(it).is_ptr()) {
                let is_address = match inst.op {
                    Op::Load | Op::Store | Op::Rmw | Op::CmpXchg => index == 0 && inst.is_plain_access(),
                    _ => inst.effects().contains(Effects::ARGUMENT_MEMORY),
                };
                let object = self.object(f, operand).index();
                if !is_address {
                    self.escaped.insert(object);
                } else if inst.effects().contains(Effects::WRITES) && (index == 0 || inst.is_list()) {
                    self.written.insert(object);
                }
            }
        }
    }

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

    /// Whether the value is older than the analysis. The sets cannot say, since they keep their largest length.
    #[inline]
    fn has_seen(&self, value: Value) -> bool {
        self.origins.get(value).is_some()
    }

    #[inline]
    fn stays_here(&self, object: Value) -> bool {
        self.has_seen(object) && !self.escaped[object.index()]
    }

    /// A stack object that only this function's own accesses reach.
    #[inline]
    pub fn is_private(&self, f: &Func, object: Value) -> bool {
        f[object].op == Op::Alloca && self.stays_here(object)
    }

    /// A constant, or a `noalias` parameter of a kernel that no thread writes through.
    pub fn is_read_only(&self, f: &Func, object: Value) -> bool {
        if f[object].op == Op::Global {
            return f.program.constant(f[object].symbol()).is_some();
        }
        let is_unwritten = self.stays_here(object) && !self.written[object.index()];
        f.is_kernel() && is_noalias(f, object) && (is_unwritten || f.state.info.params[f[object].imm as usize].readonly)
    }

    #[inline]
    pub fn site(&self, f: &Func, pointer: Value, size: u32, tag: TbaaId) -> Site {
        let (base, offset) = f.split_offset(pointer);
        Site { object: self.object(f, base), base, offset, size, tag, restriction: 0, space: f.ty(pointer).space() }
    }

    /// What an instruction writes, or where it writes nothing, what it reads. A copy also reads its `source`.
    #[inline]
    pub fn site_of(&self, f: &Func, value: Value) -> Site {
        let inst = &f[value];
        match inst.op {
            _ if !inst.effects().contains(Effects::ARGUMENT_MEMORY) => Site::default(),
            // What nothing writes is as good as in constant memory.
            Op::Load if inst.has(Flags::INVARIANT) => {
                Site { space: Space::CONSTANT, ..self.site(f, inst.args[0], inst.ty.bytes(), TbaaId(0)) }
            }
            Op::Load | Op::Store => {
                let ty = if inst.op == Op::Load { inst.ty } else { f.ty(inst.args[1]) };
                Site { restriction: inst.restriction(), ..self.site(f, inst.args[0], ty.bytes(), inst.tbaa()) }
            }
            Op::Memcpy | Op::Memmove | Op::Memset => self.site(f, inst.args[0], length(f, inst), TbaaId(0)),
            _ => {
                let mut pointers = f.operands(value).iter().filter(|&&operand| f.ty(operand).is_ptr());
                match (pointers.next(), pointers.next()) {
                    (Some(&only), None) => self.site(f, only, Site::UNSIZED, TbaaId(0)),
                    _ => Site { size: Site::UNSIZED, ..Site::default() },
                }
            }
        }
    }

    /// Whether the instruction, whose own site is `site`, may read some of `other`.
    #[inline]
    pub fn may_read(&self, f: &Func, value: Value, site: &Site, other: &Site) -> bool {
        let inst = &f[value];
        if matches!(inst.op, Op::Memcpy | Op::Memmove) {
            let source = self.site(f, inst.args[1], length(f, inst), TbaaId(0));
            return self.alias(f, &source, other) != Alias::No || site.object.is_none();
        }
        inst.effects().contains(Effects::READS) && self.alias(f, site, other) != Alias::No
    }

    /// Offsets are compared only if the bases are one value, so both sites must be from one iteration of any loop
    /// that computes their base.
    #[inline]
    pub fn alias(&self, f: &Func, a: &Site, b: &Site) -> Alias {
        if a.base == b.base && a.is_sized() && b.is_sized() {
            return match () {
                _ if a.end() <= b.offset || b.end() <= a.offset => Alias::No,
                _ if a.offset == b.offset && a.size == b.size => Alias::Must,
                _ => Alias::Partial,
            };
        }
        if self.are_apart(f, a, b) { Alias::No } else { Alias::May }
    }

    /// Whether the sites never meet, whichever iterations they are from.
    #[inline]
    pub fn are_apart(&self, f: &Func, a: &Site, b: &Site) -> bool {
        if a.object.is_none() || b.object.is_none() {
            let (all, other) = if a.object.is_none() { (a, b) } else { (b, a) };
            return all.size != Site::UNSIZED && self.is_private(f, other.object) || is_constant(other.space);
        }
        spaces_are_apart(a.space, b.space)
            || a.restriction != b.restriction && a.restriction >> 8 == b.restriction >> 8
            || a.object != b.object
                && (self.objects_are_apart(f, a.object, b.object) || self.objects_are_apart(f, b.object, a.object))
            || a.tag != b.tag && self.type_based && tags_are_apart(f.program, a.tag, b.tag)
    }

    #[inline]
    fn objects_are_apart(&self, f: &Func, one: Value, other: Value) -> bool {
        let is_named = matches!(f[other].op, Op::Alloca | Op::Global | Op::Param);
        // A phi made since the analysis, as when loops are closed, may point into anything.
        let is_elsewhere = || is_named || self.stays_here(one) && self.has_seen(other);
        match f[one].op {
            Op::Alloca => is_elsewhere(),
            Op::Param => is_noalias(f, one) && is_elsewhere(),
            Op::Global if f[other].op == Op::Global => {
                // Dynamic shared arrays all start at one address.
                let is_dynamic = |value: Value| {
                    !f.program.symbols[f[value].symbol()].defined
                        && f.program.symbols[f[value].symbol()].space == Space::SHARED
                };
                f[one].symbol() != f[other].symbol() && !(is_dynamic(one) && is_dynamic(other))
            }
            _ => false,
        }
    }
}

fn length(f: &Func, copy: &Inst) -> u32 {
    f.constant(copy.args[2]).and_then(|bytes| u32::try_from(bytes).ok()).unwrap_or(Site::UNSIZED)
}

#[inline]
fn is_noalias(f: &Func, object: Value) -> bool {
    f[object].op == Op::Param && f.state.info.params[f[object].imm as usize].noalias
}

/// Nothing writes these spaces while a kernel runs.
#[inline]
pub fn is_constant(space: Space) -> bool {
    matches!(space, Space::CONSTANT | Space::PARAM)
}

#[inline]
fn spaces_are_apart(a: Space, b: Space) -> bool {
    let is_plain =
        |space| matches!(space, Space::GLOBAL | Space::SHARED | Space::CONSTANT | Space::LOCAL | Space::PARAM);
    a != b && is_plain(a) && is_plain(b)
}

fn tags_are_apart(program: &Program, a: TbaaId, b: TbaaId) -> bool {
    // The root above `from`, unless the way there passes `other`.
    let root = |from: TbaaId, other: TbaaId| {
        let mut at = from;
        while at != other && program.tbaa[at].parent.0 != 0 {
            at = program.tbaa[at].parent;
        }
        (at != other).then_some(at)
    };
    a.0 != 0 && b.0 != 0 && root(a, b).is_some_and(|top| root(b, a) == Some(top))
}
