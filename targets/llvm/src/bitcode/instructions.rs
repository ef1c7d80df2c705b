//! The record of each instruction but calls.

use heddle_components::prelude::*;

use super::body::{BodyReader, Fields};
use super::codes::inst as code;
use super::operators::{address_flags, binary_op, cast_op, comparison, operation_flags};
use super::records::{signed, stored_alignment};
use super::stream::damaged;
use crate::build::{merged_order, sync_scope};
use crate::model::opcodes::unsupported_instruction;
use crate::model::types::address_space;

impl Fields<'_> {
    #[inline(always)]
    fn volatility(&mut self) -> Result<Flags> {
        Ok(if self.take()? != 0 { Flags::VOLATILE } else { Flags::empty() })
    }

    fn order(&mut self) -> Result<MemoryOrder> {
        Ok(match self.take()? {
            // `unordered` and `monotonic`.
            1 | 2 => MemoryOrder::Relaxed,
            3 => MemoryOrder::Acquire,
            4 => MemoryOrder::Release,
            5 => MemoryOrder::AcqRel,
            6 => MemoryOrder::SeqCst,
            _ => return Err(damaged("an unknown memory order")),
        })
    }
}

impl BodyReader<'_> {
    /// Gives the instruction's result, if it has one.
    #[inline]
    pub(super) fn instruction(&mut self, code: u32, fields: &mut Fields) -> Result<Value> {
        Ok(match code {
            code::LOAD | code::ATOMIC_LOAD => {
                let pointer = self.typed_value(fields)?;
                let ty = self.ty(fields)?;
                let (align, flags) = self.access(fields, code == code::ATOMIC_LOAD)?;
                self.builder.load(ty, pointer, align, flags)
            }
            code::STORE | code::ATOMIC_STORE => {
                let pointer = self.typed_value(fields)?;
                let value = self.typed_value(fields)?;
                let (align, flags) = self.access(fields, code == code::ATOMIC_STORE)?;
                self.builder.store(pointer, value, align, flags)
            }
            code::CALL => self.call(fields)?,
            code::ALLOCA => self.alloca(fields)?,
            code::ADDRESS => self.address(fields)?,
            code::BINARY => {
                let (left, right) = self.pair(fields)?;
                self.builder.check_computable(self.builder.ty(left))?;
                let op = binary_op(fields.take()?, self.builder.ty(left))?;
                self.builder.binary_with_flags(op, operation_flags(op, fields.optional()), left, right)
            }
            code::CAST => {
                let value = self.typed_value(fields)?;
                let ty = self.ty(fields)?;
                let op = cast_op(fields.take()?)?;
                self.builder.cast(op, operation_flags(op, fields.optional()), value, ty)?
            }
            code::COMPARE | code::OLD_COMPARE => {
                let (left, right) = self.pair(fields)?;
                let (op, cond) = comparison(fields.take()?)?;
                self.builder.check_computable(self.builder.ty(left))?;
                self.builder.compare(op, cond, operation_flags(op, fields.optional()), left, right)
            }
            code::BR => self.branch(fields)?,
            code::RET => {
                let value = if fields.0.is_empty() { Value::NONE } else { self.typed_value(fields)? };
                self.builder.ret(value)?
            }
            code::PHI | code::SWITCH => self.list_instruction(code, fields)?,
            _ => self.rarer_instruction(code, fields)?,
        })
    }

    fn rarer_instruction(&mut self, code: u32, fields: &mut Fields) -> Result<Value> {
        Ok(match code {
            code::SELECT => {
                let (if_true, if_false) = self.pair(fields)?;
                let condition = self.typed_value(fields)?;
                self.builder.select(operation_flags(Op::Select, fields.optional()), condition, if_true, if_false)
            }
            code::EXTRACT_VALUE => {
                let aggregate = self.typed_value(fields)?;
                self.builder.extract_value(aggregate, fields.0)?
            }
            code::INSERT_VALUE => {
                let aggregate = self.typed_value(fields)?;
                let member = self.typed_value(fields)?;
                self.builder.insert_value(aggregate, member, fields.0)?
            }
            code::EXTRACT_LANE => {
                let vector = self.typed_value(fields)?;
                let index = self.typed_value(fields)?;
                self.builder.extract_lane(vector, index)
            }
            code::INSERT_LANE => {
                let vector = self.typed_value(fields)?;
                let lane = self.value(fields, self.builder.ty(vector).scalar())?;
                let index = self.typed_value(fields)?;
                self.builder.insert_lane(vector, lane, index)
            }
            code::SHUFFLE => {
                let (first, second) = self.pair(fields)?;
                let mask = self.typed_value(fields)?;
                self.builder.shuffle(first, second, mask)?
            }
            code::UNARY => {
                let value = self.typed_value(fields)?;
                let _operator = fields.optional();
                self.builder.negate(operation_flags(Op::FNeg, fields.optional()), value)?
            }
            code::FREEZE => {
                let value = self.typed_value(fields)?;
                self.builder.unary(Op::Freeze, value)
            }
            code::UNREACHABLE | code::RESUME | code::CLEANUP_RET => self.builder.unreachable(),
            code::RMW | code::OLD_RMW => self.atomic_update(code == code::OLD_RMW, fields)?,
            code::CMPXCHG => self.compare_and_exchange(fields)?,
            code::FENCE => self.builder.fence(self.atomicity(fields)?),
            code::VA_ARG => {
                let list_type = self.ty(fields)?;
                let list = self.value(fields, list_type)?;
                let ty = self.ty(fields)?;
                self.builder.va_arg(list, ty)
            }
            code::INVOKE => self.invoke(fields)?,
            code::LANDING_PAD => {
                let ty = self.ty(fields)?;
                self.builder.landing_pad(ty)
            }
            code::CATCH_RET => {
                let _pad = fields.take()?;
                let target = self.block(fields)?;
                self.builder.terminate(Inst::br(target))
            }
            code::CATCH_PAD | code::CLEANUP_PAD | code::CATCH_SWITCH => {
                let token = self.builder.landing_pad(self.builder.layout().token()?);
                if code == code::CATCH_SWITCH {
                    self.builder.unreachable();
                }
                token
            }
            code::INDIRECT_BR => return Err(unsupported_instruction("indirectbr")),
            code::CALL_BR => return Err(unsupported_instruction("callbr")),
            _ => {
                return Err(Error::unsupported(format!(
                    "an instruction has the code {code}, which Heddle does not know"
                )));
            }
        })
    }

    fn alloca(&mut self, fields: &mut Fields) -> Result<Value> {
        const HAS_TYPE: u64 = 1 << 6;
        let ty = self.ty(fields)?;
        let count_type = self.ty(fields)?;
        let count = self.numbered(fields.take()?, count_type)?;
        let packed = fields.take()?;
        if packed & HAS_TYPE == 0 {
            return Err(damaged("an `alloca` does not give its type"));
        }
        // The alignment's upper three bits were added later, above the flags.
        let align = stored_alignment((packed & 0x1f) | ((packed >> 8) & 7) << 5)?;
        self.builder.alloca(ty, count, align, address_space(fields.optional().unwrap_or(0))?)
    }

    fn address(&mut self, fields: &mut Fields) -> Result<Value> {
        let flags = address_flags(fields.take()?);
        let indexed = self.ty(fields)?;
        let base = self.typed_value(fields)?;
        self.buffers.operands.clear();
        while !fields.0.is_empty() {
            let index = self.typed_value(fields)?;
            self.buffers.operands.push(index);
        }
        self.builder.index(indexed, flags, base, &self.buffers.operands)
    }

    fn branch(&mut self, fields: &mut Fields) -> Result<Value> {
        let target = self.block(fields)?;
        if fields.0.is_empty() {
            return Ok(self.builder.terminate(Inst::br(target)));
        }
        let if_false = self.block(fields)?;
        let condition = self.value(fields, Type::I1)?;
        Ok(self.builder.terminate(Inst::cond_br(condition, target, if_false)))
    }

    fn atomic_update(&mut self, is_old: bool, fields: &mut Fields) -> Result<Value> {
        let pointer = self.typed_value(fields)?;
        // The old record leaves the operand's type to that of a typed pointer, which is not kept.
        if is_old && fields.0.first().is_some_and(|&operand| self.relative(operand) >= self.next_number()) {
            let message = "in bitcode before LLVM 13, an `atomicrmw` must come after its operand's definition";
            return Err(Error::unsupported(message));
        }
        let value = self.typed_value(fields)?;
        let Some(&op) = RmwOp::ALL.get(fields.take()? as usize) else {
            return Err(Error::unsupported("an `atomicrmw` has a newer operation than Heddle knows"));
        };
        let flags = fields.volatility()? | self.atomicity(fields)?;
        let align = stored_alignment(fields.optional().unwrap_or(0))?;
        Ok(self.builder.rmw(op, pointer, value, align, flags))
    }

    fn compare_and_exchange(&mut self, fields: &mut Fields) -> Result<Value> {
        let pointer = self.typed_value(fields)?;
        let (expected, new) = self.pair(fields)?;
        let volatility = fields.volatility()?;
        let success = fields.order()?;
        let scope = self.scope(fields)?;
        let failure = fields.order()?;
        let _is_weak = fields.optional();
        let align = stored_alignment(fields.optional().unwrap_or(0))?;
        let flags = volatility | Flags::atomic(merged_order(success, failure), scope);
        self.builder.cmpxchg([pointer, expected, new], align, flags)
    }

    /// A phi or a switch, which have a type and then pairs of a value and a block.
    fn list_instruction(&mut self, code: u32, fields: &mut Fields) -> Result<Value> {
        let ty = self.ty(fields)?;
        self.buffers.operands.clear();
        self.buffers.blocks.clear();
        // A phi may end with its flags.
        while fields.0.len() >= 2 {
            let number = match fields.take()? {
                distance if code == code::PHI => self.relative(signed(distance) as u64),
                distance if self.buffers.operands.is_empty() => self.relative(distance),
                case => case,
            };
            let value = self.numbered(number, ty)?;
            let block = self.block(fields)?;
            self.buffers.operands.push(value);
            self.buffers.blocks.push(block);
        }
        match code {
            code::PHI => self.builder.phi(ty, &mut self.buffers.operands, &mut self.buffers.blocks),
            _ if self.buffers.operands.is_empty() => Err(damaged("a switch has no default")),
            _ => Ok(self.builder.switch(&self.buffers.operands, &self.buffers.blocks)),
        }
    }

    /// Two operands of one type.
    #[inline(always)]
    fn pair(&mut self, fields: &mut Fields) -> Result<(Value, Value)> {
        let first = self.typed_value(fields)?;
        Ok((first, self.value(fields, self.builder.ty(first))?))
    }

    #[inline(always)]
    pub(super) fn block(&self, fields: &mut Fields) -> Result<Block> {
        let number = fields.take()?;
        if number < self.block_count { Ok(Block(number as u32)) } else { Err(damaged("a block is missing")) }
    }

    fn scope(&self, fields: &mut Fields) -> Result<Scope> {
        match fields.take()? {
            0 => Ok(Scope::Thread),
            1 => Ok(Scope::System),
            number => {
                let name = self.decoder.index.sync_scopes.get(number as usize);
                sync_scope(name.ok_or_else(|| damaged("an unknown scope"))?)
            }
        }
    }

    fn atomicity(&self, fields: &mut Fields) -> Result<Flags> {
        Ok(Flags::atomic(fields.order()?, self.scope(fields)?))
    }

    /// The alignment and the flags that end a load or a store.
    #[inline(always)]
    fn access(&self, fields: &mut Fields, atomic: bool) -> Result<(Option<u8>, Flags)> {
        let align = stored_alignment(fields.take()?)?;
        let volatility = fields.volatility()?;
        Ok((align, if atomic { volatility | self.atomicity(fields)? } else { volatility }))
    }
}
