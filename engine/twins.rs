//! Sharing the first two waves' work between *twins*: small functions that are the same but for the names they call.
//!
//! A template library instantiates each accessor thousands of times, and once the types are gone, few instances differ.
//! Three tables hold what was made of the first of each kind:
//!
//! - by the body as it was read, with its callees numbered: the cleaned body;
//! - by that and the callees' simplified bodies: the simplified body;
//! - by its content: one copy of each simplified body, so that the second table can compare addresses.
//!
//! Each entry is a function of its key alone, so it does not matter which twin, on which thread, came first.

use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};
use std::sync::{Arc, Mutex};

use hashbrown::HashTable;
use heddle_components::prelude::*;
use smallvec::SmallVec;

use crate::journal::Growth;
use crate::tasks::lock;

/// A larger function seldom has a twin.
const MOST_VALUES: usize = 160;
const MOST_CALLEES: usize = 16;
/// Threads seldom meet at one of so many locks.
const SHARDS: usize = 32;

/// The functions that a body calls, in the order of their first mention.
pub type Callees = SmallVec<[SymbolId; 2]>;

/// What the passes can see of a function besides its body.
#[derive(Clone, PartialEq)]
struct Heading {
    info: FunctionInfo,
    linkage: Linkage,
    is_of_libdevice: bool,
}

/// A function after the first wave.
pub struct Cleaned {
    body: Arc<Body>,
    /// The callees that `body` was read with, where twins share it. A twin's own take their places.
    callees: Option<Callees>,
    /// The symbols that `body` names, with repeats.
    named: Callees,
    /// Those that it calls directly, each once.
    called: Callees,
    /// Whether it has calls to inline, and so needs the second wave.
    pub waits: bool,
    pub growth: Growth,
}

#[derive(Clone)]
pub struct Simplified {
    pub body: Arc<Body>,
    pub growth: Growth,
}

/// A function's body with its callees numbered, and all else that cleaning it depends on.
pub struct Outline {
    heading: Heading,
    body: Body,
    hash: u64,
}

/// The addresses of a `Cleaned` and of its callees' simplified bodies, which all live as long as the tables do.
#[derive(PartialEq, Hash)]
pub struct Ingredients(SmallVec<[usize; 4]>);

#[derive(Default)]
pub struct Twins {
    cleaned: Shards<(Outline, Arc<Cleaned>)>,
    simplified: Shards<(Ingredients, Simplified)>,
    bodies: Shards<(Heading, Arc<Body>)>,
}

/// What `Twins::look_up` found for a body that was just read.
pub enum Lookup {
    /// It cannot have twins.
    Unique,
    Found(Arc<Cleaned>, Callees),
    First(Box<Outline>, Callees),
}

impl Twins {
    /// Leaves `body` as it is, unless it finds a twin.
    pub fn look_up(&self, program: &Program, symbol: SymbolId, body: &mut Body) -> Lookup {
        let own = &program.symbols[symbol];
        let Some(info) = program.function(symbol).filter(|_| may_have_twins(own, body)) else { return Lookup::Unique };
        let Some(callees) = number_callees(program, symbol, body) else { return Lookup::Unique };
        let hash = hash_of(info, body);
        let is_twin = |(outline, _): &(Outline, _)| outline.heading.is_of(own, info) && outline.body == *body;
        if let Some(cleaned) = self.cleaned.find(hash, is_twin, |(_, cleaned)| cleaned.clone()) {
            return Lookup::Found(cleaned, callees);
        }
        let outline =
            (!takes_address(body)).then(|| Outline { heading: Heading::of(own, info), body: body.clone(), hash });
        for inst in body.insts.iter_mut().filter(|inst| inst.op == Op::Global) {
            *inst = Inst::global(inst.ty, callees[inst.args[0].index()]);
        }
        outline.map_or(Lookup::Unique, |outline| Lookup::First(Box::new(outline), callees))
    }

    pub fn add_cleaned(&self, outline: Outline, cleaned: Arc<Cleaned>) {
        self.cleaned.insert(outline.hash, (outline, cleaned));
    }

    pub fn find_simplified(&self, ingredients: &Ingredients) -> Option<Simplified> {
        let is_twin = |(known, _): &(Ingredients, _)| known == ingredients;
        self.simplified.find(hasher().hash_one(ingredients), is_twin, |(_, simplified)| simplified.clone())
    }

    /// A body that still calls one of its own `callees` serves no twin.
    pub fn add_simplified(&self, ingredients: Ingredients, callees: &[SymbolId], simplified: &Simplified) {
        if !simplified.body.symbols().any(|symbol| callees.contains(&symbol)) {
            self.simplified.insert(hasher().hash_one(&ingredients), (ingredients, simplified.clone()));
        }
    }

    /// The one copy of a function's simplified body.
    pub fn intern(&self, program: &Program, symbol: SymbolId, body: Body) -> Arc<Body> {
        let own = &program.symbols[symbol];
        let Some(info) = program.function(symbol).filter(|_| may_have_twins(own, &body)) else { return Arc::new(body) };
        let hash = hash_of(info, &body);
        let is_twin = |(heading, known): &(Heading, Arc<Body>)| heading.is_of(own, info) && **known == body;
        self.bodies.find(hash, is_twin, |(_, known)| known.clone()).unwrap_or_else(|| {
            let body = Arc::new(body);
            self.bodies.insert(hash, (Heading::of(own, info), body.clone()));
            body
        })
    }
}

impl Cleaned {
    pub fn new(body: Arc<Body>, callees: Option<Callees>, waits: bool, growth: Growth) -> Self {
        let calls = body.insts.iter().filter(|inst| inst.op == Op::Call);
        let targets = calls.map(|call| &body[call.operands(&body.pool)[0]]);
        let mut called: Callees = targets.filter(|target| target.op == Op::Global).map(Inst::symbol).collect();
        called.sort_unstable();
        called.dedup();
        Self { named: body.symbols().collect(), called, body, callees, waits, growth }
    }

    /// What `symbol`, which the body names, stands for in a twin with these callees.
    #[inline]
    fn in_twin(&self, symbol: SymbolId, callees: &[SymbolId]) -> SymbolId {
        let number = self.callees.as_ref().and_then(|first| first.iter().position(|&known| known == symbol));
        number.map_or(symbol, |number| callees[number])
    }

    /// The symbols that a twin with these callees names, with repeats.
    pub fn symbols(&self, callees: &[SymbolId]) -> impl Iterator<Item = SymbolId> {
        self.named.iter().map(|&symbol| self.in_twin(symbol, callees))
    }

    /// The functions that such a twin calls directly.
    pub fn called(&self, callees: &[SymbolId]) -> impl Iterator<Item = SymbolId> {
        self.called.iter().map(|&symbol| self.in_twin(symbol, callees))
    }

    pub fn body_for(&self, callees: &[SymbolId]) -> Arc<Body> {
        if self.named.iter().all(|&symbol| self.in_twin(symbol, callees) == symbol) {
            return self.body.clone();
        }
        let mut body = Body::clone(&self.body);
        for inst in body.insts.iter_mut().filter(|inst| inst.op == Op::Global) {
            *inst = Inst::global(inst.ty, self.in_twin(inst.symbol(), callees));
        }
        Arc::new(body)
    }

    /// What inlining into a twin with these callees depends on. None where it has no twins, or a callee is not ready.
    pub fn ingredients(self: &Arc<Self>, program: &Program, callees: &[SymbolId]) -> Option<Ingredients> {
        self.callees.as_ref()?;
        let mut addresses = SmallVec::from_slice(&[Arc::as_ptr(self).addr()]);
        for callee in self.symbols(callees).map(|callee| &program.symbols[callee]) {
            let body = callee.simplified.get().filter(|_| !callee.is_recursive())?;
            addresses.push(Arc::as_ptr(body).addr());
        }
        Some(Ingredients(addresses))
    }
}

impl Heading {
    fn of(symbol: &Symbol, info: &FunctionInfo) -> Self {
        Self { info: info.clone(), linkage: symbol.linkage, is_of_libdevice: symbol.is_of_libdevice() }
    }

    #[inline]
    fn is_of(&self, symbol: &Symbol, info: &FunctionInfo) -> bool {
        self.linkage == symbol.linkage && self.is_of_libdevice == symbol.is_of_libdevice() && self.info == *info
    }
}

fn may_have_twins(symbol: &Symbol, body: &Body) -> bool {
    symbol.kind == SymbolKind::Function && body.insts.len() <= MOST_VALUES && body.locations.is_empty()
}

/// Puts in place of each function that the body names its number among them, and what cleaning can see of it. None, with
/// the body as it was, where it names itself or anything but a function.
#[inline]
fn number_callees(program: &Program, symbol: SymbolId, body: &mut Body) -> Option<Callees> {
    let mut callees = Callees::new();
    let mut mentions = SmallVec::<[(&mut Inst, [Value; 3]); 8]>::new();
    for inst in body.insts.iter_mut().filter(|inst| inst.op == Op::Global) {
        let id = inst.symbol();
        let callee = &program.symbols[id];
        if id == symbol || callee.kind != SymbolKind::Function || callees.len() == MOST_CALLEES {
            return None;
        }
        let number = callees.iter().position(|&known| known == id).unwrap_or_else(|| {
            callees.push(id);
            callees.len() - 1
        });
        mentions.push((inst, [Value::new(number), Value(callee.defined.into()), Value(callee.linkage as u32)]));
    }
    for (inst, outlined) in mentions {
        inst.args = outlined;
    }
    Some(callees)
}

/// Whether the body names a symbol for anything but to call it.
fn takes_address(body: &Body) -> bool {
    body.insts.iter().any(|inst| {
        let others = &inst.operands(&body.pool)[usize::from(inst.op == Op::Call)..];
        others.iter().any(|&operand| body[operand].op == Op::Global)
    })
}

fn hasher() -> impl BuildHasher {
    BuildHasherDefault::<ahash::AHasher>::default()
}

fn hash_of(info: &FunctionInfo, body: &Body) -> u64 {
    let mut hasher = hasher().build_hasher();
    info.signature.hash(&mut hasher);
    for param in &info.params {
        hasher.write_u64(u64::from(param.dereferenceable) << 8 | u64::from(param.align));
    }
    for inst in &body.insts {
        let [first, second, third] = inst.words();
        hasher.write_u64(first ^ second.rotate_left(20) ^ third.rotate_left(12));
    }
    body.pool.hash(&mut hasher);
    hasher.finish()
}

/// A hash table that threads share. Two that make the same entry at once may both insert it.
struct Shards<T>([Mutex<HashTable<(u64, T)>>; SHARDS]);

impl<T> Default for Shards<T> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }
}

impl<T> Shards<T> {
    fn shard(&self, hash: u64) -> &Mutex<HashTable<(u64, T)>> {
        // The table takes the lowest bits and the highest.
        &self.0[(hash >> 32) as usize % SHARDS]
    }

    #[inline]
    fn find<R>(&self, hash: u64, is_match: impl Fn(&T) -> bool, read: impl FnOnce(&T) -> R) -> Option<R> {
        let shard = lock(self.shard(hash));
        shard.find(hash, |(known, entry)| *known == hash && is_match(entry)).map(|(_, entry)| read(entry))
    }

    fn insert(&self, hash: u64, entry: T) {
        lock(self.shard(hash)).insert_unique(hash, (hash, entry), |&(known, _)| known);
    }
}
