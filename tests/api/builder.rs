//! The IR builder. What it makes is run on the simulator, and compared with what Rust computes.

use heddle::build::{Atomic, Axis, Body, Effects, Math, Module, Order, Scope, Shuffle, Type, Value};
use heddle::run::{self, Argument, Device, FailureKind};
use heddle::{Engine, ErrorKind, Level, Options};

/// Runs the kernel `k` in one block on an array of 64-bit words, unoptimised and optimised, and gives the array.
fn launch(module: Module, threads: u32, words: &[u64]) -> Result<Vec<u64>, FailureKind> {
    let input = [module.finish().unwrap()];
    let [plain, optimised] = [Level::O0, Level::O3].map(|level| {
        let options = Options { target: "sm_90".parse().unwrap(), level, verify_each: true, ..Options::default() };
        let ptx = Engine::new().compile(&input, &options).unwrap_or_else(|error| panic!("{error:?}")).text;
        let mut launch = run::Launch::new("k", [1; 3], [threads, 1, 1]);
        launch.device = Device::Simulator;
        launch.shared_bytes = 256;
        let mut bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let outcome = run::Module::parse("k.ptx", &ptx).unwrap().launch(&launch, &mut [Argument::Buffer(&mut bytes)]);
        outcome.map_err(|failure| failure.kind)?;
        Ok(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    });
    assert_eq!(plain, optimised);
    plain
}

/// Adds a kernel in which each thread replaces its word by what `build` makes of it.
fn add_map(module: &Module, build: impl FnOnce(&Body, Value) -> Value) {
    module.kernel("k", &[Type::U64.pointer()], |f| {
        let place = f.offset(f.parameter(0), f.global_index(Axis::X));
        f.store(place, f.convert(build(f, f.load(place)), Type::U64));
    });
}

#[track_caller]
fn check_map(words: &[u64], build: impl FnOnce(&Body, Value) -> Value, expected: impl Fn(u64) -> u64) {
    let module = Module::new("test");
    add_map(&module, build);
    let expected: Vec<_> = words.iter().map(|&word| expected(word)).collect();
    assert_eq!(launch(module, words.len() as u32, words), Ok(expected));
}

const WORDS: [u64; 8] = [0, 1, 7, 0x80, 0xfedc, 0x8000_0001, 0x1234_5678_9abc_def0, u64::MAX];

macro_rules! check_integers {
    ($($rust:ident $ty:ident),*) => {$({
        type Case = (fn(&Body, Value, Value) -> Value, fn($rust, $rust) -> $rust);
        let cases: [Case; 9] = [
            (|f, a, b| f.sub(f.mul(a, b), f.add(a, b)), |a, b| a.wrapping_mul(b).wrapping_sub(a.wrapping_add(b))),
            (|f, a, b| f.div(a, b), |a, b| a / b),
            (|f, a, b| f.rem(a, b), |a, b| a % b),
            (|f, a, b| f.shl(b, a), |a, b| b.wrapping_shl(a as u32)),
            (|f, a, b| f.shr(a, b), |a, b| a.wrapping_shr(b as u32)),
            (|f, a, b| f.xor(f.and(a, b), f.not(f.or(a, b))), |a, b| (a & b) ^ !(a | b)),
            (|f, a, b| f.sub(f.min(a, b), f.max(a, b)), |a, b| a.min(b).wrapping_sub(a.max(b))),
            (|f, a, b| f.select(f.less(a, b), a, f.convert(f.greater(a, b), a.ty())), |a, b| if a < b { a } else { 1 }),
            (|f, a, b| f.convert(f.xor(f.less_equal(a, b), f.greater_equal(b, a)), a.ty()), |_, _| 0),
        ];
        for (build, expected) in cases {
            let build = |f: &Body, word| build(f, f.convert(word, Type::$ty), (67 as $rust).into());
            check_map(&WORDS, build, |word| expected(word as $rust, 67) as u64);
        }
    })*};
}

#[test]
fn integer_arithmetic_is_that_of_rust() {
    check_integers!(i8 I8, u16 U16, i32 I32, u64 U64);
    let magnitude = |f: &Body, word| f.neg(f.abs(f.convert(word, Type::I16)));
    check_map(&WORDS, magnitude, |word| (word as i16).wrapping_abs().wrapping_neg() as u64);
}

#[test]
fn floats_and_conversions_are_those_of_rust() {
    let numbers = [0.0, -2.5, 3.5, 300.7, -1e30, f64::INFINITY, f64::NAN].map(f64::to_bits);
    let check = |build: fn(&Body, Value) -> Value, expected: fn(f32) -> u64| {
        let build = |f: &Body, word| build(f, f.convert(f.reinterpret(word, Type::F64), Type::F32));
        check_map(&numbers, build, |word| expected(f64::from_bits(word) as f32));
    };
    check(|f, x| f.convert(x, Type::U8), |x| x as u8 as u64);
    check(|f, x| f.convert(f.neg(x), Type::I32), |x| -x as i32 as u64);
    check(|f, x| f.convert(x, Type::BOOL), |x| u64::from(x != 0.0));
    check(|f, x| f.not(f.equal(x, x)), |x| x.is_nan().into());
    check(|f, x| f.fma(f.abs(x), 2.5f32, f.min(x, 1f32)), |x| x.abs().mul_add(2.5, x.min(1.0)) as u64);
    check(|f, x| f.math(Math::Sqrt, f.math(Math::RoundEven, x)), |x| x.round_ties_even().sqrt() as u64);
    check(|f, x| f.sub(f.math(Math::Ceil, x), f.math(Math::Floor, x)), |x| (x.ceil() - x.floor()) as u64);
    check(|f, x| f.convert(f.convert(f.convert(x, Type::I8), Type::F16), Type::BF16), |x| x as i8 as f32 as u64);
}

#[test]
fn loops_variables_and_recursion_compute_what_they_say() {
    let steps = |f: &Body, word| {
        let number = f.variable(word);
        let steps = f.variable(0u32);
        let advance = || {
            let old = f.get(number);
            let set = |new: Value| f.set(number, new);
            f.if_else(f.equal(f.rem(old, 2u64), 0u64), || set(f.div(old, 2u64)), || set(f.add(f.mul(old, 3u64), 1u64)));
            f.set(steps, f.add(f.get(steps), 1u32));
        };
        f.while_loop(|| f.greater(f.get(number), 1u64), advance);
        f.get(steps)
    };
    let collatz_steps = |word| match word {
        6 => 8,
        27 => 111,
        _ => 0,
    };
    check_map(&[1, 6, 27], steps, collatz_steps);

    let module = Module::new("test");
    module.global("weights", &[3i8.into(), (-1i8).into()]);
    let sum = module.declare("sum", &[Type::I8], Some(Type::I8));
    add_map(&module, |f, word| {
        let array = f.local_array(Type::I8, 2);
        f.for_range(0, 2, |i| f.store(f.offset(array, i), f.call(sum, &[f.load(f.offset(f.global("weights"), i))])));
        f.load(f.offset(array, word))
    });
    module.define(sum, |f| {
        let n = f.parameter(0);
        let result = |value| f.ret(Some(value));
        let positive = || f.if_else(f.equal(n, 1i8), || result(n), || result(f.add(n, f.call(sum, &[f.sub(n, 1i8)]))));
        f.if_else(f.less(n, 1i8), || result(n), positive);
    });
    assert_eq!(launch(module, 2, &[0, 1]), Ok(vec![6, u64::MAX]));

    let module = Module::new("test");
    module
        .kernel("k", &[Type::U64.pointer()], |f| f.if_then(f.convert(f.load(f.parameter(0)), Type::BOOL), || f.trap()));
    assert_eq!(launch(module, 1, &[1]), Err(FailureKind::Trap));
}

#[test]
fn threads_work_together() {
    let words: Vec<u64> = (0..32).collect();
    let check = |build: fn(&Body, Value) -> Value, expected: fn(u64) -> u64| {
        check_map(&words, |f, word| build(f, f.convert(word, Type::U32)), expected);
    };
    check(|f, x| f.shuffle(Shuffle::Xor, x, 5u32), |x| x ^ 5);
    check(|f, x| f.shuffle(Shuffle::Up, x, 2u32), |x| if x < 2 { x } else { x - 2 });
    check(|f, x| f.shuffle(Shuffle::Down, f.convert(x, Type::F32), 2u32), |x| if x > 29 { x } else { x + 2 });
    check(|f, x| f.shuffle(Shuffle::Index, x, f.grid_size(Axis::Z)), |_| 1);
    check(|f, x| f.ballot(f.less(x, 3u32)), |_| 7);
    let total = |f: &Body, x| {
        f.set_max_threads(32);
        let sums = f.shared_array(Type::U32, 32);
        let first = f.dynamic_shared_array(Type::U32);
        f.store(f.offset(sums, x), 0u32);
        f.store(f.offset(first, x), 0u32);
        f.barrier();
        f.atomic(Atomic::Add, sums, x);
        f.atomic(Atomic::Max, f.offset(sums, 1), x);
        f.compare_exchange(first, 0u32, 1000u32);
        f.barrier();
        f.add(f.add(f.load(sums), f.load(f.offset(sums, 1))), f.load(first))
    };
    check(total, |_| 496 + 31 + 1000);
}

#[test]
fn misuse_is_an_error_that_gives_the_place_of_the_call() {
    let other = Module::new("other");
    let foreign = other.kernel("k", &[Type::F32], |f| (f.parameter(0), f.block()));
    let function = other.import("g", &[], None);
    type Misuse<'a> = &'a dyn Fn(&Module, &Body);
    let cases: [(&str, Misuse); 25] = [
        ("type u32 is needed, not of i32", &|_, f| _ = f.add(f.thread_index(Axis::X), 1)),
        ("type f32 is needed, not of f64", &|_, f| f.store(f.parameter(0), 1.0)),
        ("type bool is needed", &|_, f| f.if_then(1.into(), || {})),
        ("a pointer is needed", &|_, f| _ = f.load(1.into())),
        ("no `shl` for f32", &|_, f| _ = f.shl(1f32, 1f32)),
        ("no `offset` for f32", &|_, f| _ = f.offset(f.parameter(0), 1f32)),
        ("bits of u64 do not make a u32", &|_, f| _ = f.reinterpret(1u64, Type::U32)),
        ("no `unchecked_add` for f32", &|_, f| _ = f.unchecked_add(1f32, 1f32)),
        ("cannot have the order Release", &|_, f| _ = f.load_atomic(f.parameter(0), Order::Release, Scope::Block)),
        ("cannot be Relaxed", &|_, f| f.fence(Order::Relaxed, Scope::Block)),
        ("power of two", &|_, f| f.set_alignment(0, 12)),
        ("names $1", &|_, f| _ = f.assembly("mov.b32 $0, $1;", &[Type::U32], &[], Effects::None)),
        ("no register for u8", &|_, f| _ = f.assembly("", &[], &[1u8.into()], Effects::Any)),
        ("no parameter 1", &|_, f| _ = f.parameter(1)),
        ("value belongs to another function", &|_, f| f.store(f.parameter(0), foreign.0)),
        ("block belongs to another function", &|_, f| f.jump(foreign.1)),
        ("function belongs to another module", &|_, f| f.call_void(function, &[])),
        ("has ended", &|_, f| _ = (f.ret(None), f.barrier())),
        ("has no result", &|_, f| f.ret(Some(1.into()))),
        ("ends in no jump", &|_, f| f.jump(f.block())),
        ("takes [f32], not [i32]", &|m, f| f.call_void(m.import("g", &[Type::F32], None), &[1.into()])),
        ("two signatures", &|m, _| _ = (m.import("g", &[], None), m.import("g", &[Type::I8], None))),
        ("never defined", &|m, _| _ = m.declare("g", &[], None)),
        ("`k` is taken", &|m, _| m.global("k", &[1.into()])),
        ("no name that PTX can hold", &|m, _| m.kernel("a() {", &[], |_| {})),
    ];
    for (message, build) in cases {
        let module = Module::new("test");
        module.kernel("k", &[Type::F32.pointer()], |f| build(&module, f));
        let error = module.finish().unwrap_err();
        assert_eq!(error.kind, ErrorKind::Invalid);
        assert!(error.message.contains(message) && error.message.contains(file!()), "{message}: {error}");
    }
}

#[test]
fn a_value_that_leaves_its_branch_is_refused_when_it_is_compiled() {
    let module = Module::new("test");
    let first_line = line!();
    add_map(&module, |f, mut word| {
        f.if_then(f.equal(word, 0u64), || word = f.add(word, 1u64));
        f.mul(word, 3u64)
    });
    let text = Engine::new().compile(&[module.finish().unwrap()], &Options::default()).unwrap_err().to_string();
    assert!(text.starts_with(&format!("{}:{}:", file!(), first_line + 3)) && text.contains("every path"), "{text}");
    assert!(text.contains(&format!("the value from {}:{}:", file!(), first_line + 2)) && !text.contains('%'), "{text}");
}

#[test]
fn what_cannot_be_compiled_is_refused_at_its_call() {
    type Build<'a> = &'a dyn Fn(&Module, &Body, Value) -> Value;
    let cases: [(u32, Build); 3] = [
        (line!(), &|_, f, word| f.math(Math::Sin, f.convert(word, Type::F32))),
        (line!(), &|m, f, _| f.call(m.import("llvm.no.such.thing", &[], Some(Type::U32)), &[])),
        (line!(), &|m, f, word| f.call(m.import("llvm.nvvm.redux.sync.add", &[Type::U64], Some(Type::U64)), &[word])),
    ];
    for (line, build) in cases {
        let module = Module::new("test");
        add_map(&module, |f, word| build(&module, f, word));
        let error = Engine::new().compile(&[module.finish().unwrap()], &Options::default()).unwrap_err();
        assert!(error.to_string().starts_with(&format!("{}:{line}:", file!())), "{error}");
    }
}

#[test]
fn a_thread_can_wait_for_another() {
    type Accesses = (fn(&Body, Value) -> Value, fn(&Body, Value));
    let cases: [Accesses; 3] = [
        (|f, flag| f.load_volatile(flag), |f, flag| f.store_volatile(flag, 1u32)),
        (
            |f, flag| f.load_atomic(flag, Order::Acquire, Scope::Block),
            |f, flag| f.store_atomic(flag, 1u32, Order::Release, Scope::Block),
        ),
        (
            |f, flag| f.compare_exchange_ordered(flag, 2u32, 2u32, Order::AcquireRelease, Scope::System),
            |f, flag| _ = f.atomic_ordered(Atomic::Or, flag, 1u32, Order::Release, Scope::System),
        ),
    ];
    for (read, raise) in cases {
        let module = Module::new("test");
        module.kernel("k", &[Type::U64.pointer()], |f| {
            let words = f.parameter(0);
            let flag = f.reinterpret(words, Type::U32.pointer());
            f.if_then(f.equal(f.thread_index(Axis::X), 0u32), || {
                f.while_loop(|| f.equal(read(f, flag), 0u32), || {});
                f.fence(Order::Acquire, Scope::Device);
                f.store(f.offset(words, 2), f.load(f.offset(words, 1)));
            });
            f.if_then(f.equal(f.thread_index(Axis::X), 32u32), || {
                f.store(f.offset(words, 1), 42u64);
                f.fence(Order::Release, Scope::Device);
                raise(f, flag);
            });
        });
        assert_eq!(launch(module, 64, &[0; 3]), Ok(vec![1, 42, 42]));
    }
}

#[test]
fn a_value_of_any_type_is_shuffled() {
    let word_of = |lane: u64| lane * 0x0101_0000_0001 + 0x3ff0_0000_0000_0000;
    let words: Vec<u64> = (0..32).map(word_of).collect();
    let neighbour = |word: u64| word_of((word & 31) ^ 1);
    for ty in [Type::I64, Type::F64, Type::F32.pointer()] {
        let build = |f: &Body, word| f.reinterpret(f.shuffle(Shuffle::Xor, f.reinterpret(word, ty), 1u32), Type::U64);
        check_map(&words, build, neighbour);
    }
    for ty in [Type::I8, Type::U16, Type::F16, Type::BF16] {
        let build = |f: &Body, word| f.shuffle(Shuffle::Xor, f.convert(f.and(word, 31u64), ty), 1u32);
        check_map(&words, build, |word| neighbour(word) & 31);
    }
    let is_odd = |f: &Body, word| f.shuffle(Shuffle::Xor, f.convert(f.and(word, 1u64), Type::BOOL), 1u32);
    check_map(&words, is_odd, |word| neighbour(word) & 1);
}

#[test]
fn assembly_gives_its_results() {
    let halves = |f: &Body, word| {
        let text = "{ // A \"comment\" \\ with $$.\n mov.b64 {$1, $0}, $3;\n setp.lt.u32 $2, $0, $1; }";
        let parts = f.assembly(text, &[Type::U32, Type::U32, Type::BOOL], &[word], Effects::None);
        f.select(parts[2], parts[0], f.assembly("not.b32 $0, $1;", &[Type::U32], &[parts[1]], Effects::None)[0])
    };
    let expected = |word: u64| if word >> 32 < word as u32 as u64 { word >> 32 } else { !(word as u32) as u64 };
    check_map(&WORDS, halves, expected);

    let through_memory = |f: &Body, word| {
        let place = f.offset(f.parameter(0), f.thread_index(Axis::X));
        f.assembly("st.u64 [$0], $1;", &[], &[place, f.not(word)], Effects::Any);
        f.load(place)
    };
    check_map(&WORDS, through_memory, |word| !word);
}

#[test]
fn promises_give_better_code() {
    let copy = |promise: fn(&Body)| {
        let module = Module::new("test");
        module.kernel("k", &[Type::F32.pointer(), Type::F32.pointer()], |f| {
            promise(f);
            for index in 0..4 {
                f.store(f.offset(f.parameter(0), index), f.load(f.offset(f.parameter(1), index)));
            }
        });
        Engine::new().compile(&[module.finish().unwrap()], &Options::default()).unwrap().text
    };
    let unpromised = copy(|_| {});
    assert!(!unpromised.contains(".nc.") && !unpromised.contains(".v4."), "{unpromised}");
    let promised = copy(|f| {
        for parameter in 0..2 {
            f.set_noalias(parameter);
            f.set_alignment(parameter, 16);
        }
    });
    assert!(promised.contains("ld.global.nc.v4.") && promised.contains("st.global.v4."), "{promised}");

    let straddling = |f: &Body, _| {
        let bytes = f.reinterpret(f.parameter(0), Type::U8.pointer());
        let place = f.reinterpret(f.offset(bytes, 1), Type::U32.pointer());
        f.store_aligned(place, f.unchecked_mul(f.unchecked_sub(f.load_aligned(place, 1), 1u32), 2u32), 1);
        f.unchecked_add(f.load(f.parameter(0)), 1u64)
    };
    check_map(&[0x0300], straddling, |_| 0x0401);
}
