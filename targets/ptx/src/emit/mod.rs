//! Printing: turns a function's selected instructions into PTX text, in the order of `Cfg::order`.

mod alignment;
mod calls;
mod control;
mod frame;
mod lines;
mod memory;
mod operands;
mod primitives;
mod scopes;
mod templates;

use std::borrow::Cow;
use std::ops::Range;

use heddle_components::limits::FUNCTION_TEXT_BYTES;
use heddle_components::prelude::*;

use super::abi::{Slot, WEAK_VERSION, linkage_directive, write_heading};
use super::coalesce::Assignment;
use super::features::{ANY, Needs, sm};
use super::kind::{Class, Register};
use super::select::{Form, Selection};
use super::text::{identifier, put};
use super::usage::Usage;
pub(super) use lines::{Mark, MarkKind};
use operands::Operand;
pub(super) use scopes::{Declared, ScopeLabel, Scopes};

pub static PASS: Pass = Pass {
    name: "emit",
    summary: "Print the function as PTX",
    needs: &[Analysis::Cfg],
    install: |world| {
        world.init_resource::<Selection>();
        world.init_resource::<Assignment>();
        world.init_resource::<Emitted>();
        world.init_resource::<Listing>();
        boxed(emit)
    },
    ..Pass::BASE
};

/// One compiled function.
#[derive(Resource, Default, Debug)]
pub struct Emitted {
    /// The symbols that its text names, in source order and without repeats.
    pub references: Vec<SymbolId>,
    /// Whether it calls through a pointer.
    pub calls_indirectly: bool,
    pub(super) text: Vec<u8>,
    /// The places in `text` that take a number which only the whole module knows.
    pub(super) marks: Vec<Mark>,
    /// The lowest PTX version that has all that it uses.
    pub(super) version: u16,
    /// Log2 of the alignment that it needs of variables, where that may be more than they have.
    pub(super) alignments: Vec<(SymbolId, u8)>,
    pub(super) usage: Usage,
    /// Where the function is to be described in DWARF.
    pub(super) scopes: Option<Box<Scopes>>,
}

/// What the allocator needs to know of the function's text besides the text itself.
#[derive(Resource, Default)]
pub struct Listing {
    /// Where the heading ends, and where the declarations of registers and the body start.
    pub heading: usize,
    pub registers: usize,
    pub body: usize,
    pub predicates: u32,
    pub verbatim: Vec<Verbatim>,
    pub mentions: Vec<Mention>,
}

/// The text of an intrinsic or of inline assembly. Its places are counted from the start of the body.
pub struct Verbatim {
    pub text: Range<usize>,
    pub mentions: Range<usize>,
    pub is_asm: bool,
}

/// A register that such text reads or writes.
pub struct Mention {
    /// Where it is named, unless this is the reading of a tied operand or a result that the text does not name.
    pub at: Option<usize>,
    pub register: Register,
    pub writes: bool,
}

/// Buffers that last from one function to the next.
#[derive(Default)]
struct Scratch {
    body: Vec<u8>,
    head: Vec<u8>,
    /// For an address that floats, the block in which its register was last set.
    set_in: Table<Value, Block>,
    frame: frame::Frame,
    moves: control::Moves,
    lines: lines::Lines,
    origins: alignment::Origins,
    parts: Vec<Value>,
    inputs: Vec<Operand>,
    outputs: Vec<Register>,
}

struct Emitter<'e, 'a> {
    f: &'e Func<'a>,
    cfg: &'e Cfg,
    selection: &'e Selection,
    assignment: &'e mut Assignment,
    scratch: &'e mut Scratch,
    listing: &'e mut Listing,
    /// The text between the declarations and the closing brace.
    out: Vec<u8>,
    emitted: Emitted,
    name: Cow<'a, str>,
    block: Block,
    /// The instruction being printed.
    current: Value,
    /// How many labels have been made besides those of blocks.
    labels: u32,
    failure: Option<(Value, Error)>,
}

fn emit(
    mut function: Function,
    cfg: Single<&Cfg>,
    selection: Res<Selection>,
    mut assignment: ResMut<Assignment>,
    mut emitted: ResMut<Emitted>,
    mut listing: ResMut<Listing>,
    mut scratch: Local<Scratch>,
) {
    let mut f = function.open();
    let mut emitter = Emitter {
        f: &f,
        cfg: &cfg,
        selection: &selection,
        assignment: &mut assignment,
        out: std::mem::take(&mut scratch.body),
        scratch: &mut scratch,
        listing: &mut listing,
        emitted: Emitted::default(),
        name: identifier(&f.program.symbols[f.symbol].name),
        block: Block::ENTRY,
        current: Value::NONE,
        labels: 0,
        failure: None,
    };
    let count = emitter.body();
    emitter.finish();
    let Emitter { out, emitted: result, failure, .. } = emitter;
    (scratch.body, *emitted) = (out, result);
    f.count("emit.instructions", count);

    if let Some((at, error)) = failure {
        f.fail(at, error);
    }
}

impl Emitter<'_, '_> {
    /// Prints the instructions, and returns how many of the IR's they were.
    fn body(&mut self) -> usize {
        let (f, cfg) = (self.f, self.cfg);
        self.out.clear();
        self.listing.verbatim.clear();
        self.listing.mentions.clear();
        self.scratch.set_in.reset(f.value_count(), Block::NONE);
        self.scratch.lines.start(f);
        self.open_scopes();
        self.lay_out_frame();
        self.locate_entry();
        self.load_params();
        let mut count = 0;
        for (position, &block) in cfg.order.iter().enumerate() {
            self.block = block;
            if position != 0 {
                put!(&mut self.out, "$B", position, ":\n");
            }
            if f.state.blocks[block].hints.unroll == Unroll::Disable {
                put!(&mut self.out, "\t.pragma \"nounroll\";\n");
            }
            for value in f.values_of(block) {
                let form = self.selection.choices[value].form;
                if matches!(form, Form::Nothing | Form::Alias) || f[value].op == Op::Phi {
                    continue;
                }
                self.current = value;
                self.locate(value);
                count += 1;
                match form {
                    Form::Pattern(row) => self.pattern(value, row),
                    _ => self.special(value),
                }
                if self.out.len() > FUNCTION_TEXT_BYTES {
                    self.fail(Error::limit(format!("the function's PTX is longer than {FUNCTION_TEXT_BYTES} bytes")));
                    self.out.clear();
                    return count;
                }
            }
        }
        self.close_scopes();
        self.current = Value::NONE;
        count
    }

    fn special(&mut self, value: Value) {
        let inst = &self.f[value];
        match inst.op {
            Op::Load => self.load(value),
            Op::Store => self.store(value),
            Op::Rmw | Op::CmpXchg => self.atomic(value),
            Op::Fence => self.fence(inst.order(), inst.scope()),
            Op::SpaceCast => {
                let (source, result) = (self.register(inst.args[0]), self.define(value));
                self.cast_space(result, inst.ty.space(), source, self.f.ty(inst.args[0]).space());
            }
            Op::DynAlloca => self.dynamic_alloca(value),
            Op::Call => self.call(value),
            Op::Intrinsic | Op::Asm => self.primitive(value),
            Op::Trap => put!(&mut self.out, "\ttrap;\n"),
            _ => self.terminator(value),
        }
    }

    /// Puts the heading and the declarations ahead of the body.
    fn finish(&mut self) {
        let (f, mut head) = (self.f, std::mem::take(&mut self.scratch.head));
        let symbol = &f.program.symbols[f.symbol];
        head.clear();
        write_heading(&mut head, f.program, symbol, &self.name, &f.state.info, true);
        if linkage_directive(symbol.linkage, true) == ".weak " {
            self.require(ANY.ptx(WEAK_VERSION), "weak linkage");
        }
        if f.is_kernel() {
            self.check_parameter_size();
            self.launch_bounds(&mut head);
        }
        self.listing.heading = head.len();
        put!(&mut head, "\n{\n");
        self.scratch.frame.declare(&mut head);
        self.listing.registers = head.len();
        self.assignment.file.declare(&mut head);
        (self.listing.body, self.listing.predicates) = (head.len() + 1, self.assignment.file.count(Class::Pred));
        self.emitted.usage.local_bytes = self.scratch.frame.size;
        if self.assignment.file.count(Class::B128) != 0 {
            self.require(sm(70).ptx(83), "a 128-bit register");
        }
        self.emitted.text = [&head[..], b"\n", &self.out, b"}\n"].concat();
        self.emitted.marks.iter_mut().for_each(|mark| mark.at += head.len() + 1);
        self.emitted.references.sort_unstable();
        self.emitted.references.dedup();
        self.find_alignments();
        self.scratch.head = head;
    }

    fn check_parameter_size(&mut self) {
        const MOST_BYTES_BEFORE_PTX_8_1: u64 = 4352;
        let slots = self.f.signature().params.iter().map(|param| Slot::of(self.f.types(), param, true));
        let end_of = |start: u64, slot: Slot| start.next_multiple_of(1 << slot.align) + slot.size.min(u32::MAX.into());
        if slots.fold(0, end_of) > MOST_BYTES_BEFORE_PTX_8_1 {
            self.require(sm(70).ptx(81), "a kernel with more than 4352 bytes of parameters");
        }
    }

    fn launch_bounds(&mut self, out: &mut Vec<u8>) {
        let bounds = self.f.state.info.bounds;
        let triple =
            |out: &mut Vec<u8>, name: &str, [x, y, z]: [u32; 3]| put!(out, "\n", name, " ", x, ", ", y, ", ", z);
        // ptxas refuses the two together, and an exact size says more.
        match (bounds.required_threads, bounds.max_threads) {
            (Some(required), _) => triple(out, ".reqntid", required),
            (None, Some(most)) => triple(out, ".maxntid", most),
            (None, None) => {}
        }
        if let Some(blocks) = bounds.min_blocks.filter(|&blocks| blocks != 0) {
            put!(out, "\n.minnctapersm ", blocks);
        }
        // Under a limit of Heddle's own, `allocate` writes this.
        if let Some(registers) = bounds.max_registers.filter(|_| self.f.settings().max_regs.is_none()) {
            put!(out, "\n.maxnreg ", registers);
        }
        // As in LLVM, a target without clusters ignores their bounds.
        if self.f.settings().target.sm >= 90 {
            if bounds.cluster.is_some() && !bounds.blocks_are_clusters {
                put!(out, "\n.explicitcluster");
            }
            // A size of zero leaves it to the launch. ptxas refuses a size together with a bound on it.
            match (bounds.cluster.filter(|size| size[0] != 0), bounds.max_cluster_rank) {
                (Some(size), _) => triple(out, ".reqnctapercluster", size),
                (None, Some(rank)) => put!(out, "\n.maxclusterrank ", rank),
                (None, None) => {}
            }
        }
        if bounds.blocks_are_clusters {
            self.require(sm(90).ptx(90), "nvvm.blocksareclusters");
            put!(out, "\n.blocksareclusters");
        }
    }

    /// Notes what `what` needs, and refuses the function where the target lacks it.
    #[inline]
    fn require(&mut self, needs: Needs, what: &str) {
        self.emitted.version = self.emitted.version.max(needs.ptx);
        if !needs.are_met(self.f.settings()) {
            self.fail(needs.refuse(what, self.f.settings()));
        }
    }

    /// Whether the target has something optional; if so, it counts as used.
    #[inline]
    fn can_use(&mut self, needs: Needs) -> bool {
        let met = needs.are_met(self.f.settings());
        self.emitted.version = self.emitted.version.max(if met { needs.ptx } else { 0 });
        met
    }

    /// Printing goes on, but its text is not used.
    #[cold]
    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert((self.current, error));
    }

    fn new_label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }
}
