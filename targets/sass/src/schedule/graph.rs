//! The dependences among the instructions of one block, and the values whose lives they start and end.

use crate::code::*;
use crate::isa::latency::{PREDICATE_READ, READ_AFTER_WRITE, Unit};
use crate::isa::modifiers::access;
use crate::isa::{Op, Traits};

/// How many stores a load looks back over for one that it may overlap.
const STORES_SEARCHED: usize = 24;
const UNIFORM_REGISTERS: usize = 64;
const SPACES: [Traits; 3] = [Traits::GLOBAL, Traits::SHARED, Traits::LOCAL];

#[derive(Clone, Copy)]
pub struct Node {
    first_edge: u32,
    /// How many edges still lead to it.
    pub waits: u32,
    /// The cycle from which its operands are there.
    pub ready_at: u32,
    /// Cycles from its issue to the end of the block, on the longest path.
    pub height: u32,
    /// In `Graph::reads`, up to that of the next node.
    first_read: u32,
    /// How many registers and predicates it writes that are read afterwards, and that it writes at all.
    pub births: [i16; 2],
    pub writes: [i16; 2],
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub to: u32,
    pub latency: u32,
    next: u32,
}

/// What a register holds from one write to the next.
#[derive(Clone, Copy)]
pub struct Value {
    /// Its reads that have not been scheduled. One more is counted if it outlives the block.
    pub reads: u32,
    pub is_predicate: bool,
    writer: u32,
    last_reader: u32,
}

#[derive(Clone, Copy)]
struct Read {
    value: u32,
    node: u32,
    previous: u32,
}

#[derive(Default)]
struct Accesses {
    /// Each with the value that its base is, since the last ordered instruction. They keep their order.
    stores: Vec<(u32, u32)>,
    /// Since the last store.
    loads: Vec<u32>,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub values: Vec<Value>,
    edges: Vec<Edge>,
    reads: Vec<Read>,
    /// Each register's value, if that is of this block: they are numbered from `first_value` on.
    current: Vec<u32>,
    first_value: u32,
    is_first_block: bool,
    spaces: [Accesses; 3],
    last_ordered: u32,
    /// What the next ordered instruction must follow.
    since_ordered: Vec<u32>,
    last_collective: u32,
}

/// The cycles that the scheduler allows for the result of a variable unit.
#[inline]
pub fn expected_latency(inst: &Inst) -> u32 {
    if inst.op == Op::Ldl { Unit::Shared.estimate() + 10 } else { inst.op.row().unit.estimate() }
}

impl Graph {
    pub fn start(&mut self, registers: usize) {
        reset(&mut self.current, registers + UNIFORM_REGISTERS, 0);
        self.first_value = 1;
        self.values.clear();
    }

    #[inline]
    pub fn edges_from(&self, node: usize) -> impl Iterator<Item = Edge> + use<'_> {
        std::iter::successors(self.edges.get(self.nodes[node].first_edge as usize), |edge| {
            self.edges.get(edge.next as usize)
        })
        .copied()
    }

    /// Visits the edges from a node, with the node at the other end of each.
    #[inline]
    pub fn release(&mut self, node: usize, mut visit: impl FnMut(Edge, &mut Node)) {
        let mut next = self.nodes[node].first_edge;
        while let Some(&edge) = self.edges.get(next as usize) {
            visit(edge, &mut self.nodes[edge.to as usize]);
            next = edge.next;
        }
    }

    /// Counts a node's reads as done, or with `step` 1 as not done. Returns how many values of each kind that ends.
    #[inline]
    pub fn count_reads(&mut self, node: usize, step: i32) -> [i16; 2] {
        let end = self.nodes.get(node + 1).map_or(self.reads.len(), |next| next.first_read as usize);
        let mut deaths = [0; 2];
        for read in &self.reads[self.nodes[node].first_read as usize..end] {
            let value = &mut self.values[read.value as usize];
            value.reads = value.reads.wrapping_add_signed(step);
            deaths[usize::from(value.is_predicate)] += i16::from(value.reads == 0);
        }
        deaths
    }

    /// Returns how many registers and predicates are live into the block.
    pub fn build(&mut self, code: &Code, block: &Block, live_out: &[u32]) -> [i16; 2] {
        self.first_value += self.values.len() as u32;
        self.values.clear();
        self.nodes.clear();
        self.edges.clear();
        self.reads.clear();
        self.forget_accesses();
        self.last_ordered = NONE;
        self.last_collective = NONE;
        self.is_first_block = block.start == 0;
        let insts = &code.insts[block.span()];
        for (inst, node) in insts.iter().zip(0..) {
            let first_read = self.reads.len() as u32;
            self.nodes.push(Node {
                first_edge: NONE,
                waits: 0,
                ready_at: 0,
                height: 0,
                first_read,
                births: [0; 2],
                writes: [0; 2],
            });
            if inst.op.is(Traits::LOADS | Traits::STORES | Traits::ORDERED | Traits::COLLECTIVE) {
                self.order_effects(insts, node, block.is_converged);
            }
            self.order_registers(insts, node, code);
        }
        for &register in live_out {
            let value = self.value_of(register as usize, code.registers[register as usize].is_predicate);
            self.values[value].reads += 1;
        }

        let mut live_in = [0i16; 2];
        for value in &self.values {
            let kind = usize::from(value.is_predicate);
            match self.nodes.get_mut(value.writer as usize) {
                Some(writer) => {
                    writer.writes[kind] += 1;
                    writer.births[kind] += i16::from(value.reads != 0);
                }
                None => live_in[kind] = live_in[kind].saturating_add(1),
            }
        }
        for node in (0..insts.len()).rev() {
            // A result that a later block reads should be started early too.
            let is_slow = insts[node].op.row().unit.is_variable() && self.nodes[node].births != [0; 2];
            let own = if is_slow { expected_latency(&insts[node]) } else { 0 };
            self.nodes[node].height = self
                .edges_from(node)
                .map(|edge| edge.latency + self.nodes[edge.to as usize].height)
                .fold(own, u32::max);
        }
        live_in
    }

    #[inline(always)]
    fn value_of(&mut self, register: usize, is_predicate: bool) -> usize {
        if self.current[register] < self.first_value {
            self.new_value(register, is_predicate, NONE);
        }
        (self.current[register] - self.first_value) as usize
    }

    #[inline(always)]
    fn new_value(&mut self, register: usize, is_predicate: bool, writer: u32) {
        self.current[register] = self.first_value + self.values.len() as u32;
        self.values.push(Value { reads: 0, is_predicate, writer, last_reader: NONE });
    }

    #[inline(always)]
    fn add_edge(&mut self, from: u32, to: u32, latency: u32) {
        let Some(source) = self.nodes.get_mut(from as usize).filter(|_| from != to) else { return };
        match self.edges.get_mut(source.first_edge as usize) {
            Some(last) if last.to == to => last.latency = last.latency.max(latency),
            _ => {
                let next = std::mem::replace(&mut source.first_edge, self.edges.len() as u32);
                self.edges.push(Edge { to, latency, next });
                self.nodes[to as usize].waits += 1;
            }
        }
    }

    #[inline]
    fn order_registers(&mut self, insts: &[Inst], node: u32, code: &Code) {
        let inst = &insts[node as usize];
        let unit = inst.op.row().unit;
        let uniforms = code.registers.len();
        for (index, source) in inst.sources.iter().enumerate() {
            if source.is_allocated() {
                let port = if index == GUARD { Unit::Branch } else { unit };
                source.numbers().for_each(|register| self.read(insts, node, register, source.kind, port));
            } else if source.kind == Kind::Uniform {
                // Here `current` holds the index of the writer, if that is in the first block.
                let writer = self.current[uniforms + source.value as usize];
                if self.is_first_block && writer != 0 {
                    self.add_edge(writer - 1, node, 2);
                }
            }
        }
        for result in &inst.results {
            if result.kind == Kind::Uniform {
                result.numbers().for_each(|register| self.current[uniforms + register] = node + 1);
            }
            for register in result.numbers().filter(|_| result.is_allocated()) {
                if inst.merges() {
                    self.read(insts, node, register, result.kind, Unit::Idle);
                }
                self.write(node, register, result.kind);
            }
        }
    }

    #[inline(always)]
    fn read(&mut self, insts: &[Inst], node: u32, register: usize, kind: Kind, port: Unit) {
        let index = self.value_of(register, kind == Kind::Predicate);
        let value = &mut self.values[index];
        value.reads += 1;
        let previous = std::mem::replace(&mut value.last_reader, self.reads.len() as u32);
        self.reads.push(Read { value: index as u32, node, previous });
        let writer = value.writer;
        let Some(written_by) = insts.get(writer as usize) else { return };
        let unit = written_by.op.row().unit;
        let latency = match kind {
            _ if unit.is_variable() => expected_latency(written_by),
            _ if port == Unit::Idle => unit.pipe().1,
            Kind::Predicate => PREDICATE_READ.between(unit, port),
            _ => READ_AFTER_WRITE.between(unit, port),
        };
        self.add_edge(writer, node, latency);
    }

    #[inline(always)]
    fn write(&mut self, node: u32, register: usize, kind: Kind) {
        if self.current[register] >= self.first_value {
            let old = self.values[(self.current[register] - self.first_value) as usize];
            self.add_edge(old.writer, node, 1);
            let mut next = old.last_reader;
            while let Some(&read) = self.reads.get(next as usize) {
                self.add_edge(read.node, node, 1);
                next = read.previous;
            }
        }
        self.new_value(register, kind == Kind::Predicate, node);
    }

    fn forget_accesses(&mut self) {
        self.since_ordered.clear();
        for space in &mut self.spaces {
            space.stores.clear();
            space.loads.clear();
        }
    }

    fn order_effects(&mut self, insts: &[Inst], node: u32, is_converged: bool) {
        let inst = &insts[node as usize];
        self.add_edge(self.last_ordered, node, 1);
        if inst.op.is(Traits::ORDERED) || inst.flags.contains(InstFlags::STRONG) {
            for at in 0..self.since_ordered.len() {
                self.add_edge(self.since_ordered[at], node, 1);
            }
            self.forget_accesses();
            self.last_ordered = node;
            return;
        }
        self.since_ordered.push(node);
        // Lanes elsewhere come to their collectives in the order of the source.
        if inst.op.is(Traits::COLLECTIVE) && inst.sources[MASK].is_present() && !is_converged {
            self.add_edge(self.last_collective, node, 1);
            self.last_collective = node;
        }
        if inst.op == Op::Ldg && inst.modifiers & access::SCOPE == access::READ_ONLY {
            return;
        }
        let base = inst.sources[0];
        let base = if base.is_allocated() { self.value_of(base.value as usize, false) as u32 } else { NONE };
        for space in (0..SPACES.len()).filter(|&space| inst.op.is(SPACES[space])) {
            // A copy writes only shared memory.
            if inst.op.is(Traits::STORES) && !(inst.op == Op::Ldgsts && SPACES[space] == Traits::GLOBAL) {
                self.order_store(space, node, base);
            } else {
                self.order_load(insts, space, node, base);
            }
        }
    }

    fn order_store(&mut self, space: usize, node: u32, base: u32) {
        if let Some(&(last, _)) = self.spaces[space].stores.last() {
            self.add_edge(last, node, 1);
        }
        while let Some(load) = self.spaces[space].loads.pop() {
            self.add_edge(load, node, 1);
        }
        self.spaces[space].stores.push((node, base));
    }

    fn order_load(&mut self, insts: &[Inst], space: usize, node: u32, base: u32) {
        let load = &insts[node as usize];
        let mut stores = self.spaces[space].stores.iter().rev().enumerate();
        let conflict = stores.find(|&(searched, &(store, store_base))| {
            searched == STORES_SEARCHED || store_base != base || !are_apart(load, &insts[store as usize])
        });
        if let Some((_, &(store, _))) = conflict {
            self.add_edge(store, node, 1);
        }
        self.spaces[space].loads.push(node);
    }
}

/// Of a load and a store whose base registers hold the same. The upper word of a base may be written apart from the
/// lower, but two addresses that differ there are apart anyway.
fn are_apart(load: &Inst, store: &Inst) -> bool {
    let is_pair =
        matches!((load.op, store.op), (Op::Ld, Op::St) | (Op::Ldg, Op::Stg) | (Op::Lds, Op::Sts) | (Op::Ldl, Op::Stl));
    let (Some(loaded), Some(stored)) = (load.sources[1].as_immediate(), store.sources[1].as_immediate()) else {
        return false;
    };
    let gap = i64::from(loaded as i32) - i64::from(stored as i32);
    is_pair
        && load.sources[0] == store.sources[0]
        && (gap >= access::bytes(store.modifiers).into() || -gap >= access::bytes(load.modifiers).into())
}
