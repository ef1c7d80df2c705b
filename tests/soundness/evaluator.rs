//! Evaluates straight-line integer IR as LLVM's language reference defines it. It shares no code with the compiler.
//!
//! It works on exact numbers and then wraps them, where the compiler works on bits.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Bits(u64),
    /// A flag's promise was broken, or a shift was too long.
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

/// What an instruction promises.
#[derive(Clone, Copy, Default)]
pub struct Promises {
    pub nsw: bool,
    pub nuw: bool,
    /// `exact`, `disjoint` or `nneg`, whichever the operation can have.
    pub other: bool,
}

/// An operation on operands of `width` bits, for a result of `to` bits.
pub fn operate(name: &str, promises: Promises, width: u32, to: u32, operands: [u64; 3]) -> Outcome {
    let [a, b, c] = operands.map(i128::from);
    let [sa, sb, _] = operands.map(|bits| signed(bits, width));
    let (size, bit) = (i128::from(width), |index: u32| a >> index & 1);
    let is_division = matches!(name, "udiv" | "urem" | "sdiv" | "srem");
    if is_division && (b == 0 || (name.starts_with('s') && sa / sb == 1 << (width - 1))) {
        return Outcome::Undefined;
    }
    if matches!(name, "shl" | "lshr" | "ashr") && b >= size {
        return Outcome::Poison;
    }
    let both = |exact: &dyn Fn(i128, i128) -> i128, by: i128| {
        let result = wrap(exact(a, b), to);
        let breaks =
            promises.nuw && exact(a, b) != result.into() || promises.nsw && exact(sa, by) != signed(result, to);
        (result.into(), breaks)
    };
    let (result, breaks): (i128, bool) = match name {
        "add" => both(&|x, y| x + y, sb),
        "sub" => both(&|x, y| x - y, sb),
        "mul" => both(&i128::wrapping_mul, sb),
        "shl" => both(&|x, y| x << y, b),
        "trunc" => both(&|x, _| x, 0),
        "udiv" => (a / b, promises.other && a % b != 0),
        "sdiv" => (sa / sb, promises.other && sa % sb != 0),
        "lshr" => (a.div_euclid(1 << b), promises.other && a % (1 << b) != 0),
        "ashr" => (sa.div_euclid(1 << b), promises.other && a % (1 << b) != 0),
        "or" => (a | b, promises.other && a & b != 0),
        "zext" => (a, promises.other && sa < 0),
        _ => {
            let result = match name {
                "urem" => a % b,
                "srem" => sa % sb,
                "and" => a & b,
                "xor" => a ^ b,
                "sext" => sa,
                "umin" => a.min(b),
                "umax" => a.max(b),
                "smin" => sa.min(sb),
                "smax" => sa.max(sb),
                "mulhi.u" => a.wrapping_mul(b) >> width,
                "mulhi.s" => (sa * sb) >> width,
                "abs" => sa.abs(),
                "ctpop" => (0..width).map(bit).sum(),
                "cttz" => (0..width).take_while(|&index| bit(index) == 0).count() as i128,
                "ctlz" => (0..width).rev().take_while(|&index| bit(index) == 0).count() as i128,
                "bitreverse" => (0..width).fold(0, |reversed, index| reversed * 2 + bit(index)),
                "fshl" => a << (c % size) | b >> (size - c % size),
                "fshr" => a << (size - c % size) | b >> (c % size),
                "uadd.sat" => (a + b).min((1 << width) - 1),
                "usub.sat" => (a - b).max(0),
                "sadd.sat" => (sa + sb).clamp(-1 << (width - 1), (1 << (width - 1)) - 1),
                "ssub.sat" => (sa - sb).clamp(-1 << (width - 1), (1 << (width - 1)) - 1),
                "eq" => (a == b).into(),
                "ne" => (a != b).into(),
                "ult" => (a < b).into(),
                "ule" => (a <= b).into(),
                "ugt" => (a > b).into(),
                "uge" => (a >= b).into(),
                "slt" => (sa < sb).into(),
                "sle" => (sa <= sb).into(),
                "sgt" => (sa > sb).into(),
                "sge" => (sa >= sb).into(),
                _ => panic!("the evaluator does not know `{name}`"),
            };
            (result, false)
        }
    };
    if breaks { Outcome::Poison } else { Outcome::Bits(wrap(result, to)) }
}

#[derive(Clone, Copy)]
enum Operand {
    Constant(u64),
    /// Of a parameter or an instruction.
    Result(usize),
}

struct Step<'t> {
    name: &'t str,
    promises: Promises,
    width: u32,
    to: u32,
    operands: [Operand; 3],
}

/// A function of `%p0` and `%p1`, with one block.
pub struct Function<'t>(Vec<Step<'t>>);

impl<'t> Function<'t> {
    pub fn parse(text: &'t str) -> Self {
        let mut names = vec!["%p0", "%p1"];
        let mut step = |line: &'t str| {
            let (result, line) = line.split_once(" = ").unwrap_or(("", line));
            let (mut step, mut count, mut width) = (Step::default(), 0, 0);
            for word in line.split([' ', ',', '(', ')']).filter(|word| !word.is_empty()) {
                let operand = match word {
                    "true" | "false" => Some(Operand::Constant((word == "true").into())),
                    _ if word.starts_with('%') => names.iter().position(|name| *name == word).map(Operand::Result),
                    _ => word.parse().ok().map(|number| Operand::Constant(wrap(number, width))),
                };
                match (operand, word, word.strip_prefix('i').and_then(|bits| bits.parse().ok())) {
                    (Some(operand), ..) => {
                        step.width = if count == 0 { width } else { step.width };
                        step.operands[count] = operand;
                        count += 1;
                    }
                    (.., Some(bits)) => width = bits,
                    (_, "call" | "void" | "icmp" | "to", _) => {}
                    (_, "nsw", _) => step.promises.nsw = true,
                    (_, "nuw", _) => step.promises.nuw = true,
                    (_, "exact" | "disjoint" | "nneg", _) => step.promises.other = true,
                    _ => step.name = word.strip_prefix("@llvm.").map_or(word, |it| it.split(".i").next().unwrap()),
                }
            }
            step.to = if line.contains(" to ") { width } else { step.width };
            names.push(result);
            step
        };
        Self(text.lines().filter_map(|line| line.strip_prefix("  ")).map(&mut step).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn call(&self, arguments: [u64; 2], results: &mut Vec<Outcome>) -> Outcome {
        use Outcome::{Bits, Poison, Undefined};
        results.clear();
        results.extend(arguments.map(Bits));
        for step in &self.0 {
            let operands = step.operands.map(|operand| match operand {
                Operand::Constant(bits) => Bits(bits),
                Operand::Result(index) => results[index],
            });
            results.push(match (step.name, operands) {
                ("ret", [result, ..]) => return result,
                ("assume", [Bits(1), ..]) => Poison,
                ("assume", _) | ("udiv" | "sdiv" | "urem" | "srem", [_, Poison | Bits(0), _]) => Undefined,
                // Poison may be the least number, which has no quotient by -1.
                ("sdiv" | "srem", [Poison, Bits(divisor), _]) if signed(divisor, step.width) == -1 => Undefined,
                ("select", [Bits(test), one, other]) => [other, one][test as usize],
                // To Heddle, poison is some value, so a truth that decides the result hides it as a select does.
                ("and", [Bits(0), Poison, _] | [Poison, Bits(0), _]) if step.width == 1 => Bits(0),
                ("or", [Bits(1), Poison, _] | [Poison, Bits(1), _]) if step.width == 1 && !step.promises.other => {
                    Bits(1)
                }
                (_, [Bits(a), Bits(b), Bits(c)]) => operate(step.name, step.promises, step.width, step.to, [a, b, c]),
                _ => Poison,
            });
            if results.last() == Some(&Undefined) {
                break;
            }
        }
        Undefined
    }
}

impl Default for Step<'_> {
    fn default() -> Self {
        Self { name: "", promises: Promises::default(), width: 0, to: 0, operands: [Operand::Constant(0); 3] }
    }
}
