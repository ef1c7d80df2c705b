//! Flow graphs that take the passes off their usual paths, run against values worked out here.

mod common;

use std::fmt::Write;

use common::{Folder, heddle, run};

/// What the kernel leaves in its one word of output.
fn result_of(kernel: &str, level: &str) -> u32 {
    let words = ["run", "-", "--verify-each", "--device", "simulator", "-q", level, "--", "u32:1=1", "i32=2"];
    let ran = run(&mut heddle(&std::env::temp_dir(), &words), kernel);
    let shown = ran.stdout.trim().strip_prefix("buffer 0 = ");
    shown.unwrap_or_else(|| panic!("{}\n{kernel}", ran.stderr)).parse().unwrap()
}

/// Each block mixes its number into a stack variable, and branches on a bit of that to any other.
#[test]
fn irreducible_graphs_keep_their_variables() {
    const STEPS: u32 = 200;
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(3..40);
        let targets: Vec<[usize; 2]> = (0..count).map(|_| [random.usize(..count), random.usize(..count)]).collect();
        let mut kernel = "define ptx_kernel void @k(ptr %out, i32 %start) {\n%hash = alloca i32\n%steps = alloca i32\n\
            store i32 %start, ptr %hash\nstore i32 0, ptr %steps\nbr label %b0\n"
            .to_owned();
        for (i, [odd, even]) in targets.iter().enumerate() {
            write!(
                kernel,
                "b{i}:\n%h{i} = load i32, ptr %hash\n%m{i} = mul i32 %h{i}, 1664525\n%n{i} = add i32 %m{i}, {i}\n\
                 store i32 %n{i}, ptr %hash\n%s{i} = load i32, ptr %steps\n%t{i} = add i32 %s{i}, 1\n\
                 store i32 %t{i}, ptr %steps\n%done{i} = icmp eq i32 %t{i}, {STEPS}\n\
                 br i1 %done{i}, label %end, label %c{i}\n\
                 c{i}:\n%high{i} = lshr i32 %n{i}, 20\n%bit{i} = trunc i32 %high{i} to i1\n\
                 br i1 %bit{i}, label %b{odd}, label %b{even}\n"
            )
            .unwrap();
        }
        kernel += "end:\n%last = load i32, ptr %hash\nstore i32 %last, ptr %out\nret void\n}\n";

        let mut hash = 2u32;
        let mut block = 0;
        for _ in 0..STEPS {
            hash = hash.wrapping_mul(1664525).wrapping_add(block as u32);
            let [odd, even] = targets[block];
            block = if hash >> 20 & 1 == 1 { odd } else { even };
        }
        assert_eq!(result_of(&kernel, "-O3"), hash, "seed {seed}");
    }
}

/// The dominance frontiers of nested `do` loops are quadratic, and the outer loops are too high to optimise.
#[test]
fn a_deep_nest_keeps_its_sum() {
    const DEPTH: u32 = 300;
    let mut kernel =
        "define ptx_kernel void @k(ptr %out, i32 %twice) {\n%sum = alloca i32\nstore i32 0, ptr %sum\n".to_owned();
    for i in 0..DEPTH {
        writeln!(kernel, "%i{i} = alloca i32").unwrap();
    }
    for i in 0..DEPTH {
        writeln!(kernel, "store i32 0, ptr %i{i}\nbr label %loop{i}\nloop{i}:").unwrap();
    }
    kernel += "%old = load i32, ptr %sum\n%new = add i32 %old, 3\nstore i32 %new, ptr %sum\n";
    for i in (0..DEPTH).rev() {
        let trips = if i % 50 == 0 { "%twice" } else { "%once" };
        write!(
            kernel,
            "%a{i} = load i32, ptr %i{i}\n%b{i} = add i32 %a{i}, 1\nstore i32 %b{i}, ptr %i{i}\n\
             %c{i} = icmp slt i32 %b{i}, {trips}\nbr i1 %c{i}, label %loop{i}, label %after{i}\nafter{i}:\n"
        )
        .unwrap();
    }
    kernel += "%total = load i32, ptr %sum\nstore i32 %total, ptr %out\nret void\n}\n";
    let kernel = kernel.replacen("%sum = alloca", "%once = sub i32 %twice, 1\n%sum = alloca", 1);
    assert_eq!(result_of(&kernel, "-O3"), 3 << (DEPTH / 50));
}

/// Each exit uses a value of its own, and then all meet. The second trip leaves by exit 7.
#[test]
fn each_of_many_exits_has_its_value() {
    let mut kernel = "define ptx_kernel void @k(ptr %out, i32 %x) {\nentry:\nbr label %loop\nloop:\n\
        %i = phi i32 [ 0, %entry ], [ %next, %b100 ]\n%v0 = add i32 %i, %x\nbr label %b0\n"
        .to_owned();
    for i in 0..100 {
        let j = i + 1;
        write!(
            kernel,
            "b{i}:\n%v{j} = add i32 %v{i}, 10\n%c{i} = icmp eq i32 %v{j}, 83\nbr i1 %c{i}, label %exit{i}, label %b{j}\n\
             exit{i}:\nstore volatile i32 %v{i}, ptr %out\nbr label %end\n"
        )
        .unwrap();
    }
    kernel += "b100:\n%next = add i32 %i, 1\n%again = icmp ult i32 %next, 2\nbr i1 %again, label %loop, label %end\n\
        end:\n%stored = load volatile i32, ptr %out\n%sum = add i32 %stored, %v0\nstore i32 %sum, ptr %out\nret void\n}\n";
    assert_eq!(result_of(&kernel, "-O3"), 73 + 3);
}

/// A few lines can ask for millions of registers, in one function or spread over many.
#[test]
fn splitting_is_bounded_over_the_whole_program() {
    let function = |i| {
        format!(
            "define void @f{i}(ptr %p) {{\n%v = load volatile <4096 x i1024>, ptr %p\n\
             store volatile <4096 x i1024> %v, ptr %p\nret void\n}}\n"
        )
    };
    let module: String = (0..200).map(function).collect();
    let ran = Folder::with(&[("wide.ll", &module)]).run("compile wide.ll -O0", 1);
    assert!(ran.stderr.contains("2097152"), "{}", ran.stderr);
}
