//! Random types, constants and expressions.

use std::fmt;

use fastrand::Rng;

use super::{REGION, Writer, put, value};

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    is_float: bool,
    bits: u32,
    /// 1 for a scalar.
    lanes: u32,
}

impl Type {
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const F32: Self = Self { is_float: true, bits: 32, lanes: 1 };

    pub const fn int(bits: u32) -> Self {
        Self { is_float: false, bits, lanes: 1 }
    }

    pub fn any(random: &mut Rng) -> Self {
        let mut pick = |choices: &[u32]| choices[random.usize(..choices.len())];
        match pick(&[0, 0, 0, 0, 0, 1, 1, 2, 2, 3, 4]) {
            0 => Self::int(pick(&[1, 8, 8, 16, 16, 32, 64, 64, 64])),
            1 => Self::int(pick(&[3, 7, 13, 24, 33, 48, 65, 96, 128, 128, 200])),
            2 => Self { is_float: true, bits: pick(&[16, 32, 32, 64]), lanes: 1 },
            3 => Self { is_float: false, bits: pick(&[8, 16, 32, 64]), lanes: pick(&[2, 3, 4]) },
            _ => Self { is_float: true, bits: pick(&[16, 32]), lanes: pick(&[2, 4]) },
        }
    }

    pub fn with_narrow_lanes(random: &mut Rng) -> Self {
        let bits = random.choice([1, 1, 1, 2, 4, 5]).unwrap();
        Self { is_float: false, bits, lanes: random.choice([2, 3, 4, 4, 8]).unwrap() }
    }

    /// The bytes that it takes in memory, unless some of their bits would be unspecified or no region can hold them.
    pub fn bytes(self) -> Option<usize> {
        let bytes = (self.bits * self.lanes / 8) as usize;
        (self.bits.is_multiple_of(8) && bytes <= REGION).then_some(bytes)
    }

    fn lane(self) -> Self {
        Self { lanes: 1, ..self }
    }

    /// An `i1` for each lane, as a comparison gives.
    fn mask_type(self) -> Self {
        Self { lanes: self.lanes, ..Self::I1 }
    }

    /// As the name of an intrinsic has it.
    fn suffix(self) -> String {
        let lanes = if self.lanes == 1 { String::new() } else { format!("v{}", self.lanes) };
        format!("{lanes}{}{}", if self.is_float { 'f' } else { 'i' }, self.bits)
    }

    /// The greatest signed number that fits, up to that of 128 bits.
    fn greatest(self) -> i128 {
        i128::MAX >> 128u32.saturating_sub(self.bits)
    }

    fn lanes_of(self, mut lane: impl FnMut() -> String) -> String {
        if self.lanes == 1 {
            return lane();
        }
        let lanes: Vec<_> = (0..self.lanes).map(|_| format!("{} {}", self.lane(), lane())).collect();
        format!("<{}>", lanes.join(", "))
    }

    pub fn number(self, number: i128) -> String {
        let unused = 128u32.saturating_sub(self.bits);
        self.lanes_of(|| (number << unused >> unused).to_string())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { lanes: 2.., .. } => write!(out, "<{} x {}>", self.lanes, self.lane()),
            Self { is_float: false, bits, .. } => write!(out, "i{bits}"),
            Self { bits: 16, .. } => out.write_str("half"),
            Self { bits: 32, .. } => out.write_str("float"),
            _ => out.write_str("double"),
        }
    }
}

const CONDITIONS: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
const FLOAT_CONDITIONS: [&str; 14] =
    ["oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "ule", "ugt", "uge", "uno"];

impl Writer {
    pub(super) fn ty(&mut self) -> Type {
        if self.chance(12) { Type::any(&mut self.random) } else { self.types[self.random.usize(..self.types.len())] }
    }

    pub(super) fn constant(&mut self, ty: Type) -> String {
        ty.lanes_of(|| if ty.is_float { self.float_constant(ty.bits) } else { ty.lane().number(self.number(ty)) })
    }

    fn number(&mut self, ty: Type) -> i128 {
        let power = 1i128 << self.random.u32(..ty.bits.min(128));
        match self.random.u32(..10) {
            0..4 => self.random.i128(-2..9),
            4 => power,
            5 => power.wrapping_sub(1),
            6 => power.wrapping_neg(),
            7 => ty.greatest().wrapping_add(self.random.i128(-1..3)),
            8 => self.random.i128(..),
            _ => self.random.i128(-300..300),
        }
    }

    fn float_constant(&mut self, bits: u32) -> String {
        let subnormal = f64::from(f32::from_bits(1));
        let edges = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, 2.5, -1.5, 4294967296.0, subnormal, f64::INFINITY, f64::NAN];
        let double = if self.chance(4) { self.random.f64() * 200.0 - 100.0 } else { self.pick(&edges) };
        match bits {
            16 => {
                format!("0xH{:04X}", self.pick(&[0, 0x8000, 0x3C00, 0xBC00, 0x4000, 1, 0x7BFF, 0x7C00, 0x7E00, 0x3555]))
            }
            32 => format!("0x{:016X}", f64::from(double as f32).to_bits()),
            _ => format!("0x{:016X}", double.to_bits()),
        }
    }

    /// The bits of a NaN are unspecified, so none may reach memory or an integer.
    pub(super) fn without_nan(&mut self, ty: Type, x: String) -> String {
        if !ty.is_float {
            return x;
        }
        let is_nan = value!(self, "fcmp uno {ty} {x}, {x}");
        value!(self, "select {} {is_nan}, {ty} zeroinitializer, {ty} {x}", ty.mask_type())
    }

    /// All the bits of a value, folded into 32.
    pub(super) fn low_bits(&mut self, ty: Type, x: String) -> String {
        let whole = Type::int(ty.bits * ty.lanes);
        let mut x = self.without_nan(ty, x);
        if ty != whole {
            x = value!(self, "bitcast {ty} {x} to {whole}");
        }
        for shift in [128, 64, 32].into_iter().filter(|&shift| shift < whole.bits) {
            let high = value!(self, "lshr {whole} {x}, {shift}");
            x = value!(self, "add {whole} {x}, {high}");
        }
        self.convert(whole, x, Type::I32)
    }

    /// Sometimes it repeats the choices of an earlier expression, which gives the passes something to merge.
    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> String {
        let seed = match self.random.choice(&self.seeds).filter(|_| self.random.u32(..5) == 0) {
            Some(&earlier) => earlier,
            None => self.random.u64(..),
        };
        self.seeds.push(seed);
        let outer = std::mem::replace(&mut self.random, Rng::with_seed(seed));
        let result = self.operand(ty, depth);
        self.random = outer;
        result
    }

    pub(super) fn condition(&mut self) -> String {
        self.comparison(Type::I1, 1)
    }

    fn operand(&mut self, ty: Type, depth: u32) -> String {
        if depth == 0 || self.chance(6) {
            return self.leaf(ty);
        }
        let depth = depth - 1;
        let result = match self.random.u32(..16) {
            0 | 1 => {
                let from = self.ty();
                let x = self.operand(from, depth);
                self.convert(from, x, ty)
            }
            2 => self.select(ty, depth),
            3 if self.chance(2) => self.phi(ty, depth),
            4 | 5 if ty.lanes > 1 => self.shuffle(ty, depth),
            _ if ty.is_float => self.float_operation(ty, depth),
            4..10 if ty.bits == 1 => self.comparison(ty, depth),
            6 | 7 => self.integer_intrinsic(ty, depth),
            8 if ty.bits >= 8 => self.exact_operation(ty, depth),
            9 | 11 if ty.bits > 1 => self.division(ty, depth),
            10 if ty.bits > 1 => self.bounded(ty, depth),
            _ => self.integer_operation(ty, depth),
        };
        self.scope.values.push((ty, result.clone()));
        result
    }

    fn leaf(&mut self, ty: Type) -> String {
        let kind = self.random.u32(..10);
        let mut known = self.scope.values.clone();
        if kind == 0 {
            return self.constant(ty);
        }
        if kind < 3 {
            let from = if ty.bytes().is_some() { ty } else { Type::I32 };
            let loaded = self.load(from);
            return self.convert(from, loaded, ty);
        }
        let is_variable = kind < 7 && !self.variables.is_empty();
        if is_variable {
            known.clone_from(&self.variables);
        }
        if known.iter().any(|(from, _)| *from == ty) && !self.chance(5) {
            known.retain(|(from, _)| *from == ty);
        }
        let (from, name) = self.pick(&known);
        let x = if is_variable { value!(self, "load {from}, ptr {name}") } else { name };
        self.convert(from, x, ty)
    }

    fn operands(&mut self, ty: Type, depth: u32) -> (String, String) {
        let x = self.operand(ty, depth);
        match self.random.u32(..16) {
            0..7 => (x, self.constant(ty)),
            7 => (self.constant(ty), x),
            8 => (x.clone(), x),
            _ => (x, self.operand(ty, depth)),
        }
    }

    fn convert(&mut self, from: Type, x: String, to: Type) -> String {
        if from == to {
            return x;
        }
        if from.bits * from.lanes == to.bits * to.lanes && self.chance(2) {
            let x = self.without_nan(from, x);
            return value!(self, "bitcast {from} {x} to {to}");
        }
        if from.lanes != to.lanes {
            return self.change_lanes(from, x, to);
        }
        let cast = match (from.is_float, to.is_float, from.bits < to.bits) {
            (false, false, true) => self.pick(&["zext", "sext"]),
            (false, false, false) => "trunc",
            (true, true, true) => "fpext",
            (true, true, false) => "fptrunc",
            (false, true, _) => self.pick(&["uitofp", "sitofp"]),
            (true, false, _) => {
                let name = format!("llvm.{}.sat.{}.{}", self.pick(&["fptosi", "fptoui"]), to.suffix(), from.suffix());
                return self.call(to, &name, &[(from, &x)]);
            }
        };
        value!(self, "{cast} {from} {x} to {to}")
    }

    fn change_lanes(&mut self, from: Type, x: String, to: Type) -> String {
        if from.lanes == 1 {
            let lane = self.convert(from, x, to.lane());
            let others = self.constant(to);
            let index = self.lane_index(to);
            return value!(self, "insertelement {to} {others}, {} {lane}, i32 {index}", to.lane());
        }
        let lane = if !from.is_float && self.chance(3) {
            let name = format!("llvm.vector.reduce.{}.{}", self.pick(&["add", "xor", "smax", "umin"]), from.suffix());
            self.call(from.lane(), &name, &[(from, &x)])
        } else {
            let index = self.lane_index(from);
            value!(self, "extractelement {from} {x}, i32 {index}")
        };
        self.convert(from.lane(), lane, to)
    }

    fn lane_index(&mut self, ty: Type) -> String {
        if self.chance(4) { value!(self, "urem i32 %n, {}", ty.lanes) } else { self.random.u32(..ty.lanes).to_string() }
    }

    fn shuffle(&mut self, ty: Type, depth: u32) -> String {
        let (x, y) = self.operands(ty, depth);
        let index_type = Type { lanes: ty.lanes, ..Type::I32 };
        let mask = index_type.lanes_of(|| self.random.u32(..2 * ty.lanes).to_string());
        value!(self, "shufflevector {ty} {x}, {ty} {y}, {index_type} {mask}")
    }

    fn comparison(&mut self, result: Type, depth: u32) -> String {
        let mut ty = Type { lanes: result.lanes, ..self.ty() };
        if ty.bits == 1 && self.chance(2) {
            ty.bits = 32;
        }
        let (x, y) = self.operands(ty, depth);
        self.compare(ty, &x, &y)
    }

    fn compare(&mut self, ty: Type, x: &str, y: &str) -> String {
        if ty.is_float {
            value!(self, "fcmp {} {ty} {x}, {y}", self.pick(&FLOAT_CONDITIONS))
        } else {
            value!(self, "icmp {} {ty} {x}, {y}", self.pick(&CONDITIONS))
        }
    }

    fn select(&mut self, ty: Type, depth: u32) -> String {
        let (x, y) = self.operands(ty, depth);
        let test = if self.chance(2) { self.compare(ty, &x, &y) } else { self.comparison(ty.mask_type(), depth) };
        value!(self, "select {} {test}, {ty} {x}, {ty} {y}", ty.mask_type())
    }

    fn phi(&mut self, ty: Type, depth: u32) -> String {
        let test = self.comparison(Type::I1, 0);
        let arms = [0; 2].map(|_| self.name("arm"));
        let join = self.name("join");
        put!(self, "br i1 {test}, label %{}, label %{}", arms[0], arms[1]);
        let [one, other] = arms.map(|arm| {
            self.start(&arm);
            let result = self.nested(|writer| writer.operand(ty, depth));
            let last = self.name("from");
            self.go_on_at(&last);
            put!(self, "br label %{join}");
            format!("[ {result}, %{last} ]")
        });
        self.start(&join);
        value!(self, "phi {ty} {one}, {other}")
    }

    fn integer_operation(&mut self, ty: Type, depth: u32) -> String {
        let operation = self.pick(&["add", "add", "sub", "mul", "and", "and", "or", "xor", "shl", "lshr", "ashr"]);
        let (x, mut y) = self.operands(ty, depth);
        if matches!(operation, "shl" | "lshr" | "ashr") {
            y = if ty.bits > 1 && self.chance(3) {
                value!(self, "urem {ty} {y}, {}", ty.number(ty.bits.into()))
            } else {
                ty.number(self.random.u32(..ty.bits).into())
            };
        }
        value!(self, "{operation} {ty} {x}, {y}")
    }

    /// An operation with a poison flag that holds, or is violated only where the result goes unused.
    fn exact_operation(&mut self, ty: Type, depth: u32) -> String {
        let x = self.operand(ty, depth);
        let amount = self.random.i128(1..6);
        let operation = self.pick(&["add", "mul", "shl"]);
        let step = ty.number(amount);
        let safe = ty.greatest() >> 5;
        if self.chance(2) {
            let small = value!(self, "and {ty} {x}, {}", ty.number(safe >> self.random.u32(..ty.bits.min(128) - 6)));
            return value!(self, "{operation} {} {ty} {small}, {step}", self.pick(&["nsw", "nuw", "nuw nsw"]));
        }
        let flagged = value!(self, "{operation} {} {ty} {x}, {step}", self.pick(&["nsw", "nuw"]));
        let fits = value!(self, "icmp ult {ty} {x}, {}", ty.number(safe));
        let other = if self.chance(2) { value!(self, "{operation} {ty} {x}, {step}") } else { self.leaf(ty) };
        value!(self, "select {} {fits}, {ty} {flagged}, {ty} {other}", ty.mask_type())
    }

    /// A value whose range a pass can tell.
    fn bounded(&mut self, ty: Type, depth: u32) -> String {
        let bits = self.pick(&[1, 4, 8, 16, 31, 32, 32]).min(ty.bits - 1);
        let x = self.operand(ty, depth);
        let narrow = Type { bits, ..ty };
        let low = self.convert(ty, x, narrow);
        self.convert(narrow, low, ty)
    }

    fn division(&mut self, ty: Type, depth: u32) -> String {
        let x = if self.chance(2) { self.bounded(ty, depth) } else { self.operand(ty, depth) };
        let mask_type = ty.mask_type();
        // The divisor is neither 0 nor -1.
        let y = match self.random.u32(..3) {
            0 => self.constant(ty),
            1 => self.bounded(ty, depth),
            _ => self.operand(ty, depth),
        };
        let next = value!(self, "add {ty} {y}, {}", ty.number(1));
        let is_unsafe = value!(self, "icmp ult {ty} {next}, {}", ty.number(2));
        let y = value!(
            self,
            "select {mask_type} {is_unsafe}, {ty} {}, {ty} {y}",
            ty.number(if ty.bits > 2 { 3 } else { 1 })
        );
        let sign = self.pick(&['u', 's']);
        let result = value!(self, "{sign}{} {ty} {x}, {y}", self.pick(&["div", "rem"]));
        if self.chance(3) {
            let other = value!(self, "{sign}{} {ty} {x}, {y}", self.pick(&["div", "rem"]));
            return value!(self, "add {ty} {result}, {other}");
        }
        result
    }

    fn integer_intrinsic(&mut self, ty: Type, depth: u32) -> String {
        let (x, y) = self.operands(ty, depth);
        let suffix = ty.suffix();
        let (names, arguments): (&[&str], &[(Type, &str)]) = match self.random.u32(..8) {
            0 => (&["abs", "ctlz", "cttz"], &[(ty, &x), (Type::I1, "false")]),
            1 if ty.bits.is_multiple_of(16) => (&["bswap", "bitreverse"], &[(ty, &x)]),
            1 | 2 => (&["ctpop", "bitreverse"], &[(ty, &x)]),
            3 => (&["fshl", "fshr"], &[(ty, &x), (ty, &self.leaf(ty)), (ty, &y)]),
            4 => (&["uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"], &[(ty, &x), (ty, &y)]),
            5 => {
                let name = self.pick(&["uadd", "sadd", "usub", "ssub", "umul", "smul"]);
                let name = format!("llvm.{name}.with.overflow.{suffix}");
                let pair = format!("{{ {ty}, {} }}", ty.mask_type());
                self.declarations.insert(format!("{pair} @{name}({ty}, {ty})"));
                let both = value!(self, "call {pair} @{name}({ty} {x}, {ty} {y})");
                let [result, overflows] = [0, 1].map(|field| value!(self, "extractvalue {pair} {both}, {field}"));
                return value!(self, "select {} {overflows}, {ty} {x}, {ty} {result}", ty.mask_type());
            }
            _ => (&["smin", "smax", "umin", "umax"], &[(ty, &x), (ty, &y)]),
        };
        let name = format!("llvm.{}.{suffix}", self.pick(names));
        self.call(ty, &name, arguments)
    }

    fn float_operation(&mut self, ty: Type, depth: u32) -> String {
        let (x, y) = self.operands(ty, depth);
        let (names, arguments): (&[&str], &[(Type, &str)]) = match self.random.u32(..12) {
            0 => return value!(self, "fneg {ty} {x}"),
            1 | 2 => (&["fabs", "sqrt", "floor", "ceil", "trunc", "rint", "round"], &[(ty, &x)]),
            3 => (&["minimum", "maximum"], &[(ty, &x), (ty, &y)]),
            // These two may give a NaN for a signalling one, which memory can hold.
            4 => (&["minnum", "maxnum", "copysign"], &[(ty, &self.without_nan(ty, x)), (ty, &self.without_nan(ty, y))]),
            5 => (&["fma"], &[(ty, &x), (ty, &y), (ty, &self.leaf(ty))]),
            _ => return value!(self, "{} {ty} {x}, {y}", self.pick(&["fadd", "fadd", "fsub", "fmul", "fmul", "fdiv"])),
        };
        let name = format!("llvm.{}.{}", self.pick(names), ty.suffix());
        self.call(ty, &name, arguments)
    }
}
