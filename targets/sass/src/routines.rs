//! The routines for long divisions, and for operands that a short sequence does not cover.
//!
//! Each is PTX, which the linker compiles for a module that calls it. Its parameters and its result are named
//! `parameterN` and `result`, and `.approx` on `div`, `sqrt` or `rsqrt` of a double stands for the short sequence alone.

use heddle_components::machine::{ParamLayout, RoundingMode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// These four are on integers of 64 bits.
    Quotient,
    Remainder,
    SignedQuotient,
    SignedRemainder,
    DivideSingles,
    RootOfSingle,
    DivideDoubles,
    RootOfDouble,
    ReciprocalRootOfDouble,
}

const TASKS: [(Task, &str); 9] = [
    (Task::Quotient, "div_u64"),
    (Task::Remainder, "rem_u64"),
    (Task::SignedQuotient, "div_s64"),
    (Task::SignedRemainder, "rem_s64"),
    (Task::DivideSingles, "div_f32"),
    (Task::RootOfSingle, "sqrt_f32"),
    (Task::DivideDoubles, "div_f64"),
    (Task::RootOfDouble, "sqrt_f64"),
    (Task::ReciprocalRootOfDouble, "rsqrt_f64"),
];
const ROUNDINGS: [RoundingMode; 4] = [RoundingMode::Nearest, RoundingMode::Zero, RoundingMode::Down, RoundingMode::Up];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Routine {
    pub task: Task,
    pub rounding: RoundingMode,
    pub flushes: bool,
}

impl Routine {
    pub fn plain(task: Task) -> Self {
        Self { task, rounding: RoundingMode::Nearest, flushes: false }
    }

    pub fn number(self) -> u16 {
        let rounding = ROUNDINGS.iter().position(|&rounding| rounding == self.rounding).unwrap_or(0);
        (self.task as u16) << 3 | (rounding as u16) << 1 | u16::from(self.flushes)
    }

    pub fn from_number(number: u16) -> Self {
        let number = usize::from(number);
        Self { task: TASKS[number >> 3].0, rounding: ROUNDINGS[number >> 1 & 3], flushes: number & 1 != 0 }
    }

    pub fn name(self) -> String {
        format!(
            "__heddle_{}_{}{}",
            TASKS[self.task as usize].1,
            self.rounding.word(),
            if self.flushes { "_ftz" } else { "" }
        )
    }

    /// Of each parameter, and of the result.
    pub fn layout(self) -> ParamLayout {
        let align = if matches!(self.task, Task::DivideSingles | Task::RootOfSingle) { 2 } else { 3 };
        ParamLayout { size: 1 << align, align, scalar: None }
    }

    pub fn text(self) -> String {
        let rounding = self.rounding.word();
        let flush = if self.flushes { ".ftz" } else { "" };
        let widen =
            |name: char, index: u32| format!("ld.param.f32 s, [parameter{index}]; cvt{flush}.f64.f32 {name}, s;");
        // A double has over twice a float's precision, so rounding it again gives what one rounding would have.
        let narrow = format!("done: cvt.{rounding}{flush}.f32.f64 s, q; st.param.f32 [result], s; ret;");
        let body = match self.task {
            Task::Quotient | Task::Remainder | Task::SignedQuotient | Task::SignedRemainder => {
                return self.divide_integers();
            }
            Task::DivideSingles => {
                format!("{} {} {SPECIAL_QUOTIENT} div.approx.f64 q, a, b; {narrow}", widen('a', 0), widen('b', 1))
            }
            Task::RootOfSingle => format!("{} {SPECIAL_ROOT} sqrt.approx.f64 q, a; {narrow}", widen('a', 0)),
            Task::DivideDoubles => self.divide_doubles(),
            Task::RootOfDouble => self.root_of_double(),
            Task::ReciprocalRootOfDouble => RECIPROCAL_ROOT.to_owned(),
        };
        format!(".reg .f32 s; .reg .f64 a, b, q, t, u; .reg .pred p, usual; {body}")
    }

    /// The method of the 32-bit sequence, with two steps.
    fn divide_integers(self) -> String {
        let is_signed = matches!(self.task, Task::SignedQuotient | Task::SignedRemainder);
        let wants_remainder = matches!(self.task, Task::Remainder | Task::SignedRemainder);
        let (short, long) = if wants_remainder { ("rem", "a") } else { ("div", "q") };
        let (take_signs, give_sign) = match (is_signed, wants_remainder) {
            (false, _) => (String::new(), ""),
            (true, _) => (
                format!(
                    "{}; setp.lt.s64 negative, t, 0; abs.s64 a, a; abs.s64 b, b;",
                    if wants_remainder { "mov.b64 t, a" } else { "xor.b64 t, a, b" }
                ),
                "neg.s64 t, q; selp.b64 q, t, q, negative;",
            ),
        };
        let step = "mul.lo.u64 t, b, r; neg.s64 t, t; mad.hi.u64 r, r, t, r;";
        let correct =
            "setp.ge.u64 p, a, b; selp.b64 t, b, 0, p; sub.u64 a, a, t; selp.b64 t, 1, 0, p; add.u64 q, q, t;";
        format!(
            ".reg .b64 a, b, q, r, t; .reg .b32 x, y; .reg .pred p, negative;
             ld.param.b64 a, [parameter0]; ld.param.b64 b, [parameter1]; {take_signs}
             or.b64 t, a, b; mov.b64 {{x, y}}, t; setp.ne.u32 p, y, 0; @p bra long;
             cvt.u32.u64 x, a; cvt.u32.u64 y, b; {short}.u32 x, x, y; cvt.u64.u32 q, x; bra done;
             long: cvt.rp.f32.u64 x, b; rcp.approx.ftz.f32 x, x; add.u32 x, x, 0x1ffffffe; cvt.rzi.u64.f32 r, x;
             {step} {step} mul.hi.u64 q, a, r; mul.lo.u64 t, q, b; sub.u64 a, a, t; {correct} {correct}
             mov.b64 q, {long};
             done: {give_sign} st.param.b64 [result], q; ret;"
        )
    }

    /// Divides the significands, and then rounds in integers, where subnormal results are no special case.
    fn divide_doubles(self) -> String {
        // Leaves a significand in [1, 2), and its exponent.
        let normalise = |value: char, exponent: &str| {
            format!(
                "abs.f64 {value}, {value}; setp.lt.f64 p, {value}, 0d0010000000000000; mul.rn.f64 t, {value}, 0d4350000000000000;
                 selp.f64 {value}, t, {value}, p; mov.b64 {{low, high}}, {value}; shr.u32 {exponent}, high, 20;
                 selp.s32 n, 54, 0, p; sub.s32 {exponent}, {exponent}, n; lop3.b32 high, high, 0xfffff, 0x3ff00000, 0xea;
                 mov.b64 {value}, {{low, high}};"
            )
        };
        // The least of the dropped bits that rounds the magnitude up, if any does. They stand at the top of `rest`.
        let rounds_up = match self.rounding {
            RoundingMode::Nearest => "and.b64 t, q, 1; or.b64 rest, rest, t; setp.gt.u64 p, rest, 0x8000000000000000;",
            RoundingMode::Up => "setp.ne.u64 p, rest, 0; setp.ge.and.s32 p, sign, 0, p;",
            RoundingMode::Down => "setp.ne.u64 p, rest, 0; setp.lt.and.s32 p, sign, 0, p;",
            _ => "mov.pred p, 0;",
        };
        format!(
            ".reg .b32 low, high, sign, e, f, n; .reg .b64 rest;
             ld.param.f64 a, [parameter0]; ld.param.f64 b, [parameter1]; {SPECIAL_QUOTIENT}
             xor.b64 t, a, b; mov.b64 {{low, sign}}, t; {} {} sub.s32 e, e, f;
             setp.lt.f64 p, a, b; add.rn.f64 t, a, a; selp.f64 a, t, a, p; selp.s32 n, 1022, 1023, p; add.s32 e, e, n;
             div.approx.f64 q, a, b; neg.f64 t, q; fma.rn.f64 u, t, b, a;

             // Two more bits say on which side of the rounded quotient the exact one lies.
             sub.u64 q, q, 0x3fe0000000000000; shl.b64 q, q, 2;
             setp.gt.f64 p, u, 0.0; selp.s64 t, 1, 0, p; setp.lt.f64 p, u, 0.0; selp.s64 t, -1, t, p; add.s64 q, q, t;

             // What overflows is taken to be just below the next power of two after the greatest double.
             setp.gt.s32 p, e, 2046; selp.b64 q, 0x7fffffffffffff, q, p; min.s32 e, e, 2046;
             sub.s32 n, 3, e; max.s32 n, n, 2; min.s32 n, n, 60; sub.s32 f, 64, n; shl.b64 rest, q, f; shr.u64 q, q, n;
             max.s32 e, e, 1; sub.s32 e, e, 1; cvt.u64.u32 t, e; shl.b64 t, t, 52; add.u64 q, q, t;
             {rounds_up} selp.b64 t, 1, 0, p; add.u64 q, q, t;
             mov.b64 {{low, high}}, q; lop3.b32 high, sign, 0x80000000, high, 0xea; mov.b64 q, {{low, high}};
             done: st.param.f64 [result], q; ret;",
            normalise('a', "e"),
            normalise('b', "f")
        )
    }

    fn root_of_double(self) -> String {
        let adjust = match self.rounding {
            RoundingMode::Nearest => "",
            RoundingMode::Up => {
                "neg.f64 t, q; fma.rn.f64 t, t, q, a; setp.gt.f64 p, t, 0.0; selp.s64 t, 1, 0, p; add.s64 q, q, t;"
            }
            _ => "neg.f64 t, q; fma.rn.f64 t, t, q, a; setp.lt.f64 p, t, 0.0; selp.s64 t, -1, 0, p; add.s64 q, q, t;",
        };
        // What is below 1 is scaled by 2^256, and its root back by 2^-128.
        format!(
            "ld.param.f64 a, [parameter0]; {SPECIAL_ROOT}
             setp.lt.f64 usual, a, 1.0; selp.f64 t, 0d4FF0000000000000, 1.0, usual; mul.rn.f64 a, a, t;
             sqrt.approx.f64 q, a; {adjust} selp.f64 t, 0d37F0000000000000, 1.0, usual; mul.rn.f64 q, q, t;
             done: st.param.f64 [result], q; ret;"
        )
    }
}

/// Where `a` or `b` is zero, infinite or a NaN, sets `q` and goes to `done`. Of a usual `b`, only the sign matters then.
const SPECIAL_QUOTIENT: &str = "
    abs.f64 t, b; setp.gt.f64 p, t, 0.0; setp.lt.and.f64 p, t, 0d7FF0000000000000, p;
    abs.f64 t, a; setp.gt.and.f64 usual, t, 0.0, p; setp.lt.and.f64 usual, t, 0d7FF0000000000000, usual; @usual bra divide;
    add.rn.f64 u, b, b; rcp.approx.ftz.f64 u, u; copysign.f64 t, b, 1.0; selp.f64 t, t, u, p; mul.rn.f64 q, a, t; bra done;
    divide:";

/// Where `a` is not positive and finite, sets `q` and goes to `done`.
const SPECIAL_ROOT: &str = "
    setp.gt.f64 usual, a, 0.0; setp.lt.and.f64 usual, a, 0d7FF0000000000000, usual; @usual bra root;
    add.rn.f64 q, a, a; setp.lt.f64 p, a, 0.0; selp.f64 q, 0dFFF8000000000000, q, p; bra done;
    root:";

/// For an operand that is not a positive normal number. A subnormal one is scaled by 2^54.
const RECIPROCAL_ROOT: &str = "
    ld.param.f64 a, [parameter0]; mul.rn.f64 a, a, 0d4350000000000000;
    setp.gt.f64 usual, a, 0.0; setp.lt.and.f64 usual, a, 0d7FF0000000000000, usual;
    rsqrt.approx.f64 q, a; mul.rn.f64 q, q, 0d41A0000000000000; rsqrt.approx.ftz.f64 t, a; selp.f64 q, q, t, usual;
    st.param.f64 [result], q; ret;";
