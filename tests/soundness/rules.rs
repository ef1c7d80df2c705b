//! Folding and identities: every short expression, with every constant, must keep its value for every argument.
//!
//! `HEDDLE_BITS=1,2,3,4,64` checks every expression at these widths. Without it, a sample of them is checked. Past four
//! bits, the constants and the arguments are those at the edges of the type.

use std::num::NonZeroUsize;

use fastrand::Rng;
use heddle::{Emit, Engine, Input, Options};

use crate::evaluator::{CONDITIONS, Function, Outcome, signed, wrap};

const BINARY: &str = "add,add nsw,add nuw,add nuw nsw,sub,sub nsw,sub nuw,mul,mul nsw,mul nuw,mul nuw nsw,shl,shl nsw,\
    shl nuw,shl nuw nsw,udiv,udiv exact,sdiv,sdiv exact,urem,srem,lshr,lshr exact,ashr,ashr exact,and,or,or disjoint,\
    xor,@smin,@smax,@umin,@umax";
const X: &str = "%p0";
const Y: &str = "%p1";

#[test]
fn one_operation_keeps_its_value() {
    check(1, |cases| {
        let (ty, all) = (cases.ty.clone(), cases.with_constants(&[X, Y]));
        let saturating = ["@uadd.sat", "@usub.sat", "@sadd.sat", "@ssub.sat"];
        for (x, y) in all.iter().flat_map(|x| all.iter().map(move |y| (x, y))) {
            for name in BINARY.split(',').chain(saturating) {
                cases.add(&ty, &[&binary(name, &ty, x, y)]);
            }
            CONDITIONS.iter().for_each(|condition| cases.add("i1", &[&format!("icmp {condition} {ty} {x}, {y}")]));
            for (name, z) in ["fshl", "fshr"].iter().flat_map(|name| all.iter().map(move |z| (name, z))) {
                cases.add(&ty, &[&format!("call {ty} @llvm.{name}.{ty}({ty} {x}, {ty} {y}, {ty} {z})")]);
            }
        }
        all.iter().flat_map(|x| unary(&ty, x)).for_each(|only| cases.add(&ty, &[&only]));
    });
}

#[test]
fn two_operations_keep_their_value() {
    check(20, |cases| {
        let (ty, users) = (cases.ty.clone(), cases.users("%v0"));
        for first in cases.operations(X) {
            users.iter().for_each(|(result, second)| cases.add(result, &[&first, second]));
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
        let (ty, constants) = (cases.ty.clone(), cases.with_constants(&[]));
        let with_each = |names: &[&str], x: &str| -> Vec<_> {
            names.iter().flat_map(|name| constants.iter().map(|c| binary(name, &ty, x, c))).collect()
        };
        let parts = with_each(&["and", "shl", "lshr", "add", "add nsw", "or"], X);
        let joins = ["or", "add", "sub", "xor", "and"].map(|name| binary(name, &ty, "%v0", "%v1"));
        for (one, other) in parts.iter().flat_map(|one| parts.iter().map(move |other| (one, other))) {
            joins.iter().for_each(|join| cases.add(&ty, &[one, other, join]));
        }
        for (down, up) in with_each(&["lshr"], X).iter().zip(with_each(&["shl"], "%v1")) {
            for (mask, rest) in with_each(&["and"], "%v0").iter().flat_map(|it| parts.iter().map(move |at| (it, at))) {
                cases.add(&ty, &[down, mask, &up, rest, &binary("or", &ty, "%v2", "%v3")]);
            }
        }
        for (shifted, mask) in
            with_each(&["shl", "and"], X).iter().flat_map(|it| constants.iter().map(move |c| (it, c)))
        {
            let (low, word) = (binary("and", &ty, Y, mask), binary("or", &ty, "%v0", "%v1"));
            with_each(&["and", "lshr"], "%v2").iter().for_each(|field| cases.add(&ty, &[shifted, &low, &word, field]));
        }
    });
}

#[test]
fn selects_keep_their_value() {
    check(8, |cases| {
        let (ty, arms) = (cases.ty.clone(), cases.with_constants(&[X, Y, "%v0"]));
        let selects: Vec<_> = (arms.iter().flat_map(|one| arms.iter().map(move |other| (one, other))))
            .map(|(one, other)| format!("select i1 %v1, {ty} {one}, {ty} {other}"))
            .collect();
        for first in [binary("sub", &ty, "0", X), binary("add nsw", &ty, X, "1")] {
            for test in cases.comparisons(X) {
                selects.iter().for_each(|select| cases.add(&ty, &[&first, &test, select]));
            }
        }
        let (first, test, users) = (binary("xor", &ty, X, Y), format!("icmp ult {ty} {X}, {Y}"), cases.users("%v2"));
        for select in &selects {
            users.iter().for_each(|(result, user)| cases.add(result, &[&first, &test, select, user]));
        }
    });
}

#[test]
fn assumptions_keep_values() {
    check(8, |cases| {
        let (users, comparisons, assume) = (cases.users(X), cases.comparisons(X), "call void @llvm.assume(i1 %v0)");
        for test in &comparisons {
            users.iter().for_each(|(result, user)| cases.add(result, &[test, assume, user]));
            for (other, name) in comparisons.iter().flat_map(|it| ["and", "or", "xor"].map(|name| (it, name))) {
                cases.add("i1", &[test, other, &binary(name, "i1", "%v0", "%v1")]);
            }
        }
    });
}

#[test]
fn casts_keep_their_value() {
    check(4, |cases| {
        let (ty, width) = (cases.ty.clone(), cases.width);
        let widths = if width > 32 { [1, 16, 32, 48] } else { [1, width.max(2) - 1, width + 1, 64] };
        let casts = |from: u32, x: &str, to: u32| {
            let names: &[&str] = if from < to { &["zext", "zext nneg", "sext"] } else { &["trunc"] };
            names.iter().filter(|_| from != to).map(|name| format!("{name} i{from} {x} to i{to}")).collect::<Vec<_>>()
        };
        for (first, middle) in cases.operations(X).iter().flat_map(|it| widths.map(|middle| (it, middle))) {
            for there in casts(width, "%v0", middle) {
                for last in widths.into_iter().chain([width]) {
                    casts(middle, "%v1", last)
                        .iter()
                        .for_each(|it| cases.add(&format!("i{last}"), &[first, &there, it]));
                }
            }
        }
        for middle in widths {
            let (other, others) = (format!("i{middle}"), numbers(middle));
            let others = others.iter().map(|&bits| signed(bits, middle).to_string()).chain(["%v1".to_owned()]);
            let others: Vec<_> = others.collect();
            for (x, y) in
                casts(width, X, middle).iter().flat_map(|x| casts(width, Y, middle).into_iter().map(move |y| (x, y)))
            {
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
        let (x, y) = (format!("{one} i32 {X} to i64"), format!("{other} i32 {Y} to i64"));
        for (name, operand) in BINARY.split(',').flat_map(|name| operands.iter().map(move |it| (name, it))) {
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
    let (flag, none) = (", i1 false", "");
    [("abs", flag), ("ctlz", flag), ("cttz", flag), ("ctpop", none), ("bitreverse", none)]
        .map(|(name, rest)| format!("call {ty} @llvm.{name}.{ty}({ty} {x}{rest})"))
}

/// Every number of a narrow type, or those at the edges of a wide one.
fn numbers(width: u32) -> Vec<u64> {
    if width <= 4 {
        return (0..1 << width).collect();
    }
    let (half, top) = (1 << (width / 2), 1 << (width - 1));
    [0, 1, 3, width.into(), i128::from(width) - 1, half / 2, half - 1, top - 1, top, -half / 2, -1]
        .map(|number| wrap(number, width))
        .into()
}

/// Runs `write` at each width. Unless widths are asked for, one case in `one_in` is taken.
fn check(one_in: u32, write: impl Fn(&mut Cases)) {
    let asked = std::env::var("HEDDLE_BITS").ok();
    for width in asked.as_deref().unwrap_or("1,2,3,64").split(',') {
        let width = width.parse().ok().filter(|it| (1..=64).contains(it)).expect("HEDDLE_BITS takes widths to 64");
        let mut cases = Cases::new(width, if asked.is_some() { 1 } else { one_in });
        write(&mut cases);
        cases.flush();
        println!("{} expressions of {width} bits, {} of them changed in length", cases.checked, cases.rewritten);
        assert!(cases.rewritten > 0, "no rule applied, so none was checked");
    }
}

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
        let (ty, random, engine) = (format!("i{width}"), Rng::with_seed(1), Engine::with_threads(NonZeroUsize::MIN));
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

    /// Every instruction that can use `value`, with the type of its result.
    fn users(&self, value: &str) -> Vec<(String, String)> {
        let operations = self.operations(value).into_iter().map(|it| (self.ty.clone(), it));
        operations.chain(self.comparisons(value).into_iter().map(|it| ("i1".to_owned(), it))).collect()
    }

    /// A function that returns the last of `steps`, whose results are `%v0`, `%v1` and so on.
    fn add(&mut self, result: &str, steps: &[&str]) {
        if self.random.u32(..self.one_in) != 0 {
            return;
        }
        let mut text = format!("define {result} @f{}({1} {X}, {1} {Y}) {{\nb0:\n", self.waiting.len(), self.ty);
        for (index, step) in steps.iter().enumerate() {
            text +=
                &if step.starts_with("call void") { format!("  {step}\n") } else { format!("  %v{index} = {step}\n") };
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
        let (numbers, mut results) = (numbers(self.width), Vec::new());
        for (before, after) in self.waiting.drain(..).zip(rewritten) {
            let (source, target) = (Function::parse(&before), Function::parse(after));
            let seconds = if before.matches(Y).count() > 1 { &numbers[..] } else { &[0] };
            for arguments in numbers.iter().flat_map(|&x| seconds.iter().map(move |&y| [x, y])) {
                let (expected, found) = (source.call(arguments, &mut results), target.call(arguments, &mut results));
                let is_allowed = match expected {
                    Outcome::Bits(_) => found == expected,
                    Outcome::Poison => found != Outcome::Undefined,
                    Outcome::Undefined => true,
                };
                assert!(is_allowed, "for {arguments:?}, {expected:?} became {found:?}\n{before}\ndefine {after}");
            }
            self.checked += 1;
            self.rewritten += usize::from(source.len() != target.len());
        }
    }
}
