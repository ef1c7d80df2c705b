//! Arithmetic, comparisons and conversions. They mean what Rust's wrapping operations and `as` mean.

use super::body::Body;
use super::spellings::Spellings;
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

impl Math {
    fn intrinsic_name(self) -> &'static str {
        match self {
            Self::Sqrt => "sqrt",
            Self::Floor => "floor",
            Self::Ceil => "ceil",
            Self::Trunc => "trunc",
            Self::RoundEven => "roundeven",
            Self::Sin => "sin",
            Self::Cos => "cos",
            Self::Tanh => "tanh",
            Self::Exp => "exp",
            Self::Log => "log",
        }
    }
}

/// Each row defines a public method, by the private one that emits it and a constructor of [`Spellings`].
macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident = $emit:ident($types:ident $spellings:tt);)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, left: impl Into<Value>, right: impl Into<Value>) -> Value {
            let left = left.into();
            let right = self.expect(right, left.ty);
            self.$emit(self.spelling(stringify!($name), left.ty, Spellings::$types $spellings), left, right)
        }
    )*};
}

impl Body<'_> {
    binary! {
        /// The sum of two numbers of one type. Integers wrap.
        add = instruction(numbers("add", "add", "fadd"));
        /// The difference.
        sub = instruction(numbers("sub", "sub", "fsub"));
        /// The product.
        mul = instruction(numbers("mul", "mul", "fmul"));
        /// The sum of two integers, with the promise that it fits their type. Indices made so give better code.
        unchecked_add = instruction(integers("add nsw", "add nuw"));
        /// The difference, with the same promise.
        unchecked_sub = instruction(integers("sub nsw", "sub nuw"));
        /// The product, with the same promise.
        unchecked_mul = instruction(integers("mul nsw", "mul nuw"));
        /// The quotient. An integer one that does not exist is undefined.
        div = instruction(numbers("sdiv", "udiv", "fdiv"));
        /// The remainder, which has the sign of `left`.
        rem = instruction(numbers("srem", "urem", "frem"));
        /// The bits that are set in both.
        and = instruction(bitwise("and"));
        /// The bits that are set in either.
        or = instruction(bitwise("or"));
        /// The bits that differ.
        xor = instruction(bitwise("xor"));
        /// Shifts left, by `right` modulo the width.
        shl = shift(integers("shl", "shl"));
        /// Shifts right, by `right` modulo the width. A signed type keeps its sign.
        shr = shift(integers("ashr", "lshr"));
        /// The smaller. A NaN loses to a number.
        min = binary_intrinsic(numbers("smin", "umin", "minnum"));
        /// The larger. A NaN loses to a number.
        max = binary_intrinsic(numbers("smax", "umax", "maxnum"));
        /// A float to the power of another. It needs libdevice.
        pow = binary_intrinsic(floats("pow"));
        /// `==`.
        equal = compare(equality("icmp eq", "fcmp oeq"));
        /// `!=`, which holds for a NaN.
        not_equal = compare(equality("icmp ne", "fcmp une"));
        /// `<`.
        less = compare(ordering("icmp slt", "icmp ult", "fcmp olt"));
        /// `<=`.
        less_equal = compare(ordering("icmp sle", "icmp ule", "fcmp ole"));
        /// `>`.
        greater = compare(ordering("icmp sgt", "icmp ugt", "fcmp ogt"));
        /// `>=`.
        greater_equal = compare(ordering("icmp sge", "icmp uge", "fcmp oge"));
    }

    /// The negative of a float or a signed integer.
    #[track_caller]
    pub fn neg(&self, value: Value) -> Value {
        match self.spelling("neg", value.ty, Spellings::signed_numbers("sub", "fneg")) {
            "fneg" => self.compute(value.ty, &[value], format_args!("fneg {}", value.typed())),
            _ => self.sub(Value::zero(value.ty), value),
        }
    }

    /// The magnitude of a float or a signed integer.
    #[track_caller]
    pub fn abs(&self, value: Value) -> Value {
        match self.spelling("abs", value.ty, Spellings::signed_numbers("abs", "fabs")) {
            "abs" => self.overloaded("abs", &[value, false.into()]),
            _ => self.overloaded("fabs", &[value]),
        }
    }

    /// Flips each bit of an integer or a Boolean.
    #[track_caller]
    pub fn not(&self, value: Value) -> Value {
        let xor = self.spelling("not", value.ty, Spellings::bitwise("xor"));
        self.instruction(xor, value, self.convert(-1i64, value.ty))
    }

    /// `left * right + addend`, rounded once.
    #[track_caller]
    pub fn fma(&self, left: Value, right: impl Into<Value>, addend: impl Into<Value>) -> Value {
        let name = self.spelling("fma", left.ty, Spellings::floats("fma"));
        self.overloaded(name, &[left, self.expect(right, left.ty), self.expect(addend, left.ty)])
    }

    /// A function of a float.
    #[track_caller]
    pub fn math(&self, function: Math, value: Value) -> Value {
        let name = function.intrinsic_name();
        self.overloaded(self.spelling(name, value.ty, Spellings::floats(name)), &[value])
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
        let value = value.into();
        let is_signed = |ty: Type| ty.class() == Class::Signed;
        let from = value.ty;
        let operation = match (from.is_float(), to.is_float()) {
            _ if from.pointee().is_some() || to.pointee().is_some() => {
                return self.refuse(format!("{from} does not convert to {to}; `reinterpret` takes pointers"));
            }
            _ if from.llvm() == to.llvm() => return Value { ty: to, ..value },
            _ if to == Type::BOOL => return self.not_equal(value, Value::zero(from)),
            (true, true) if from.bits() == to.bits() => return self.convert(self.convert(value, Type::F32), to),
            (true, true) if from.bits() < to.bits() => "fpext",
            (true, true) => "fptrunc",
            (true, false) => {
                let name = if is_signed(to) { "fptosi" } else { "fptoui" };
                return self.intrinsic(&format!("{name}.sat.{}.{}", to.suffix(), from.suffix()), &[value], Some(to));
            }
            (false, true) if is_signed(from) => "sitofp",
            (false, true) => "uitofp",
            (false, false) if from.bits() > to.bits() => "trunc",
            (false, false) if is_signed(from) => "sext",
            (false, false) => "zext",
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
        let Some(spelling) = spellings.of(ty) else {
            self.refuse(format!("there is no `{operation}` for {ty}"));
            return "";
        };
        spelling
    }

    #[track_caller]
    fn cast(&self, operation: &str, value: Value, to: Type) -> Value {
        self.compute(to, &[value], format_args!("{operation} {} to {}", value.typed(), to.llvm()))
    }

    #[track_caller]
    fn instruction(&self, operation: &str, left: Value, right: Value) -> Value {
        self.compute(left.ty, &[left, right], format_args!("{operation} {}, {}", left.typed(), right.bare()))
    }

    #[track_caller]
    fn compare(&self, operation: &str, left: Value, right: Value) -> Value {
        Value { ty: Type::BOOL, ..self.instruction(operation, left, right) }
    }

    #[track_caller]
    fn shift(&self, operation: &str, left: Value, right: Value) -> Value {
        let mask = self.convert(left.ty.bits() - 1, left.ty);
        let amount = self.instruction("and", right, mask);
        self.instruction(operation, left, amount)
    }

    #[track_caller]
    fn binary_intrinsic(&self, name: &str, left: Value, right: Value) -> Value {
        self.overloaded(name, &[left, right])
    }

    /// Calls an intrinsic whose name ends in, and whose result has, the type of its first argument.
    #[track_caller]
    fn overloaded(&self, name: &str, arguments: &[Value]) -> Value {
        self.intrinsic(&format!("{name}.{}", arguments[0].ty.suffix()), arguments, Some(arguments[0].ty))
    }
}
