//! `wmma` in each shape, type and layout, against the product worked out here.

use fastrand::Rng;
use heddle::run::{Argument, Device, Launch, Module};
use heddle::{Engine, Input};

use crate::probe::{alternatives, options};

/// Each matrix lies in a square of this many elements a side.
const STRIDE: usize = 32;

fn encode(ty: &str, number: i32) -> Vec<u8> {
    let single = (number as f32).to_bits();
    match ty {
        "s8" | "u8" => vec![number as u8],
        "s32" => number.to_le_bytes().into(),
        "f16" if number == 0 => vec![0; 2],
        "f16" => ((single >> 16 & 0x8000 | ((single >> 13 & 0x3_ffff) - (112 << 10))) as u16).to_le_bytes().into(),
        "bf16" => ((single >> 16) as u16).to_le_bytes().into(),
        "f64" => f64::from(number).to_le_bytes().into(),
        _ => single.to_le_bytes().into(),
    }
}

type Matrix = [[i32; STRIDE]; STRIDE];

fn lay_out(matrix: &Matrix, ty: &str, order: &str) -> Vec<u8> {
    let at = |line: usize, place: usize| if order == "row" { matrix[line][place] } else { matrix[place][line] };
    (0..STRIDE * STRIDE).flat_map(|index| encode(ty, at(index / STRIDE, index % STRIDE))).collect()
}

fn check(engine: &Engine, case: &str) {
    let [m, n, k, factor, sum, a_order, b_order, sum_order] = case.split(' ').collect::<Vec<_>>()[..] else { panic!() };
    let shape = format!("m{m}n{n}k{k}");
    let [rows, columns, depth] = [m, n, k].map(|size| size.parse::<usize>().unwrap());
    let fragment = |name: &str, ty: &str, elements: usize| {
        let bytes = encode(ty, 0).len();
        let count = if ty == "f16" && name != "c" { 8 } else { elements * bytes / 32 / bytes.max(4) };
        format!("{{{}}}", (0..count).map(|at| format!("{name}{at}")).collect::<Vec<_>>().join(", "))
    };
    let (a, b) = (fragment("a", factor, rows * depth), fragment("b", factor, depth * columns));
    let c = fragment("c", sum, rows * columns);
    let types = if factor == "f16" { format!("{sum}.{sum}") } else { format!("{sum}.{factor}.{factor}.{sum}") };
    let assembly = format!(
        "{{ .reg .b{} a<8>, b<8>, c<8>;
        wmma.load.a.sync.aligned.{a_order}.{shape}.{factor} {a}, [$0], {STRIDE};
        wmma.load.b.sync.aligned.{b_order}.{shape}.{factor} {b}, [$1], {STRIDE};
        wmma.load.c.sync.aligned.{sum_order}.{shape}.{sum} {c}, [$2], {STRIDE};
        wmma.mma.sync.aligned.{a_order}.{b_order}.{shape}.{types} {c}, {a}, {b}, {c};
        wmma.store.d.sync.aligned.{sum_order}.{shape}.{sum} [$2], {c}, {STRIDE}; }}",
        if sum == "f64" { 64 } else { 32 }
    );
    let text = format!(
        "define ptx_kernel void @k(ptr %a, ptr %b, ptr %c) {{
          call void asm sideeffect \"{assembly}\", \"l,l,l,~{{memory}}\"(ptr %a, ptr %b, ptr %c)
          ret void
        }}"
    );
    let output = engine.compile(&[Input::new("k.ll", text)], &options()).unwrap_or_else(|why| panic!("{case}: {why}"));

    let mut random = Rng::with_seed(1);
    let least = if factor == "u8" { 0 } else { -4 };
    let [a, b, c]: [Matrix; 3] = [(); 3].map(|()| [(); _].map(|()| [(); _].map(|()| random.i32(least..5))));
    let mut product = c;
    for (row, column) in itertools::iproduct!(0..rows, 0..columns) {
        product[row][column] += (0..depth).map(|step| a[row][step] * b[step][column]).sum::<i32>();
    }
    let mut buffers = [lay_out(&a, factor, a_order), lay_out(&b, factor, b_order), lay_out(&c, sum, sum_order)];
    let mut launch = Launch::new("k", [1; 3], [32, 1, 1]);
    launch.device = Device::Simulator;
    let module = Module::load("k.cubin", &output.cubin.unwrap()).unwrap();
    let mut arguments = buffers.each_mut().map(|bytes| Argument::Buffer(bytes));
    module.launch(&launch, &mut arguments).unwrap_or_else(|why| panic!("{case}: {why}"));
    assert!(buffers[2] == lay_out(&product, sum, sum_order), "{case}");
}

#[test]
fn products_of_fragments() {
    let engine = Engine::new();
    let kinds = ["<16 16|32 8|8 32> 16 <f16 f16|f16 f32|bf16 f32|s8 s32|u8 s32>", "16 16 8 tf32 f32", "8 8 4 f64 f64"];
    for kind in kinds {
        for case in alternatives(&format!("{kind} <row col row|col row col>")) {
            check(&engine, &case);
        }
    }
}
