//! The instructions that compute addresses and touch memory, and the claims that they make.

use num_bigint::BigInt;
use num_traits::{ToPrimitive, Zero};

use super::compute;
use super::memory::{Memory, from_bytes, to_bytes};
use super::parse::{Instruction, Module};
use super::types::{Layout, Type};
use super::value::{Scalar, Value};

/// An instruction with the values of its operands. Every error is undefined behaviour.
pub struct Access<'a> {
    pub memory: &'a mut Memory,
    pub layout: &'a Layout,
    pub inst: &'a Instruction<'a>,
    pub values: &'a [&'a [Scalar]],
}

impl Access<'_> {
    fn address(&self, operand: usize) -> Result<u64, String> {
        self.values[operand][0].defined("the address")
    }

    fn align(&self, ty: &Type) -> u64 {
        self.inst.align.unwrap_or_else(|| self.layout.align(ty))
    }

    pub fn element_pointer(&self) -> Scalar {
        if self.values.iter().any(|value| !value[0].is_defined()) {
            return Scalar::poison();
        }
        let base = self.values[0][0].bits.to_u64().unwrap();
        let mut address = BigInt::from(base);
        let mut ty = &self.inst.types[0];
        for (position, (operand, value)) in self.inst.operands.iter().zip(self.values).enumerate().skip(1) {
            let index = value[0].signed(operand.ty.width());
            address += match ty {
                _ if position == 1 => index * self.layout.stride(ty),
                Type::Struct(fields) => {
                    let index = index.to_usize().unwrap();
                    ty = &fields[index];
                    self.layout.field_offset(fields, index).into()
                }
                _ => {
                    ty = ty.member(0).0;
                    index * self.layout.stride(ty)
                }
            };
            let is_inside =
                address.to_u64().is_some_and(|moved| moved == base || self.memory.are_in_bounds(base, moved));
            if self.inst.has("inbounds") && !is_inside {
                return Scalar::poison();
            }
        }
        Scalar::wrapped(address, 64)
    }

    fn read(&mut self, address: u64, ty: &Type) -> Result<Value, String> {
        let bytes = self.memory.read(address, self.layout.stored_bytes(ty), self.align(ty))?;
        Ok(from_bytes(self.layout, ty, bytes))
    }

    fn write(&mut self, address: u64, ty: &Type, value: &[Scalar]) -> Result<(), String> {
        self.memory.write(address, &to_bytes(self.layout, ty, value), self.align(ty))
    }

    pub fn load(&mut self, module: &Module) -> Result<Value, String> {
        let inst = self.inst;
        let address = self.address(0)?;
        let ty = &inst.types[0];
        let mut value = self.read(address, ty)?;
        if inst.node("!invariant.load").is_some() {
            self.memory.declare_invariant(address, self.layout.stored_bytes(ty))?;
        }
        let range = inst.node("!range").map(|node| &module.nodes[node]);
        let is_nonnull = inst.node("!nonnull").is_some();
        for x in value.iter_mut().filter(|_| range.is_some() || is_nonnull) {
            let is_in_range = range.is_none_or(|bounds| bounds.chunks(2).any(|pair| is_between(x, &pair[0], &pair[1])));
            if !x.is_defined() || !is_in_range || (is_nonnull && x.bits.is_zero()) {
                *x = Scalar::poison();
            }
        }
        if inst.node("!noundef").is_some() && !value.iter().all(Scalar::is_defined) {
            return Err("a !noundef load gives undef or poison".to_owned());
        }
        Ok(value)
    }

    pub fn store(&mut self) -> Result<Value, String> {
        self.write(self.address(1)?, &self.inst.operands[0].ty, self.values[0])?;
        Ok(Vec::new())
    }

    pub fn atomic(&mut self) -> Result<Value, String> {
        let address = self.address(0)?;
        let ty = &self.inst.operands[1].ty;
        let old = self.read(address, ty)?.remove(0);
        let operand = &self.values[1][0];
        if self.inst.opcode == "atomicrmw" {
            self.write(address, ty, &[compute::combine(self.inst.words[0], &old, operand, ty.width())?])?;
            return Ok(vec![old]);
        }
        let is_equal = old.defined("the old value")? == operand.defined("the expected value")?;
        if is_equal {
            self.write(address, ty, self.values[2])?;
        }
        Ok(vec![old, Scalar::new(is_equal)])
    }

    /// `memset`, `memcpy` or `memmove`.
    pub fn block_operation(&mut self, name: &str) -> Result<Value, String> {
        let to = self.address(0)?;
        let length = self.values[2][0].defined("the length")?;
        let [to_align, from_align] = [0, 1].map(|index| self.inst.operands[index].attributes.align.unwrap_or(1));
        let bytes = if name == "memset" {
            to_bytes(self.layout, &Type::Int(8), self.values[1]).repeat(length as usize)
        } else {
            let from = self.address(1)?;
            if name == "memcpy" && from != to && from.abs_diff(to) < length {
                return Err("the copy overlaps its source".to_owned());
            }
            self.memory.read(from, length, from_align)?.to_vec()
        };
        self.memory.write(to, &bytes, to_align)?;
        Ok(Vec::new())
    }
}

/// A range may wrap round.
fn is_between(x: &Scalar, first: &Scalar, end: &Scalar) -> bool {
    let is_from_first = x.bits >= first.bits;
    let is_before_end = x.bits < end.bits;
    if first.bits < end.bits { is_from_first && is_before_end } else { is_from_first || is_before_end }
}
