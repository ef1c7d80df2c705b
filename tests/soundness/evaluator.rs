//! Evaluates straight-line integer IR as LLVM's language reference defines it. It shares no code with the compiler.
//!
//! It works on exact numbers and then wraps them, where the compiler works on bits.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Bits(u64),
    /// A poison flag was violated, or a shift was too long.
    Poison,
    /// The program has no meaning, as after a division by zero.
    Undefined,
}

pub const CONDITIONS: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

pub fn wrap(number: i128, width: u32) -> u64 {
    (number & ((1 << width) - 1)) as u64
}

pub fn signed(bits: u64, width: u32) -> i128 {
    i128::from(bits) - (i128::from(bits >> (width - 1)) << width)
}

/// The flags that make an instruction's result poison where they do not hold.
#[derive(Clone, Copy, Default)]
pub struct PoisonFlags {
    pub nsw: bool,
    pub nuw: bool,
    /// `exact`, `disjoint` or `nneg`, whichever the operation can have.
    pub other: bool,
}

/// An operation on operands of `width` bits, for a result of `to` bits.
pub fn operate(name: &str, flags: PoisonFlags, width: u32, to: u32, operands: [u64; 3]) -> Outcome {
    let [a, b, c] = operands.map(i128::from);
    let [signed_a, signed_b, _] = operands.map(|bits| signed(bits, width));
    let size = i128::from(width);
    let bit = |index: u32| a >> index & 1;
    let is_division = matches!(name, "udiv" | "urem" | "sdiv" | "srem");
    if is_division && (b == 0 || (name.starts_with('s') && signed_a / signed_b == 1 << (width - 1))) {
        return Outcome::Undefined;
    }
    if matches!(name, "shl" | "lshr" | "ashr") && b >= size {
        return Outcome::Poison;
    }
    // `signed_b` is the second operand as `nsw` reads it.
    let wrapping = |exact: &dyn Fn(i128, i128) -> i128, signed_b: i128| {
        let result = wrap(exact(a, b), to);
        let violates_nuw = flags.nuw && exact(a, b) != result.into();
        let violates_nsw = flags.nsw && exact(signed_a, signed_b) != signed(result, to);
        (result.into(), violates_nuw || violates_nsw)
    };
    let (result, is_poison): (i128, bool) = match name {
        "add" => wrapping(&|x, y| x + y, signed_b),
        "sub" => wrapping(&|x, y| x - y, signed_b),
        "mul" => wrapping(&i128::wrapping_mul, signed_b),
        "shl" => wrapping(&|x, y| x << y, b),
        "trunc" => wrapping(&|x, _| x, 0),
        "udiv" => (a / b, flags.other && a % b != 0),
        "sdiv" => (signed_a / signed_b, flags.other && signed_a % signed_b != 0),
        "lshr" => (a.div_euclid(1 << b), flags.other && a % (1 << b) != 0),
        "ashr" => (signed_a.div_euclid(1 << b), flags.other && a % (1 << b) != 0),
        "or" => (a | b, flags.other && a & b != 0),
        "zext" => (a, flags.other && signed_a < 0),
        _ => {
            let result = match name {
                "urem" => a % b,
                "srem" => signed_a % signed_b,
                "and" => a & b,
                "xor" => a ^ b,
                "sext" => signed_a,
                "umin" => a.min(b),
                "umax" => a.max(b),
                "smin" => signed_a.min(signed_b),
                "smax" => signed_a.max(signed_b),
                "mulhi.u" => a.wrapping_mul(b) >> width,
                "mulhi.s" => (signed_a * signed_b) >> width,
                "abs" => signed_a.abs(),
                "ctpop" => (0..width).map(bit).sum(),
                "cttz" => (0..width).take_while(|&index| bit(index) == 0).count() as i128,
                "ctlz" => (0..width).rev().take_while(|&index| bit(index) == 0).count() as i128,
                "bitreverse" => (0..width).fold(0, |reversed, index| reversed * 2 + bit(index)),
                "fshl" => a << (c % size) | b >> (size - c % size),
                "fshr" => a << (size - c % size) | b >> (c % size),
                "uadd.sat" => (a + b).min((1 << width) - 1),
                "usub.sat" => (a - b).max(0),
                "sadd.sat" => (signed_a + signed_b).clamp(-1 << (width - 1), (1 << (width - 1)) - 1),
                "ssub.sat" => (signed_a - signed_b).clamp(-1 << (width - 1), (1 << (width - 1)) - 1),
                "eq" => (a == b).into(),
                "ne" => (a != b).into(),
                "ult" => (a < b).into(),
                "ule" => (a <= b).into(),
                "ugt" => (a > b).into(),
                "uge" => (a >= b).into(),
                "slt" => (signed_a < signed_b).into(),
                "sle" => (signed_a <= signed_b).into(),
                "sgt" => (signed_a > signed_b).into(),
                "sge" => (signed_a >= signed_b).into(),
                _ => panic!("the evaluator does not know `{name}`"),
            };
            (result, false)
        }
    };
    if is_poison { Outcome::Poison } else { Outcome::Bits(wrap(result, to)) }
}

#[derive(Clone, Copy)]
enum Operand {
    Constant(u64),
    /// Of a parameter or an instruction.
    Result(usize),
}

#[derive(Default)]
struct Instruction<'t> {
    name: &'t str,
    flags: PoisonFlags,
    width: u32,
    to: u32,
    operands: [Operand; 3],
}

/// A function of `%p0` and `%p1`, with one block.
pub struct Function<'t>(Vec<Instruction<'t>>);

impl<'t> Function<'t> {
    pub fn parse(text: &'t str) -> Self {
        let mut names = vec!["%p0", "%p1"];
        let mut instructions = Vec::new();
        for line in text.lines().filter_map(|line| line.strip_prefix("  ")) {
            let (result, operation) = line.split_once(" = ").unwrap_or(("", line));
            instructions.push(Instruction::parse(operation, &names));
            names.push(result);
        }
        Self(instructions)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn call(&self, arguments: [u64; 2], results: &mut Vec<Outcome>) -> Outcome {
        use Outcome::{Bits, Poison, Undefined};
        results.clear();
        results.extend(arguments.map(Bits));
        for inst in &self.0 {
            let operands = inst.operands.map(|operand| match operand {
                Operand::Constant(bits) => Bits(bits),
                Operand::Result(index) => results[index],
            });
            results.push(match (inst.name, operands) {
                ("ret", [result, ..]) => return result,
                ("assume", [Bits(1), ..]) => Poison,
                ("assume", _) | ("udiv" | "sdiv" | "urem" | "srem", [_, Poison | Bits(0), _]) => Undefined,
                // Poison may be the least number, which has no quotient by -1.
                ("sdiv" | "srem", [Poison, Bits(divisor), _]) if signed(divisor, inst.width) == -1 => Undefined,
                ("select", [Bits(0), _, otherwise]) => otherwise,
                ("select", [Bits(_), then, _]) => then,
                // To Heddle, poison is some value, so an `i1` that decides the result hides it as a select does.
                ("and", [Bits(0), Poison, _] | [Poison, Bits(0), _]) if inst.width == 1 => Bits(0),
                ("or", [Bits(1), Poison, _] | [Poison, Bits(1), _]) if inst.width == 1 && !inst.flags.other => Bits(1),
                (_, [Bits(a), Bits(b), Bits(c)]) => operate(inst.name, inst.flags, inst.width, inst.to, [a, b, c]),
                _ => Poison,
            });
            if results.last() == Some(&Undefined) {
                break;
            }
        }
        Undefined
    }
}

impl Default for Operand {
    fn default() -> Self {
        Self::Constant(0)
    }
}

impl<'t> Instruction<'t> {
    /// `text` is without the result. `names` are those of the parameters and of the results so far.
    fn parse(text: &'t str, names: &[&str]) -> Self {
        let mut inst = Self::default();
        let mut operands = Vec::new();
        // That of the last type that was read.
        let mut width = 0;
        for word in text.split([' ', ',', '(', ')']).filter(|word| !word.is_empty()) {
            if let Some(operand) = Operand::parse(word, width, names) {
                if operands.is_empty() {
                    inst.width = width;
                }
                operands.push(operand);
            } else if let Some(Ok(bits)) = word.strip_prefix('i').map(str::parse) {
                width = bits;
            } else if let Some(intrinsic) = word.strip_prefix("@llvm.") {
                inst.name = intrinsic.split(".i").next().unwrap();
            } else {
                match word {
                    "call" | "void" | "icmp" | "to" => {}
                    "nsw" => inst.flags.nsw = true,
                    "nuw" => inst.flags.nuw = true,
                    "exact" | "disjoint" | "nneg" => inst.flags.other = true,
                    _ => inst.name = word,
                }
            }
        }
        inst.operands[..operands.len()].copy_from_slice(&operands);
        inst.to = if text.contains(" to ") { width } else { inst.width };
        inst
    }
}

impl Operand {
    fn parse(word: &str, width: u32, names: &[&str]) -> Option<Self> {
        match word {
            "true" => Some(Self::Constant(1)),
            "false" => Some(Self::Constant(0)),
            _ if word.starts_with('%') => names.iter().position(|name| *name == word).map(Self::Result),
            _ => Some(Self::Constant(wrap(word.parse().ok()?, width))),
        }
    }
}
