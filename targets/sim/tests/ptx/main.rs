//! Small kernels in PTX, against values worked out from the ISA.

mod arithmetic;
mod failures;
mod threads;

use heddle_sim::{Counts, Failure, Grid, Machine, Program};

struct Ran {
    /// What each thread left in `r`.
    results: Vec<u32>,
    printed: String,
    counts: Counts,
}

/// Each thread starts with its index in `t`, the address of its element of the buffer in `own`, and 0 in `r`.
fn module(declarations: &str, body: &str) -> String {
    format!(
        ".version 8.6\n.target sm_90\n.address_size 64\n{declarations}\n.visible .entry test(.param .u64 buffer)\n{{
        .reg .b32 r, t, a, b, c, x<8>; .reg .b64 base, own, d, e; .reg .b16 h, g; .reg .pred p, q; .reg .b128 w;
        ld.param.u64 base, [buffer]; mov.u32 t, %tid.x; mov.u32 a, %ctaid.x; mov.u32 b, %ntid.x;
        mad.lo.u32 a, a, b, t; mad.wide.u32 own, a, 4, base; mov.u32 r, 0;
        {body}
        st.global.u32 [own], r; ret;\n}}\n"
    )
}

fn launch(ptx: &str, blocks: u32, threads: u32) -> Result<Ran, Failure> {
    let program = Program::parse("test.ptx", ptx)?;
    let mut machine = Machine::new(
        &program,
        Grid { blocks: [blocks, 1, 1], threads: [threads, 1, 1], shared_bytes: 64, shared_alignment: 1 },
    );
    let address = machine.add_buffer("the buffer".to_owned(), &vec![0; (4 * blocks * threads) as usize]);
    if let Some(kernel) = program.kernels().first() {
        machine.run(kernel, &[address.to_le_bytes().to_vec()], 2_000_000)?;
    }
    let results = machine.buffer(address).as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect();
    Ok(Ran { results, printed: machine.printed(), counts: machine.counts() })
}

#[track_caller]
fn run(declarations: &str, body: &str, threads: u32) -> Ran {
    launch(&module(declarations, body), 1, threads).unwrap_or_else(|failure| panic!("{body}\n{failure}"))
}

#[track_caller]
fn expect(declarations: &str, body: &str, threads: u32, expected: impl Fn(u32) -> u32) {
    assert_eq!(run(declarations, body, threads).results, (0..threads).map(expected).collect::<Vec<_>>(), "{body}");
}
