//! Constants that hold addresses in shared memory.
//!
//! Clang makes one for `float *tiles[] = {first, second};`. Such an address is not known until a block runs, so PTX
//! cannot have it in an initialiser. A function that only reads the constant builds a copy on its stack instead.

use heddle_components::prelude::*;

use super::Builder;
use crate::model::constant::little_endian;

/// A larger constant is not copied.
const MAX_BYTES: u64 = 1 << 16;

/// The variable behind an address, if it is such a constant.
fn table<'p>(program: &'p Program, address: &Inst) -> Option<(&'p VariableInfo, &'p Initializer)> {
    let symbol = &program.symbols[address.symbol()];
    if symbol.kind != SymbolKind::Variable || symbol.linkage.is_interposable() || !symbol.defined {
        return None;
    }
    let info = program.variable(address.symbol())?;
    let data = info.initializer.as_ref()?;
    let is_fixed = info.constant && !info.externally_initialized && info.size <= MAX_BYTES;
    let is_shared = |relocation: &Relocation| program.symbols[relocation.symbol].space == Space::SHARED;
    (is_fixed && data.relocations.iter().any(is_shared)).then_some((info, data))
}

impl Builder<'_> {
    pub(super) fn copy_shared_tables(&mut self) -> Result<()> {
        let program = self.input.program;
        if !self.body.insts.iter().any(|inst| inst.op == Op::Global && table(program, inst).is_some()) {
            return Ok(());
        }
        for (index, root) in self.pointers_into_tables().into_iter().enumerate() {
            if root.is_none() {
                continue;
            }
            let inst = self.body.insts[index];
            self.body.insts[index] = match inst.op {
                Op::Global => {
                    let Some((info, data)) = table(program, &inst) else { continue };
                    self.hoisted(|this| this.fill(root, info, data))?;
                    Inst::alloca(Type::PTR, info.size as u32, info.align)
                }
                Op::SpaceCast => Inst::new(Op::PtrAdd, Type::PTR, [inst.args[0], self.number(Type::I64, 0)]),
                Op::PtrAdd => Inst { ty: Type::PTR, ..inst },
                _ => inst.with_flags(inst.flags.difference(Flags::INVARIANT)),
            };
        }
        Ok(())
    }

    /// By value: for the address of a table that is only read, and for the offsets, casts and loads that are derived
    /// from it, that address. None for the rest.
    fn pointers_into_tables(&self) -> Vec<Value> {
        let Body { insts, pool, .. } = &*self.body;
        let mut roots = vec![Value::NONE; insts.len()];
        for (index, inst) in insts.iter().enumerate().filter(|(_, inst)| inst.ty.is_ptr() && inst.ty.bits() == 64) {
            match inst.op {
                Op::Global if table(self.input.program, inst).is_some() => roots[index] = Value::new(index),
                Op::PtrAdd | Op::SpaceCast => roots[index] = roots[inst.args[0].index()],
                _ => {}
            }
        }
        let mut escapes = vec![false; insts.len()];
        let mut loads = Vec::new();
        for (index, inst) in insts.iter().enumerate() {
            for (position, operand) in inst.operands(pool).iter().enumerate() {
                let root = roots[operand.index()];
                match (inst.op, position) {
                    (Op::Load, 0) => loads.push((index, root)),
                    (Op::Memcpy | Op::Memmove, 1) => {}
                    (Op::PtrAdd | Op::SpaceCast, 0) if roots[index] == root => {}
                    _ => escapes[root.index()] = true,
                }
            }
        }
        for (load, root) in loads {
            roots[load] = root;
        }
        roots.into_iter().map(|root| if escapes[root.index()] { Value::NONE } else { root }).collect()
    }

    fn relocated_address(&mut self, relocation: &Relocation) -> Value {
        let own_type = self.input.pointer(self.input.program.symbols[relocation.symbol].space);
        let mut address = self.address(own_type, relocation.symbol);
        if own_type != relocation.ty {
            address = self.convert(Op::SpaceCast, address, relocation.ty);
        }
        self.offset(address, relocation.addend as u64, Flags::empty())
    }

    /// Stores the contents of a table to `copy`.
    fn fill(&mut self, copy: Value, info: &VariableInfo, data: &Initializer) -> Result<()> {
        let mut relocations = data.relocations.iter().peekable();
        let mut offset = 0;
        while offset < info.size {
            self.check_size()?;
            let value = if let Some(relocation) = relocations.next_if(|next| next.offset == offset) {
                self.relocated_address(relocation)
            } else {
                // The widest aligned piece, of up to four bytes, that ends before the next address.
                let room = relocations.peek().map_or(info.size, |next| next.offset) - offset;
                let length = 1 << room.ilog2().min(align_at(2, offset as i64).into());
                let stored = data.bytes.get(offset as usize..).unwrap_or_default();
                self.number(Type::int(length as u32 * 8), little_endian(&stored[..stored.len().min(length)]))
            };
            let step = self.number(Type::I64, offset);
            let place = self.emit(Inst::new(Op::PtrAdd, Type::PTR, [copy, step]).with_flags(Flags::INBOUNDS));
            self.emit(Inst::store(place, value, align_at(info.align, offset as i64)));
            offset += u64::from(self.ty(value).bytes());
        }
        Ok(())
    }
}
