//! The instructions on memory, on the warp, on matrices and on control.

use super::Decoder;
use super::arithmetic::integer_type;
use crate::cubin::INSTRUCTION_BYTES;
use crate::cubin::instruction::*;
use crate::types::Type;

impl Decoder {
    pub(super) fn other(&mut self) -> Option<Op> {
        let (name, unit) = match self.field(0, 12) {
            0x918 => ("NOP", Unit::Logic),
            0x992 => ("MEMBAR", Unit::Memory),
            0x9ab => ("ERRBAR", Unit::Logic),
            0x5ab => ("CGAERRBAR", Unit::Logic),
            0x98f => ("CCTL.IVALL", Unit::Memory),
            0x91b => ("ENDCOLLECTIVE", Unit::Logic),
            0x82e => ("ACQBULK", Unit::Logic),
            0x82d => ("PREEXIT", Unit::Logic),
            _ => {
                return self
                    .access()
                    .or_else(|| self.on_warp())
                    .or_else(|| self.matrix().map(Op::Matrix))
                    .or_else(|| self.flow().map(Op::Flow));
            }
        };
        self.name(name, unit);
        if name == "MEMBAR" {
            self.choice(79, 1, &["SC", "ALL"])?;
            self.choice(76, 2, &["CTA", "?", "GPU", "SYS"])?;
        }
        Some(Op::Nothing)
    }

    /// The bytes of an access, and whether it extends a sign.
    fn size(&mut self) -> Option<(u8, bool)> {
        let size = self.choice(73, 3, &["U8", "S8", "U16", "S16", "", "64", "128"])?;
        Some(([1, 1, 2, 2, 4, 8, 16][usize::from(size)], size == 1 || size == 3))
    }

    /// `descriptor` is the bit at which a global or generic access names one.
    fn takes_address(&mut self, place: Place, descriptor: Option<u32>) {
        let is_far = matches!(place, Place::Generic | Place::Global);
        if is_far {
            let scopes = ["", "", "", "", "CONSTANT", "STRONG.SM", "", "STRONG.GPU", "", "", "STRONG.SYS"];
            self.choice(77, 4, &scopes);
        }
        let descriptor = descriptor.filter(|_| is_far).map(|at| self.field(at, 6) as u8);
        self.takes(Operand::Address {
            base: self.field(24, 8) as u8,
            words: 1 + u8::from(is_far),
            offset: self.signed_field(40, 24) as i32,
            descriptor,
        });
    }

    fn access(&mut self) -> Option<Op> {
        use Place::{Generic, Global, Local, Shared};
        let opcode = self.field(0, 12);
        let (name, place) = match opcode {
            0x980 => ("LD.E", Generic),
            0x981 => ("LDG.E", Global),
            0x983 => ("LDL", Local),
            0x984 if !self.bit(91) => ("LDS", Shared),
            0x985 => ("ST.E", Generic),
            0x986 => ("STG.E", Global),
            0x387 => ("STL", Local),
            0x388 => ("STS", Shared),
            0x98a | 0x38b => ("ATOM.E", Generic),
            0x9a8 | 0x9a3 | 0x3a9 => ("ATOMG.E", Global),
            0x98e | 0x9a6 => ("REDG.E", Global),
            0x38c | 0x38d => ("ATOMS", Shared),
            _ => return self.special_access(),
        };
        self.name(name, Unit::Memory);
        if name.starts_with(['A', 'R']) {
            return self.atomic(place).map(|access| Op::Access(access, place));
        }
        let (bytes, is_signed) = self.size()?;
        if name.starts_with('L') {
            self.gives(bytes.div_ceil(4));
            self.takes_address(place, Some(32));
            return Some(Op::Access(Access::Load { bytes, is_signed }, place));
        }
        self.takes_address(place, Some(64));
        self.takes_register(32, bytes.div_ceil(4));
        Some(Op::Access(Access::Store { bytes }, place))
    }

    fn atomic(&mut self, place: Place) -> Option<Access> {
        let opcode = self.field(0, 12);
        let (swaps, reduces) = (matches!(opcode, 0x38b | 0x3a9 | 0x38d), matches!(opcode, 0x98e | 0x9a6));
        let operations: &[&str] =
            if swaps { &["CAS"] } else { &["ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR", "EXCH"] };
        let operation = self.choice(87, if reduces { 3 } else { 4 }, operations)?;
        let ty = if matches!(opcode, 0x9a3 | 0x9a6) {
            let name = match self.field(73, 4) {
                0 => "f16x2",
                3 => "bf16x2",
                9 => "f32",
                15 => "f64",
                _ => return None,
            };
            self.suffix(&name.to_uppercase());
            Type::named(name).filter(|_| operation == 0)?
        } else {
            let ty = self.choice(73, 3, &["", "S32", "64", "S64"])?;
            integer_type(ty % 2 == 1, 32 << (ty / 2))
        };
        let words = ty.bytes() as u8 / 4;
        if !reduces {
            self.gives(words);
        }
        self.takes_address(place, (!swaps).then_some(64));
        self.takes_register(32, words);
        if swaps {
            self.takes_register(64, words);
        }
        Some(if swaps { Access::Swap { bytes: 4 * words } } else { Access::Atomic(operation, ty) })
    }

    fn special_access(&mut self) -> Option<Op> {
        let opcode = self.field(0, 12);
        let (access, place) = match opcode {
            0xb82 | 0xab9 => {
                if opcode == 0xb82 {
                    self.name("LDC", Unit::Function)
                } else {
                    self.name("ULDC", Unit::Uniform)
                }
                let (bytes, is_signed) = self.size()?;
                if opcode == 0xb82 {
                    self.gives(bytes.div_ceil(4))
                } else {
                    self.gives_uniform(bytes.div_ceil(4))
                }
                let base = if opcode == 0xb82 { self.field(24, 8) as u8 } else { ZERO_REGISTER };
                self.takes(Operand::Constant {
                    bank: self.field(54, 5) as u8,
                    base,
                    offset: self.field(38, 16) as u16,
                });
                (Access::Load { bytes, is_signed }, Place::Constant)
            }
            0xfae => {
                self.name(if self.bit(81) { "LDGSTS.E" } else { "LDGSTS.E.BYPASS" }, Unit::Memory);
                let (bytes, _) = self.size()?;
                let offsets = [self.signed_field(44, 20) as i32, self.signed_field(32, 12) as i32];
                self.takes(Operand::Address {
                    base: self.field(16, 8) as u8,
                    words: 1,
                    offset: offsets[0],
                    descriptor: None,
                });
                self.takes(Operand::Address {
                    base: self.field(24, 8) as u8,
                    words: 2,
                    offset: offsets[1],
                    descriptor: Some(self.field(64, 6) as u8),
                });
                self.takes_predicate(87);
                (Access::Copy { bytes, fills: self.flag(82, "ZFILL") }, Place::Global)
            }
            0x9af => {
                self.name("LDGDEPBAR", Unit::Memory);
                (Access::CommitCopies, Place::Global)
            }
            0x91a if self.field(44, 4) == 8 => {
                self.name("DEPBAR.LE.SB0", Unit::Logic);
                self.takes_field(38, 6);
                (Access::AwaitCopies, Place::Global)
            }
            0x3aa => {
                self.name("QSPC.E", Unit::Memory);
                let space = self.choice(73, 2, &["G", "L", "S"])?;
                self.gives_predicate(81);
                self.takes_register(24, 2);
                (Access::IsIn, [Place::Global, Place::Local, Place::Shared][usize::from(space)])
            }
            _ => return None,
        };
        Some(Op::Access(access, place))
    }

    fn gives_uniform(&mut self, words: u8) {
        self.instruction.results.push(Operand::Uniform(self.field(16, 6) as u8, words, Marks::default()));
    }

    fn on_warp(&mut self) -> Option<Op> {
        let opcode = self.field(0, 12);
        let exchange = match opcode {
            0x919 | 0x805 => {
                if opcode == 0x919 {
                    self.name("S2R", Unit::Function)
                } else {
                    self.name("CS2R", Unit::Doubles)
                }
                self.gives(1 + u8::from(opcode == 0x805 && self.bit(80)));
                self.takes(Operand::Special(self.field(72, 8) as u8));
                return Some(Op::ReadSpecial);
            }
            0x882 => {
                self.name("UMOV", Unit::Uniform);
                self.gives_uniform(1);
                self.takes_field(32, 32);
                return Some(Op::Integer(Integer::Move));
            }
            0x389 | 0x589 | 0x989 | 0xf89 => {
                self.name("SHFL", Unit::Memory);
                self.takes_register(24, 1);
                if self.bit(11) {
                    self.takes_field(53, 5)
                } else {
                    self.takes_register(32, 1)
                }
                if self.bit(10) {
                    self.takes_field(40, 13)
                } else {
                    self.takes_register(64, 1)
                }
                Exchange::Shuffle(self.choice(58, 2, &["IDX", "UP", "DOWN", "BFLY"])?)
            }
            0x806 => {
                self.name("VOTE", Unit::Logic);
                self.takes_predicate(87);
                Exchange::Vote(self.choice(72, 2, &["ALL", "ANY", "EQ"])?)
            }
            0x3a1 => {
                self.name("MATCH", Unit::Function);
                let wants_all = self.choice(79, 1, &["ALL", "ANY"])? == 0;
                let is_wide = self.flag(73, "U64");
                self.takes_register(24, 1 + u8::from(is_wide));
                Exchange::Match { wants_all }
            }
            0x3c4 => {
                self.name("REDUX", Unit::Function);
                self.gives_uniform(1);
                self.takes_register(24, 1);
                let operation = self.choice(78, 3, &["AND", "OR", "XOR", "SUM", "MIN", "MAX"])?;
                return Some(Op::Exchange(Exchange::Reduce(operation, self.flag(73, "S32"))));
            }
            _ => return None,
        };
        self.gives(1);
        self.gives_predicate(81);
        Some(Op::Exchange(exchange))
    }

    fn matrix(&mut self) -> Option<Matrix> {
        let opcode = self.field(0, 12);
        let named = |name| Type::named(name);
        let (rows, depth, sum, left, right) = match opcode {
            0x83b | 0x844 => {
                self.name(if opcode == 0x83b { "LDSM.16" } else { "STSM.16" }, Unit::Memory);
                let transposes = self.choice(78, 1, &["M88", "MT88"])? == 1;
                let count = 1 << self.choice(72, 2, &["", "2", "4"])?;
                self.takes_address(Place::Shared, None);
                if opcode == 0x83b {
                    self.gives(count)
                } else {
                    self.takes_register(32, count)
                }
                return Some(if opcode == 0x83b { Matrix::Load { transposes } } else { Matrix::Store { transposes } });
            }
            0x23a => {
                self.name("MOVM.16.MT88", Unit::Memory);
                self.gives(1);
                self.takes_register(24, 1);
                return Some(Matrix::Transpose);
            }
            0x23c => {
                let depth = if self.bit(78) { 4 } else { 8 << self.field(75, 1) };
                let is_long = depth == 16 || (depth == 8 && self.bit(83));
                self.name(&format!("HMMA.168{depth}"), Unit::Tensor(if is_long { 24 } else { 16 }));
                let sum = named(["f16", "f32"][usize::from(self.choice(76, 1, &["F16", "F32"])?)])?;
                let factor = named(["f16", "bf16", "tf32"][usize::from(self.choice(82, 2, &["", "BF16", "TF32"])?)])?;
                (16, depth, sum, factor, factor)
            }
            0x237 => {
                let (rows, depth) = (8 << self.field(86, 1), 16 << self.field(75, 1));
                let cycles = if depth == 32 {
                    24
                } else if rows == 16 {
                    16
                } else {
                    13
                };
                self.name(&format!("IMMA.{rows}8{depth}"), Unit::Tensor(cycles));
                let [left, right] = [76, 78].map(|at| integer_type(self.choice(at, 1, &["U8", "S8"]) == Some(1), 8));
                (rows, depth, integer_type(true, 32), left, right)
            }
            0x23f if self.field(72, 8) == 0 => {
                self.name("DMMA.8x8x4", Unit::Function);
                (8, 4, Type::F64, Type::F64, Type::F64)
            }
            _ => return None,
        };
        let words = |elements: u32, ty: Type| {
            Some((elements * ty.width() / 1024) as u8).filter(|words| (1..=4).contains(words))
        };
        let (rows_count, depth_count) = (u32::from(rows), u32::from(depth));
        self.gives(words(rows_count * 8, sum)?);
        self.takes_register(24, words(rows_count * depth_count, left)?);
        self.takes_register(32, words(depth_count * 8, right)?);
        self.takes_register(64, words(rows_count * 8, sum)?);
        Some(Matrix::Multiply { rows, depth, sum, left, right, saturates: opcode == 0x237 && self.flag(82, "SAT") })
    }

    /// `distance` is in bytes, from the next instruction.
    fn takes_target(&mut self, distance: i64) {
        self.takes(Operand::Target((self.at + 1).wrapping_add_signed(distance as isize / INSTRUCTION_BYTES as isize)));
    }

    fn takes_branch_target(&mut self) {
        self.takes_target(self.signed_field(34, 48) << 10 | i64::from(self.field(16, 8)) << 2);
    }

    fn flow(&mut self) -> Option<Flow> {
        let opcode = self.field(0, 12);
        let meet = Flow::Meet { is_exclusive: self.bit(85), is_collective: self.bit(86) };
        let (name, flow) = match opcode {
            0x947 if self.field(32, 2) == 0 => ("BRA", Flow::Branch),
            0x947 if self.field(32, 2) == 2 => ("BRA.DIV", Flow::BranchIfSplit),
            0x944 | 0x344 => ("CALL.REL.NOINC", Flow::Call),
            0x343 => ("CALL.ABS.NOINC", Flow::CallDriver),
            0x950 => ("RET.REL.NODEC", Flow::Return),
            0x94d => ("EXIT", Flow::Exit),
            0x946 => ("YIELD", Flow::Yield),
            0x35d | 0x95d => ("NANOSLEEP", Flow::Yield),
            0x945 => ("BSSY", Flow::StartRegion),
            0x941 => ("BSYNC", Flow::EndRegion),
            0x948 => ("WARPSYNC.ALL", meet),
            0x348 => ("WARPSYNC", meet),
            _ => return self.flow_without_condition(),
        };
        self.name(name, Unit::Branch);
        match opcode {
            0x947 if flow == Flow::BranchIfSplit => {
                self.takes(Operand::Uniform(self.field(24, 6) as u8, 1, Marks::default()))
            }
            0x344 | 0x343 | 0x950 => self.takes_register(24, 2),
            0x35d => self.takes_register(32, 1),
            0x95d => self.takes_field(32, 32),
            0x945 | 0x941 => self.takes(Operand::Convergence(self.field(16, 4) as u8)),
            0x348 => self.takes_register(24, 1),
            _ => {}
        }
        match opcode {
            0x947 | 0x944 | 0x344 | 0x950 => self.takes_branch_target(),
            0x945 => self.takes_target(self.signed_field(32, 32)),
            0x348 if !self.flag(85, "EXCLUSIVE") && self.flag(86, "COLLECTIVE") => self.takes_branch_target(),
            _ => {}
        }
        // A second condition is not known.
        (self.field(87, 4) == 7).then_some(flow)
    }

    fn flow_without_condition(&mut self) -> Option<Flow> {
        let opcode = self.field(0, 12);
        Some(match opcode {
            0x95c => {
                self.name("BPT.TRAP", Unit::Logic);
                Flow::Trap
            }
            0x94e => {
                self.name("LEPC", Unit::Logic);
                self.gives(2);
                self.takes_target(self.signed_field(24, 58));
                Flow::NextAddress
            }
            0x355 => {
                self.name("BMOV.32.CLEAR", Unit::Function);
                self.gives(1);
                self.takes(Operand::Convergence(self.field(24, 4) as u8));
                Flow::SaveConvergence
            }
            0x356 => {
                self.name("BMOV.32", Unit::Function);
                self.takes(Operand::Convergence(self.field(24, 4) as u8));
                self.takes_register(32, 1);
                Flow::RestoreConvergence
            }
            0x31c => {
                self.name("B2R.RESULT", Unit::Memory);
                self.gives(1);
                self.gives_predicate(81);
                Flow::BarrierResult
            }
            0x31d | 0x51d | 0x91d | 0xb1d => {
                self.name("BAR", Unit::Memory);
                let kind = self.choice(77, 2, &["SYNC", "ARV", "RED"])?;
                let reduction = if kind == 2 { Some(self.choice(74, 2, &["POPC", "AND", "OR"])?) } else { None };
                if self.bit(11) {
                    self.takes_field(54, 4)
                } else {
                    self.takes_register(32, 1)
                }
                if matches!(opcode, 0x51d | 0xb1d) {
                    self.takes_field(42, 12)
                } else {
                    self.takes_register(32, 1)
                }
                if kind == 2 {
                    self.takes_predicate(87);
                }
                Flow::Barrier { waits: kind != 1, reduction }
            }
            _ => return None,
        })
    }
}
