//! The metadata on instructions, source locations included.

use heddle_components::debug::DebugId;
use heddle_components::prelude::*;
use smallvec::SmallVec;

use super::Builder;
use super::metadata::{Interpreter, SourceScope};
use crate::model::annotations::PackedAlignment;
use crate::model::metadata::{Attachment, Node, NodeId, Nodes, Operand, SourceLocation};

impl Builder<'_> {
    /// The instruction that metadata describes, for a source instruction whose first value was `first`.
    #[inline]
    pub fn last_since(&self, first: Value) -> Value {
        self.body.order.last().copied().filter(|&last| last >= first).unwrap_or_default()
    }

    #[inline]
    pub(super) fn interpreter<'b>(&'b mut self, nodes: &'b dyn Nodes) -> Interpreter<'b> {
        Interpreter { program: self.input.program, nodes, cache: &mut self.cache.metadata }
    }

    /// Applies an attachment other than `!dbg` to `value`.
    #[inline]
    pub fn attach(&mut self, mut value: Value, kind: Attachment, node: NodeId, nodes: &dyn Nodes) -> Result<()> {
        if kind == Attachment::CallAlign && self.body[value].op == Op::Br {
            // An `invoke` has become a call and a branch.
            value = Value(value.0 - 1);
        }
        let mut inst = self.body[value];
        match (kind, inst.op) {
            (Attachment::Tbaa, _) => return self.attach_type(value, node, nodes),
            (Attachment::TbaaStruct, Op::Memcpy) => {
                let length = self.body[inst.args[2]];
                if length.op == Op::Const {
                    inst.set_copied_tbaa(self.interpreter(nodes).sole_field(node, length.bits())?);
                }
            }
            (Attachment::Range, Op::Load | Op::Sreg) if inst.ty.is_int() && inst.ty.fits_register() => {
                inst = inst.with_bound(self.interpreter(nodes).bound(node)?);
            }
            (Attachment::AliasScope | Attachment::NoAlias, Op::Load | Op::Store) => {
                self.buffers.alias_scopes.attach(value, kind, node, nodes)?;
            }
            (Attachment::CallAlign, Op::Call) => inst.imm = self.aligned_signature(inst.signature(), node, nodes)?.0,
            (Attachment::Invariant, Op::Load) => inst.flags |= Flags::INVARIANT,
            (Attachment::Nontemporal, Op::Load | Op::Store) => inst.flags |= Flags::NONTEMPORAL,
            (Attachment::Loop, Op::Br | Op::CondBr | Op::Switch) => {
                let hints = self.interpreter(nodes).loop_hints(node)?;
                self.buffers.latches.push((value, hints));
            }
            _ => {}
        }
        self.body.insts[value.index()] = inst;
        Ok(())
    }

    /// Applies `!tbaa`.
    #[inline(always)]
    pub fn attach_type(&mut self, value: Value, node: NodeId, nodes: &dyn Nodes) -> Result<()> {
        let Inst { op, args: [pointer, ..], .. } = self.body[value];
        // A stack object says more than the type, and nearly all such accesses are about to be promoted.
        if matches!(op, Op::Load | Op::Store) && self.body[pointer].op != Op::Alloca {
            self.body.insts[value.index()].imm = self.interpreter(nodes).access_type(node)?.0;
        }
        Ok(())
    }

    /// The signature of a call that has `!callalign`.
    fn aligned_signature(&self, plain: SignatureId, list: NodeId, nodes: &dyn Nodes) -> Result<SignatureId> {
        let signatures = &self.input.program.signatures;
        let mut signature = signatures[plain].clone();
        for packed in nodes.node(list)?.operands().iter().filter_map(Operand::int) {
            let alignment = PackedAlignment(packed as u32);
            if let Some(param) = alignment.subject(&mut signature.result, &mut signature.params)
                && param.ty.is_passed_as_bytes()
            {
                param.align = Some(alignment.log2()?);
            }
        }
        Ok(signatures.intern(signature))
    }

    /// Gives `loc` to the values from `first` on.
    pub fn set_location(&mut self, first: Value, loc: Loc) {
        self.body.locs.resize(first.index(), Loc(0));
        self.body.locs.resize(self.body.insts.len(), loc);
    }

    /// The row for a `DILocation`, made after those of the calls that it was inlined into.
    pub fn location_of(&mut self, node: NodeId, nodes: &dyn Nodes) -> Result<Loc> {
        let mut chain = SmallVec::<[(NodeId, SourceLocation); 8]>::new();
        let mut next = Some(node);
        let mut loc = Loc(0);
        while let Some(node) = next {
            if let Some(&known) = self.buffers.locations.get(&node) {
                loc = known;
                break;
            }
            let Node::Location(place) = nodes.node(node)? else { break };
            // Noted at once, so that a cycle ends here.
            self.buffers.locations.insert(node, Loc(0));
            chain.push((node, place));
            next = place.inlined_at;
        }
        for &(node, place) in chain.iter().rev() {
            loc = self.add_location(place, loc, nodes)?;
            self.buffers.locations.insert(node, loc);
        }
        Ok(loc)
    }

    pub fn add_location(&mut self, source: SourceLocation, inlined_at: Loc, nodes: &dyn Nodes) -> Result<Loc> {
        let SourceScope { file, function } = match source.scope {
            Some(scope) => self.interpreter(nodes).scope(scope)?,
            None => SourceScope::default(),
        };
        let scope = match source.scope {
            Some(scope) if self.keeps_variables => self.debug_node(scope, nodes)?,
            _ => DebugId::default(),
        };
        let locations = &mut self.body.locations;
        if locations.is_empty() {
            locations.push(Location::default());
        }
        locations.push(Location { file, function, line: source.line, column: source.column, inlined_at, scope });
        Ok(Loc::new(locations.len() - 1))
    }
}
