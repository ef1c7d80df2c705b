//! Source variables, for `-O0` with full debug metadata. Each gets a place on the stack and an `Op::Declare`.
//!
//! A variable that the input tracks by value gets a stack object of its own, and a store for each change. One place
//! then holds it for its whole scope, whatever ptxas does with registers.

use heddle_components::debug::{DebugId, DebugNode, Description};
use heddle_components::limits;
use heddle_components::prelude::*;

use super::Builder;
use crate::metadata::{Expression, NodeId, Nodes};

/// What the operand of a debug record is to its variable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Address,
    Value,
}

impl Binding {
    pub fn named(name: &[u8]) -> Option<Self> {
        match name.strip_prefix(b"llvm.dbg.").or_else(|| name.strip_prefix(b"dbg_"))? {
            b"declare" | b"addr" => Some(Self::Address),
            b"value" => Some(Self::Value),
            _ => None,
        }
    }
}

/// A debug record that waits for the end of the function.
#[derive(Clone, Copy)]
pub struct Pending {
    /// It comes before the instruction at this index of `Body::order`.
    position: usize,
    /// An `Op::Declare` of the record's operand, which is in no block yet.
    marker: Value,
    form: (Binding, Expression),
}

impl Builder<'_> {
    /// Copies a node, and all that it leads to, into the program.
    pub(super) fn debug_node(&mut self, node: NodeId, nodes: &dyn Nodes) -> Result<DebugId> {
        let (table, origin, mut waiting) = (&self.input.program.debug, self.input.origin, Vec::new());
        let link = |node: Option<NodeId>, waiting: &mut Vec<_>| {
            let Some(node) = node else { return DebugId(0) };
            let function = if nodes.is_local(node) { origin.entry } else { u32::MAX };
            let id = table.intern(DebugNode { origin: Some([origin.unit, function, node.0]), ..DebugNode::default() });
            waiting.push((node, id));
            id
        };
        let first = link(Some(node), &mut waiting);
        while let Some((node, id)) = waiting.pop() {
            if table[id].description.get().is_some() {
                continue;
            }
            let it = nodes.describe(node)?;
            _ = table[id].description.set(Description {
                file: Str(it.file.map_or(Ok(0), |file| self.interpreter(nodes).file(file))?),
                parent: link(it.parent, &mut waiting),
                ty: link(it.ty, &mut waiting),
                elements: it.elements.iter().map(|&element| link(element, &mut waiting)).collect(),
                tag: it.tag,
                flags: it.flags,
                name: it.name,
                linkage_name: it.linkage_name,
                line: it.line,
                size: it.size,
                offset: it.offset,
                number: it.number,
            });
        }
        Ok(first)
    }

    /// Notes a debug record, and gives the value that takes its location. `operand` is none where it is not one value.
    pub fn bind(
        &mut self,
        position: usize,
        form: (Binding, Expression),
        operand: Value,
        variable: NodeId,
        nodes: &dyn Nodes,
    ) -> Result<Value> {
        let variable = self.debug_node(variable, nodes)?;
        let (operand, form) =
            if operand.is_some() { (operand, form) } else { (self.undef(Type::PTR), (form.0, Expression::Other)) };
        let marker = self.float(Inst::new(Op::Declare, Type::VOID, [operand]).with_imm(variable.0));
        self.buffers.records.push(Pending { position, marker, form });
        Ok(marker)
    }

    /// Puts the instructions for the debug records into their blocks.
    pub(super) fn place_variables(&mut self) {
        if self.buffers.records.is_empty() {
            return;
        }
        let records = std::mem::take(&mut self.buffers.records);
        // The answers of `__nvvm_reflect` must reach their branches, and a variable on the stack would stop them.
        if self.body.insts.iter().any(|inst| inst.op == Op::Reflect) {
            return records.iter().for_each(|record| self.body.insts[record.marker.index()] = Inst::default());
        }
        let (dominators, mut places) = (self.dominator_spans(), vec![None; self.body.insts.len()]);
        for (block, span) in self.body.blocks.iter().enumerate() {
            (span.start as usize..span.end as usize)
                .for_each(|at| places[self.body.order[at].index()] = Some((block, at)));
        }
        let (old, mut homes) = (std::mem::take(&mut self.body.order), FastMap::default());
        let mut records = records.into_iter().peekable();
        for block in 0..self.body.blocks.len() {
            let (BlockSpan { start, end, .. }, new_start) = (self.body.blocks[block], self.body.order.len() as u32);
            for (at, &value) in old.iter().enumerate().take(end as usize).skip(start as usize) {
                while let Some(record) = records.next_if(|it| it.position <= at && self.body[value].op != Op::Phi) {
                    // LLVM lets a record name a value that is not defined on every path to it.
                    let is_defined = match places[self.body[record.marker].args[0].index()] {
                        Some((home, defined)) if home == block => defined < at,
                        Some((home, _)) => dominators[home].contains(&dominators[block].start),
                        None => true,
                    };
                    self.place_record(record, is_defined, &mut homes);
                }
                self.body.order.push(value);
            }
            (self.body.blocks[block].start, self.body.blocks[block].end) = (new_start, self.body.order.len() as u32);
        }
        records.for_each(|record| self.body.insts[record.marker.index()] = Inst::default());
    }

    /// `homes` has the stack object of each variable that needs one, by variable and inlined call.
    fn place_record(&mut self, record: Pending, is_defined: bool, homes: &mut FastMap<(u32, Loc), Value>) {
        let (marker, loc) = (self.body[record.marker], self.body.loc(record.marker));
        let (operand, types) = (marker.args[0], self.types());
        let ty = self.ty(operand);
        let (place, indirect) = match record.form {
            (Binding::Address, Expression::Empty) | (Binding::Value, Expression::Dereference)
                if self.is_on_stack(operand) =>
            {
                (operand, false)
            }
            (Binding::Address, Expression::Dereference) if self.is_on_stack(operand) => (operand, true),
            form @ ((_, Expression::Empty) | (Binding::Value, Expression::Dereference))
                if let indirect = form != (Binding::Value, Expression::Empty)
                    && (!indirect || ty == Type::PTR)
                    && types.size(ty) <= limits::VALUE_PARTS =>
            {
                let call = self.body.locations.get(loc.index()).map_or(Loc(0), |location| location.inlined_at);
                let home =
                    *homes.entry((marker.imm, call)).or_insert_with(|| self.float(Inst::alloca(Type::PTR, 1, 0)));
                let object = self.body[home];
                let (size, align) = (object.imm.max(types.size(ty) as u32), object.aux.max(types.align(ty)));
                self.body.insts[home.index()] = Inst::alloca(Type::PTR, size, align);
                if is_defined && self.body[operand].op != Op::Undef {
                    let first = self.next_value();
                    self.store(home, operand, None, Flags::empty());
                    self.set_location(first, loc);
                }
                (home, indirect)
            }
            _ => (Value::NONE, false),
        };
        let place = if place == operand && !is_defined || place.is_none() { self.undef(Type::PTR) } else { place };
        self.body.insts[record.marker.index()] =
            Inst::new(Op::Declare, Type::VOID, [place]).with_imm(marker.imm).with_aux(indirect.into());
        self.body.order.push(record.marker);
    }

    /// Whether `pointer` is the address of a stack object, or of a parameter that will be copied to one.
    fn is_on_stack(&self, pointer: Value) -> bool {
        let inst = self.body[pointer];
        let inst = if inst.op == Op::SpaceCast { self.body[inst.args[0]] } else { inst };
        let params = &self.input.program.signatures[self.info.signature].params;
        let is_object = inst.op == Op::Alloca || inst.op == Op::Param && params[inst.imm as usize].byval.is_some();
        is_object && self.ty(pointer).is_ptr()
    }

    /// For each block, a range that holds the start of the range of each block that it dominates.
    /// That of a block which cannot be reached is empty, and in no other.
    fn dominator_spans(&self) -> Vec<std::ops::Range<usize>> {
        let count = self.body.blocks.len();
        let (mut seen, mut order, mut path) = (vec![false; count], Vec::new(), vec![(Block::ENTRY, 0)]);
        seen[0] = true;
        while let Some((block, next)) = path.pop() {
            let Some(&target) = self.successors(block).get(next) else {
                order.push(block);
                continue;
            };
            path.push((block, next + 1));
            path.extend((!std::mem::replace(&mut seen[target.index()], true)).then_some((target, 0)));
        }
        order.reverse();
        let mut ranks = vec![0; count];
        order.iter().enumerate().for_each(|(rank, block)| ranks[block.index()] = rank);

        // Cooper, Harvey and Kennedy's iteration, over ranks.
        let (mut parents, mut changed) = (vec![usize::MAX; order.len()], true);
        parents[0] = 0;
        while std::mem::take(&mut changed) {
            for (from, &block) in order.iter().enumerate() {
                for to in self.successors(block).iter().map(|target| ranks[target.index()]) {
                    let (mut one, mut other) = (from, if parents[to] == usize::MAX { from } else { parents[to] });
                    while one != other {
                        if one > other { one = parents[one] } else { other = parents[other] }
                    }
                    changed |= std::mem::replace(&mut parents[to], one) != one;
                }
            }
        }
        let (mut sizes, mut free, mut spans) = (vec![1; order.len()], vec![1; order.len()], vec![0..0; count]);
        (1..order.len()).rev().for_each(|rank| sizes[parents[rank]] += sizes[rank]);
        for (rank, block) in order.iter().enumerate() {
            let start = free[parents[rank]];
            free[parents[rank]] += sizes[rank];
            (free[rank], spans[block.index()]) = (start + 1, start..start + sizes[rank]);
        }
        spans
    }
}
