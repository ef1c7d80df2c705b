//! Arithmetic, comparisons and conversions. They mean what Rust's wrapping operations and `as` mean.

use super::body::Body;
use super::value::{Class, Type, Value};

/// A function of one float. From `Sin` on they need libdevice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Math {
    /// The square root.
    Sqrt,
    /// Rounds down.
    Floor,
    /// Rounds up.
    Ceil,
    /// Rounds towards zero.
    Trunc,
    /// Rounds to the nearest integer, and a tie to the even one.
    RoundEven,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// The hyperbolic tangent.
    Tanh,
    /// The power of e.
    Exp,
    /// The natural logarithm.
    Log,
}

/// How LLVM spells an operation for signed integers, unsigned ones, floats, Booleans and pointers; empty for none.
type Spellings = [&'static str; 5];

macro_rules! binary {
    ($($how:ident $name:ident $spellings:tt $doc:literal;)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $name(&self, left: impl Into<Value>, right: impl Into<Value>) -> Value {
            let left = left.into();
            let right = self.expect(right, left.ty);
            self.$how(self.spelling(stringify!($name), left.ty, $spellings), left, right)
        }
    )*};
}

impl Body<'_> {
    binary! {
        plain add ["add", "add", "fadd", "", ""] "The sum of two numbers of one type. Integers wrap.";
        plain sub ["sub", "sub", "fsub", "", ""] "The difference.";
        plain mul ["mul", "mul", "fmul", "", ""] "The product.";
        plain div ["sdiv", "udiv", "fdiv", "", ""] "The quotient. An integer one that does not exist is undefined.";
        plain rem ["srem", "urem", "frem", "", ""] "The remainder, which has the sign of `left`.";
        plain and ["and", "and", "", "and", ""] "The bits that are set in both.";
        plain or ["or", "or", "", "or", ""] "The bits that are set in either.";
        plain xor ["xor", "xor", "", "xor", ""] "The bits that differ.";
        shift shl ["shl", "shl", "", "", ""] "Shifts left, by `right` modulo the width.";
        shift shr ["ashr", "lshr", "", "", ""] "Shifts right, by `right` modulo the width. A signed type keeps its sign.";
        named min ["smin", "umin", "minnum", "", ""] "The smaller. A NaN loses to a number.";
        named max ["smax", "umax", "maxnum", "", ""] "The larger. A NaN loses to a number.";
        named pow ["", "", "pow", "", ""] "A float to the power of another. It needs libdevice.";
        compare equal ["icmp eq", "icmp eq", "fcmp oeq", "icmp eq", "icmp eq"] "`==`.";
        compare not_equal ["icmp ne", "icmp ne", "fcmp une", "icmp ne", "icmp ne"] "`!=`, which holds for a NaN.";
        compare less ["icmp slt", "icmp ult", "fcmp olt", "", "icmp ult"] "`<`.";
        compare less_equal ["icmp sle", "icmp ule", "fcmp ole", "", "icmp ule"] "`<=`.";
        compare greater ["icmp sgt", "icmp ugt", "fcmp ogt", "", "icmp ugt"] "`>`.";
        compare greater_equal ["icmp sge", "icmp uge", "fcmp oge", "", "icmp uge"] "`>=`.";
    }

    /// The negative of a float or a signed integer.
    #[track_caller]
    pub fn neg(&self, value: Value) -> Value {
        match self.spelling("neg", value.ty, ["sub", "", "fneg", "", ""]) {
            "fneg" => self.compute(value.ty, &[value], format_args!("fneg {}", value.typed())),
            _ => self.sub(Value::zero(value.ty), value),
        }
    }

    /// The magnitude of a float or a signed integer.
    #[track_caller]
    pub fn abs(&self, value: Value) -> Value {
        match self.spelling("abs", value.ty, ["abs", "", "fabs", "", ""]) {
            "abs" => self.overloaded("abs", &[value, false.into()]),
            _ => self.overloaded("fabs", &[value]),
        }
    }

    /// Flips each bit of an integer or a Boolean.
    #[track_caller]
    pub fn not(&self, value: Value) -> Value {
        let xor = self.spelling("not", value.ty, ["xor", "xor", "", "xor", ""]);
        self.plain(xor, value, self.convert(-1i64, value.ty))
    }

    /// `left * right + addend`, rounded once.
    #[track_caller]
    pub fn fma(&self, left: Value, right: impl Into<Value>, addend: impl Into<Value>) -> Value {
        let name = self.spelling("fma", left.ty, ["", "", "fma", "", ""]);
        self.overloaded(name, &[left, self.expect(right, left.ty), self.expect(addend, left.ty)])
    }

    /// A function of a float.
    #[track_caller]
    pub fn math(&self, function: Math, value: Value) -> Value {
        const NAMES: [&str; 10] = ["sqrt", "floor", "ceil", "trunc", "roundeven", "sin", "cos", "tanh", "exp", "log"];
        let name = NAMES[function as usize];
        self.overloaded(self.spelling(name, value.ty, ["", "", name, "", ""]), &[value])
    }

    /// One of two values of one type. Both have been computed.
    #[track_caller]
    pub fn select(&self, condition: Value, then: impl Into<Value>, otherwise: impl Into<Value>) -> Value {
        let then = then.into();
        let operands = [self.expect(condition, Type::BOOL), then, self.expect(otherwise, then.ty)];
        let [condition, first, second] = operands.map(Value::typed);
        self.compute(then.ty, &operands, format_args!("select {condition}, {first}, {second}"))
    }

    /// Converts a number or a Boolean as `as` does, so a float saturates. All but zero becomes `true`.
    #[track_caller]
    pub fn convert(&self, value: impl Into<Value>, to: Type) -> Value {
        let (value, is_signed) = (value.into(), |ty: Type| ty.class() == Class::Signed);
        let from = value.ty;
        let operation = match (from.is_float(), to.is_float()) {
            _ if from.pointee().is_some() || to.pointee().is_some() => {
                return self.refuse(format!("{from} does not convert to {to}; `reinterpret` takes pointers"));
            }
            _ if from.llvm() == to.llvm() => return Value { ty: to, ..value },
            _ if to == Type::BOOL => return self.not_equal(value, Value::zero(from)),
            (true, true) if from.bits() == to.bits() => return self.convert(self.convert(value, Type::F32), to),
            (true, true) => ["fptrunc", "fpext"][usize::from(from.bits() < to.bits())],
            (true, false) => {
                let name = ["fptoui", "fptosi"][usize::from(is_signed(to))];
                return self.intrinsic(&format!("{name}.sat.{}.{}", to.suffix(), from.suffix()), &[value], Some(to));
            }
            (false, true) => ["uitofp", "sitofp"][usize::from(is_signed(from))],
            (false, false) if from.bits() > to.bits() => "trunc",
            (false, false) => ["zext", "sext"][usize::from(is_signed(from))],
        };
        self.cast(operation, value, to)
    }

    /// The same bits as another type of the same size. A pointer becomes another pointer or a 64-bit integer.
    #[track_caller]
    pub fn reinterpret(&self, value: impl Into<Value>, to: Type) -> Value {
        let value = value.into();
        let operation = match (value.ty.pointee(), to.pointee()) {
            _ if value.ty.bits() != to.bits() => None,
            _ if value.ty.llvm() == to.llvm() => return Value { ty: to, ..value },
            (Some(_), _) => to.is_integer().then_some("ptrtoint"),
            (_, Some(_)) => value.ty.is_integer().then_some("inttoptr"),
            _ => Some("bitcast"),
        };
        match operation {
            Some(operation) => self.cast(operation, value, to),
            None => self.refuse(format!("the bits of {} do not make a {to}", value.ty)),
        }
    }

    #[track_caller]
    pub(super) fn spelling(&self, operation: &str, ty: Type, spellings: Spellings) -> &'static str {
        let spelling = spellings[match ty.class() {
            Class::Signed => 0,
            Class::Unsigned => 1,
            Class::Float | Class::BFloat => 2,
            Class::Bool => 3,
            Class::Pointer => 4,
        }];
        if spelling.is_empty() {
            self.refuse(format!("there is no `{operation}` for {ty}"));
        }
        spelling
    }

    #[track_caller]
    fn cast(&self, operation: &str, value: Value, to: Type) -> Value {
        self.compute(to, &[value], format_args!("{operation} {} to {}", value.typed(), to.llvm()))
    }

    #[track_caller]
    fn plain(&self, operation: &str, left: Value, right: Value) -> Value {
        self.compute(left.ty, &[left, right], format_args!("{operation} {}, {}", left.typed(), right.bare()))
    }

    #[track_caller]
    fn compare(&self, operation: &str, left: Value, right: Value) -> Value {
        Value { ty: Type::BOOL, ..self.plain(operation, left, right) }
    }

    #[track_caller]
    fn shift(&self, operation: &str, left: Value, right: Value) -> Value {
        self.plain(operation, left, self.plain("and", right, self.convert(left.ty.bits() - 1, left.ty)))
    }

    #[track_caller]
    fn named(&self, name: &str, left: Value, right: Value) -> Value {
        self.overloaded(name, &[left, right])
    }

    /// Calls an intrinsic whose name ends in, and whose result has, the type of its first argument.
    #[track_caller]
    fn overloaded(&self, name: &str, arguments: &[Value]) -> Value {
        self.intrinsic(&format!("{name}.{}", arguments[0].ty.suffix()), arguments, Some(arguments[0].ty))
    }
}
