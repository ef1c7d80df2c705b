//! Folding and identities: every short expression, with every constant, must keep its value for every argument.
//!
//! `HEDDLE_BITS=1,2,3,4,64` checks every expression at these widths. Without it, a sample of them is checked. Past four
//! bits, the constants and the arguments are those at the edges of the type.

use fastrand::Rng;
use heddle::{Emit, Engine, Input, Options};
use itertools::iproduct;

use crate::evaluator::{CONDITIONS, Function, Outcome, signed, wrap};

const BINARY: &str = "add,add nsw,add nuw,add nuw nsw,sub,sub nsw,sub nuw,mul,mul nsw,mul nuw,mul nuw nsw,shl,shl nsw,\
    shl nuw,shl nuw nsw,udiv,udiv exact,sdiv,sdiv exact,urem,srem,lshr,lshr exact,ashr,ashr exact,and,or,or disjoint,\
    xor,@smin,@smax,@umin,@umax";
const X: &str = "%p0";
const Y: &str = "%p1";

#[test]
fn one_operation_keeps_its_value() {
    check(1, |cases| {
        let ty = cases.ty.clone();
        let all = cases.with_constants(&[X, Y]);
        let saturating = ["@uadd.sat", "@usub.sat", "@sadd.sat", "@ssub.sat"];
        for (x, y) in iproduct!(&all, &all) {
            for name in BINARY.split(',').chain(saturating) {
                cases.add(&ty, &[&binary(name, &ty, x, y)]);
            }
            for condition in CONDITIONS {
                cases.add("i1", &[&format!("icmp {condition} {ty} {x}, {y}")]);
            }
            for (name, z) in iproduct!(["fshl", "fshr"], &all) {
                cases.add(&ty, &[&format!("call {ty} @llvm.{name}.{ty}({ty} {x}, {ty} {y}, {ty} {z})")]);
            }
        }
        for operation in all.iter().flat_map(|x| unary(&ty, x)) {
            cases.add(&ty, &[&operation]);
        }
    });
}

#[test]
fn two_operations_keep_their_value() {
    check(20, |cases| {
        let ty = cases.ty.clone();
        let users = cases.users("%v0");
        for first in cases.operations(X) {
            for second in &users {
                cases.add(&second.ty, &[&first, &second.text]);
            }
            // A comparison shows the range that was worked out for what it compares.
            for (second, last) in unary(&ty, "%v0").iter().zip(["ult", "sgt", "eq", "slt", "ugt"]) {
                for limit in cases.with_constants(&[]) {
                    cases.add("i1", &[&first, second, &format!("icmp {last} {ty} %v1, {limit}")]);
                }
            }
        }
    });
}

#[test]
fn two_parts_of_a_word_keep_their_value() {
    check(4, |cases| {
        let ty = cases.ty.clone();
        let constants = cases.with_constants(&[]);
        let with_each = |names: &[&str], x: &str| -> Vec<_> {
            iproduct!(names, &constants).map(|(name, constant)| binary(name, &ty, x, constant)).collect()
        };
        let parts = with_each(&["and", "shl", "lshr", "add", "add nsw", "or"], X);
        let joins = ["or", "add", "sub", "xor", "and"].map(|name| binary(name, &ty, "%v0", "%v1"));
        for (one, other, join) in iproduct!(&parts, &parts, &joins) {
            cases.add(&ty, &[one, other, join]);
        }
        // A field is taken out, masked and put back.
        for (down, up) in with_each(&["lshr"], X).iter().zip(with_each(&["shl"], "%v1")) {
            for (mask, rest) in iproduct!(&with_each(&["and"], "%v0"), &parts) {
                cases.add(&ty, &[down, mask, &up, rest, &binary("or", &ty, "%v2", "%v3")]);
            }
        }
        // Two fields are packed, and one is taken out again.
        let fields = with_each(&["and", "lshr"], "%v2");
        for (high, mask, field) in iproduct!(&with_each(&["shl", "and"], X), &constants, &fields) {
            let low = binary("and", &ty, Y, mask);
            let word = binary("or", &ty, "%v0", "%v1");
            cases.add(&ty, &[high, &low, &word, field]);
        }
    });
}

#[test]
fn selects_keep_their_value() {
    check(8, |cases| {
        let ty = cases.ty.clone();
        let arms = cases.with_constants(&[X, Y, "%v0"]);
        let selects: Vec<_> =
            iproduct!(&arms, &arms).map(|(one, other)| format!("select i1 %v1, {ty} {one}, {ty} {other}")).collect();
        let firsts = [binary("sub", &ty, "0", X), binary("add nsw", &ty, X, "1")];
        for (first, test, select) in iproduct!(&firsts, &cases.comparisons(X), &selects) {
            cases.add(&ty, &[first, test, select]);
        }
        let first = binary("xor", &ty, X, Y);
        let test = format!("icmp ult {ty} {X}, {Y}");
        for (select, user) in iproduct!(&selects, &cases.users("%v2")) {
            cases.add(&user.ty, &[&first, &test, select, &user.text]);
        }
    });
}

#[test]
fn assumptions_keep_values() {
    check(8, |cases| {
        let users = cases.users(X);
        let comparisons = cases.comparisons(X);
        let assume = "call void @llvm.assume(i1 %v0)";
        for test in &comparisons {
            for user in &users {
                cases.add(&user.ty, &[test, assume, &user.text]);
            }
            for (other, name) in iproduct!(&comparisons, ["and", "or", "xor"]) {
                cases.add("i1", &[test, other, &binary(name, "i1", "%v0", "%v1")]);
            }
        }
    });
}

#[test]
fn casts_keep_their_value() {
    check(4, |cases| {
        let ty = cases.ty.clone();
        let width = cases.width;
        let widths = if width > 32 { [1, 16, 32, 48] } else { [1, width.max(2) - 1, width + 1, 64] };
        let casts = |from: u32, x: &str, to: u32| {
            let names: &[&str] = if from < to { &["zext", "zext nneg", "sext"] } else { &["trunc"] };
            names.iter().filter(|_| from != to).map(|name| format!("{name} i{from} {x} to i{to}")).collect::<Vec<_>>()
        };
        for (first, middle) in iproduct!(&cases.operations(X), widths) {
            for there in casts(width, "%v0", middle) {
                for last in widths.into_iter().chain([width]) {
                    for back in casts(middle, "%v1", last) {
                        cases.add(&format!("i{last}"), &[first, &there, &back]);
                    }
                }
            }
        }
        for middle in widths {
            let other = format!("i{middle}");
            let mut others: Vec<_> = numbers(middle).iter().map(|&bits| signed(bits, middle).to_string()).collect();
            others.push("%v1".to_owned());
            for (x, y) in iproduct!(&casts(width, X, middle), casts(width, Y, middle)) {
                for operand in &others {
                    for condition in CONDITIONS {
                        cases.add("i1", &[x, &y, &format!("icmp {condition} {other} %v0, {operand}")]);
                    }
                    for (name, back) in BINARY.split(',').zip(casts(middle, "%v2", width).iter().cycle()) {
                        cases.add(&ty, &[x, &y, &binary(name, &other, "%v0", operand), back]);
                    }
                }
            }
        }
    });
}

/// Some rules take 64-bit work to 32 bits.
#[test]
fn narrowed_operations_keep_their_value() {
    let mut cases = Cases::new(32, 1);
    let operands: Vec<_> = numbers(64).iter().map(|&bits| signed(bits, 64).to_string()).chain(["%v1".into()]).collect();
    for [one, other] in [["zext"; 2], ["sext"; 2], ["zext", "sext"]] {
        let x = format!("{one} i32 {X} to i64");
        let y = format!("{other} i32 {Y} to i64");
        for (name, operand) in iproduct!(BINARY.split(','), &operands) {
            let wide = binary(name, "i64", "%v0", operand);
            cases.add("i64", &[&x, &y, &wide]);
            cases.add("i32", &[&x, &y, &wide, "trunc i64 %v2 to i32"]);
        }
    }
    cases.flush();
}

fn binary(name: &str, ty: &str, x: &str, y: &str) -> String {
    match name.strip_prefix('@') {
        Some(name) => format!("call {ty} @llvm.{name}.{ty}({ty} {x}, {ty} {y})"),
        None => format!("{name} {ty} {x}, {y}"),
    }
}

fn unary(ty: &str, x: &str) -> [String; 5] {
    let flag = ", i1 false";
    let none = "";
    [("abs", flag), ("ctlz", flag), ("cttz", flag), ("ctpop", none), ("bitreverse", none)]
        .map(|(name, rest)| format!("call {ty} @llvm.{name}.{ty}({ty} {x}{rest})"))
}

/// Every number of a narrow type, or those at the edges of a wide one.
fn numbers(width: u32) -> Vec<u64> {
    if width <= 4 {
        return (0..1 << width).collect();
    }
    let half = 1 << (width / 2);
    let top = 1 << (width - 1);
    [0, 1, 3, width.into(), i128::from(width) - 1, half / 2, half - 1, top - 1, top, -half / 2, -1]
        .map(|number| wrap(number, width))
        .into()
}

/// Runs `write` at each width. Unless widths are asked for, one case in `one_in` is taken.
fn check(one_in: u32, write: impl Fn(&mut Cases)) {
    let asked = std::env::var("HEDDLE_BITS").ok();
    for width in asked.as_deref().unwrap_or("1,2,3,64").split(',') {
        let width =
            width.parse().ok().filter(|width| (1..=64).contains(width)).expect("HEDDLE_BITS takes widths to 64");
        let mut cases = Cases::new(width, if asked.is_some() { 1 } else { one_in });
        write(&mut cases);
        cases.flush();
        println!("{} expressions of {width} bits, {} of them changed in length", cases.checked, cases.rewritten);
        assert!(cases.rewritten > 0, "no rule applied, so none was checked");
    }
}

/// An instruction without the name of its result.
struct Typed {
    ty: String,
    text: String,
}

/// Collects functions, and checks them a batch at a time.
struct Cases {
    width: u32,
    ty: String,
    one_in: u32,
    random: Rng,
    engine: Engine,
    waiting: Vec<String>,
    checked: usize,
    rewritten: usize,
}

impl Cases {
    fn new(width: u32, one_in: u32) -> Self {
        let ty = format!("i{width}");
        let random = Rng::with_seed(1);
        let engine = Engine::new();
        Self { width, ty, one_in, random, engine, waiting: Vec::new(), checked: 0, rewritten: 0 }
    }

    fn with_constants(&self, values: &[&str]) -> Vec<String> {
        let constants = numbers(self.width).into_iter().map(|bits| signed(bits, self.width).to_string());
        values.iter().map(|&value| value.to_owned()).chain(constants).collect()
    }

    /// `value` on either side of each parameter and constant.
    fn pairs(&self, value: &str) -> Vec<(String, String)> {
        let others = self.with_constants(&[X, Y]).into_iter();
        others.flat_map(|other| [(value.to_owned(), other.clone()), (other, value.to_owned())]).skip(1).collect()
    }

    fn operations(&self, value: &str) -> Vec<String> {
        let of_pair = |(x, y): (String, String)| BINARY.split(',').map(move |name| binary(name, &self.ty, &x, &y));
        self.pairs(value).into_iter().flat_map(of_pair).chain(unary(&self.ty, value)).collect()
    }

    fn comparisons(&self, value: &str) -> Vec<String> {
        let of_pair = |(x, y)| CONDITIONS.map(|condition| format!("icmp {condition} {} {x}, {y}", self.ty));
        self.pairs(value).into_iter().flat_map(of_pair).collect()
    }

    /// Every instruction that can use `value`.
    fn users(&self, value: &str) -> Vec<Typed> {
        let operations = self.operations(value).into_iter().map(|text| Typed { ty: self.ty.clone(), text });
        let comparisons = self.comparisons(value).into_iter().map(|text| Typed { ty: "i1".to_owned(), text });
        operations.chain(comparisons).collect()
    }

    /// A function that returns the last of `steps`, whose results are `%v0`, `%v1` and so on.
    fn add(&mut self, result: &str, steps: &[&str]) {
        if self.random.u32(..self.one_in) != 0 {
            return;
        }
        let mut text = format!("define {result} @f{}({1} {X}, {1} {Y}) {{\nb0:\n", self.waiting.len(), self.ty);
        for (index, step) in steps.iter().enumerate() {
            let name = if step.starts_with("call void") { String::new() } else { format!("%v{index} = ") };
            text += &format!("  {name}{step}\n");
        }
        self.waiting.push(text + &format!("  ret {result} %v{}\n}}\n", steps.len() - 1));
        if self.waiting.len() == 1000 {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        let options = Options { emit: Emit::Llvm, passes: Some(vec!["gvn".to_owned()]), ..Options::default() };
        let output = self.engine.compile(&[Input::new("rules.ll", self.waiting.concat())], &options).unwrap().text;
        let rewritten: Vec<_> = output.split("\ndefine ").skip(1).collect();
        assert_eq!(rewritten.len(), self.waiting.len());
        let numbers = numbers(self.width);
        let mut results = Vec::new();
        for (before, after) in self.waiting.drain(..).zip(rewritten) {
            let source = Function::parse(&before);
            let target = Function::parse(after);
            let seconds = if before.matches(Y).count() > 1 { &numbers[..] } else { &[0] };
            for arguments in iproduct!(&numbers, seconds).map(|(&x, &y)| [x, y]) {
                let expected = source.call(arguments, &mut results);
                let found = target.call(arguments, &mut results);
                let is_allowed = match expected {
                    Outcome::Bits(_) => found == expected,
                    Outcome::Poison => found != Outcome::Undefined,
                    Outcome::Undefined => true,
                };
                assert!(is_allowed, "for {arguments:?}, {expected:?} became {found:?}\n{before}\ndefine {after}");
            }
            self.checked += 1;
            if source.len() != target.len() {
                self.rewritten += 1;
            }
        }
    }
}
