//! Source variables, for `-O0` with full debug metadata. Each gets a place on the stack and an `Op::Declare`.
//!
//! A variable that the input tracks by value gets a stack object of its own, and a store for each change. One place
//! then holds it for its whole scope, whatever ptxas does with registers.

use heddle_components::debug::{DebugId, DebugNode, Description};
use heddle_components::limits;
use heddle_components::prelude::*;

use super::Builder;
use super::flow::Dominators;
use crate::model::metadata::{Expression, NodeId, Nodes};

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

/// Says where a source variable is, or what it holds.
#[derive(Clone, Copy)]
pub struct DebugRecord {
    pub binding: Binding,
    pub expression: Expression,
    /// None where it is not one value.
    pub operand: Value,
    pub variable: NodeId,
}

/// A debug record that waits for the end of the function.
#[derive(Clone, Copy)]
pub struct PendingRecord {
    /// It comes before the instruction at this index of `Body::order`.
    position: usize,
    /// An `Op::Declare` of the record's operand, which is in no block yet.
    marker: Value,
    indirection: Option<Indirection>,
}

/// How a record's operand leads to its variable.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Indirection {
    Value,
    Address,
    AddressOfAddress,
}

impl Indirection {
    /// None for an expression that is not understood.
    fn of(binding: Binding, expression: Expression) -> Option<Self> {
        match (binding, expression) {
            (_, Expression::Other) => None,
            (Binding::Value, Expression::Empty) => Some(Self::Value),
            (Binding::Address, Expression::Empty) | (Binding::Value, Expression::Dereference) => Some(Self::Address),
            (Binding::Address, Expression::Dereference) => Some(Self::AddressOfAddress),
        }
    }
}

/// The stack object of each variable that needs one, by variable and inlined call.
type VariableHomes = FastMap<(DebugId, Loc), Value>;

/// Where an instruction is.
#[derive(Clone, Copy)]
struct BodyPosition {
    block: Block,
    /// In `Body::order`.
    index: usize,
}

impl Builder<'_> {
    /// Copies a node, and all that it leads to, into the program.
    pub(super) fn debug_node(&mut self, node: NodeId, nodes: &dyn Nodes) -> Result<DebugId> {
        let table = &self.input.program.debug;
        let origin = self.input.origin;
        let mut waiting = Vec::new();
        let link = |node: Option<NodeId>, waiting: &mut Vec<_>| {
            let Some(node) = node else { return DebugId(0) };
            let function = if nodes.is_local(node) { origin.entry } else { u32::MAX };
            let id =
                table.intern(DebugNode { origin: Some([origin.module, function, node.0]), ..DebugNode::default() });
            waiting.push((node, id));
            id
        };
        let first = link(Some(node), &mut waiting);
        while let Some((node, id)) = waiting.pop() {
            if table[id].description.get().is_some() {
                continue;
            }
            let source = nodes.describe(node)?;
            _ = table[id].description.set(Description {
                file: self.interpreter(nodes).file(source.file)?,
                parent: link(source.parent, &mut waiting),
                ty: link(source.ty, &mut waiting),
                elements: source.elements.iter().map(|&element| link(element, &mut waiting)).collect(),
                tag: source.tag,
                flags: source.flags,
                name: source.name,
                linkage_name: source.linkage_name,
                line: source.line,
                size: source.size,
                offset: source.offset,
                number: source.number,
            });
        }
        Ok(first)
    }

    /// Notes a record that comes before `Body::order[position]`, and gives the value that takes its location.
    pub fn add_debug_record(&mut self, position: usize, record: DebugRecord, nodes: &dyn Nodes) -> Result<Value> {
        let variable = self.debug_node(record.variable, nodes)?;
        let mut operand = record.operand;
        let mut indirection = Indirection::of(record.binding, record.expression);
        if operand.is_none() {
            operand = self.undef(Type::PTR);
            indirection = None;
        }
        let marker = self.add_floating(Inst::new(Op::Declare, Type::VOID, [operand]).with_imm(variable.0));
        self.buffers.debug_records.push(PendingRecord { position, marker, indirection });
        Ok(marker)
    }

    /// Puts the instructions for the debug records into their blocks.
    pub(super) fn place_variables(&mut self) {
        if self.buffers.debug_records.is_empty() {
            return;
        }
        let mut records = std::mem::take(&mut self.buffers.debug_records).into_iter().peekable();
        // The answers of `__nvvm_reflect` must reach their branches, and a variable on the stack would stop them.
        if !self.body.insts.iter().any(|inst| inst.op == Op::Reflect) {
            self.insert_records(&mut records);
        }
        for left_over in records {
            self.body.insts[left_over.marker.index()] = Inst::default();
        }
    }

    /// Writes `Body::order` anew, with each record ahead of its instruction but after any phis.
    fn insert_records(&mut self, records: &mut std::iter::Peekable<impl Iterator<Item = PendingRecord>>) {
        let dominators = Dominators::new(self.body);
        let positions = positions(self.body);
        let old_order = std::mem::take(&mut self.body.order);
        let mut homes = VariableHomes::default();
        for block in (0..self.body.blocks.len()).map(Block::new) {
            let old_span = self.body.blocks[block.index()];
            let start = self.body.order.len() as u32;
            for (index, &value) in old_order[..old_span.end as usize].iter().enumerate().skip(old_span.start as usize) {
                let is_phi = self.body[value].op == Op::Phi;
                while let Some(record) = records.next_if(|record| record.position <= index && !is_phi) {
                    // LLVM lets a record name a value that is not defined on every path to it.
                    let operand = self.body[record.marker].args[0];
                    let is_defined = match positions[operand.index()] {
                        Some(definition) if definition.block == block => definition.index < index,
                        Some(definition) => dominators.dominates(definition.block, block),
                        None => true,
                    };
                    self.place_record(record, is_defined, &mut homes);
                }
                self.body.order.push(value);
            }
            self.body.blocks[block.index()] = BlockSpan { start, end: self.body.order.len() as u32, ..old_span };
        }
    }

    /// Points the record's marker at the stack object that holds the variable or its address, and adds it to the block.
    fn place_record(&mut self, record: PendingRecord, is_defined: bool, homes: &mut VariableHomes) {
        let marker = self.body[record.marker];
        let operand = marker.args[0];
        let ty = self.ty(operand);
        let (object, holds_address) = match record.indirection {
            Some(kind @ (Indirection::Address | Indirection::AddressOfAddress)) if self.is_on_stack(operand) => {
                (is_defined.then_some(operand), kind == Indirection::AddressOfAddress)
            }
            Some(Indirection::Address) if ty == Type::PTR => {
                (Some(self.store_in_home(record.marker, is_defined, homes)), true)
            }
            Some(Indirection::Value) if self.types().size(ty) <= limits::VALUE_PARTS => {
                (Some(self.store_in_home(record.marker, is_defined, homes)), false)
            }
            _ => (None, false),
        };
        let object = object.unwrap_or_else(|| self.undef(Type::PTR));
        let declare = Inst::new(Op::Declare, Type::VOID, [object]);
        self.body.insts[record.marker.index()] = declare.with_imm(marker.imm).with_aux(holds_address.into());
        self.body.order.push(record.marker);
    }

    /// Stores a marker's operand to the stack object of its variable, which grows to fit. Returns that object.
    fn store_in_home(&mut self, marker: Value, is_defined: bool, homes: &mut VariableHomes) -> Value {
        let variable = DebugId(self.body[marker].imm);
        let operand = self.body[marker].args[0];
        let loc = self.body.loc(marker);
        let call = self.body.locations.get(loc.index()).map_or(Loc(0), |location| location.inlined_at);
        let home = *homes.entry((variable, call)).or_insert_with(|| self.stack_object(1, 0));
        let size = self.body[home].imm.max(self.types().size(self.ty(operand)) as u32);
        let align = self.body[home].aux.max(self.types().align(self.ty(operand)));
        self.body.insts[home.index()] = Inst::alloca(Type::PTR, size, align);
        if is_defined && self.body[operand].op != Op::Undef {
            let first = self.next_value();
            self.store(home, operand, None, Flags::empty());
            self.set_location(first, loc);
        }
        home
    }

    /// Whether `pointer` is the address of a stack object, or of a parameter that will be copied to one.
    fn is_on_stack(&self, pointer: Value) -> bool {
        let inst = self.body[pointer];
        let inst = if inst.op == Op::SpaceCast { self.body[inst.args[0]] } else { inst };
        let params = &self.input.program.signatures[self.info.signature].params;
        let is_byval = inst.op == Op::Param && params[inst.imm as usize].byval.is_some();
        (inst.op == Op::Alloca || is_byval) && self.ty(pointer).is_ptr()
    }
}

/// By value; none for those that are in no block.
fn positions(body: &Body) -> Vec<Option<BodyPosition>> {
    let mut positions = vec![None; body.insts.len()];
    for (block, span) in body.blocks.iter().enumerate() {
        for index in span.start as usize..span.end as usize {
            positions[body.order[index].index()] = Some(BodyPosition { block: Block::new(block), index });
        }
    }
    positions
}
