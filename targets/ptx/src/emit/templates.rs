//! Fills in the templates of the pattern table.

use heddle_components::prelude::*;

use super::Emitter;
use super::operands::Operand;
use crate::kind::{Class, Kind, Register};
use crate::patterns::{KEEPS_SUBNORMALS, PATTERNS, may_contract, operand_kind};
use crate::text::put;

impl Emitter<'_, '_> {
    #[inline]
    pub(super) fn pattern(&mut self, value: Value, row: u16) {
        let (f, row, choice) = (self.f, &PATTERNS[usize::from(row)], &self.selection.choices[value]);
        let inst = &f[value];
        self.emitted.version = self.emitted.version.max(row.needs.ptx);
        let mut leaves = [Operand::Immediate(Type::I32, 0); 3];
        for (operand, &leaf) in leaves.iter_mut().zip(choice.leaves()) {
            *operand = if inst.op.is_cast() { Operand::Register(self.register(leaf)) } else { self.source(leaf) };
        }
        let result = self.define(value);
        let (kind, source) = (Kind::of(inst.ty), operand_kind(f, inst));
        let flushes = f.flushes_subnormals() && inst.imm != KEEPS_SUBNORMALS;
        let ftz = if flushes && (kind == Kind::F32 || source == Kind::F32) { ".ftz" } else { "" };
        let mut temporaries = [Register::default(); 9];
        let (out, file) = (&mut self.out, &mut self.assignment.file);
        let mut bytes = row.template.bytes();
        out.push(b'\t');
        while let Some(byte) = bytes.next() {
            if byte != b'$' {
                out.push(byte);
                if byte == b';' {
                    put!(out, "\n\t");
                    bytes.next();
                }
                continue;
            }
            let mut temporary = |index: usize, class: Class| {
                if !temporaries[index].is_some() {
                    temporaries[index] = file.fresh(class);
                }
                temporaries[index]
            };
            match bytes.next().unwrap_or(b'$') {
                b'd' => put!(out, result),
                digit @ b'0'..=b'2' => put!(out, leaves[usize::from(digit - b'0')]),
                b'k' => put!(out, choice.number),
                letter @ b't'..=b'w' => put!(out, temporary(usize::from(letter - b't'), kind.class())),
                b'p' => put!(out, temporary(4, Class::Pred)),
                b'h' => put!(out, temporary(5, Class::B16)),
                b'r' => put!(out, temporary(6, Class::B32)),
                b'q' => put!(out, temporary(7, Class::B32)),
                b'l' => put!(out, temporary(8, Class::B64)),
                b'B' => put!(out, kind.class().bits()),
                b'T' => put!(out, kind.name()),
                b'M' => put!(out, kind.storage()),
                b'b' => put!(out, source.class().bits()),
                b'S' => put!(out, source.name()),
                b'F' => put!(out, ftz),
                b'N' => put!(out, if may_contract(f, inst) { "" } else { ".rn" }),
                b'C' if inst.op == Op::ICmp => put!(out, INTEGER_TESTS[inst.cond() as usize], source.class().bits()),
                b'C' => put!(out, FLOAT_TESTS[inst.float_cond() as usize], ftz, ".", source.name()),
                b'R' => put!(out, ["rmi", "rpi", "rzi", "rni", "rni"][inst.rounding() as usize]),
                b'X' if inst.sreg() == Sreg::WarpSize => put!(out, "WARP_SZ"),
                b'X' => put!(out, "%", inst.sreg().word()),
                other => out.push(other),
            }
        }
        put!(out, if row.template.ends_with('}') && row.template.starts_with('{') { "\n" } else { ";\n" });
    }
}

/// By `Cond`.
const INTEGER_TESTS: [&str; 10] = ["eq.s", "ne.s", "gt.u", "ge.u", "lt.u", "le.u", "gt.s", "ge.s", "lt.s", "le.s"];
/// By `FloatCond`; the two constant ones never get here.
const FLOAT_TESTS: [&str; 16] =
    ["", "eq", "gt", "ge", "lt", "le", "ne", "num", "nan", "equ", "gtu", "geu", "ltu", "leu", "neu", ""];
