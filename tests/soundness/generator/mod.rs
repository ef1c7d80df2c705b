//! Writes a random kernel for each seed. The kernel has one right result: it has no race and no undefined
//! behaviour, and neither undef nor poison reaches its output.
//!
//! Variables live in stack slots, as a front end writes them, so that the passes build the phis. Each thread works in
//! slices of its own, and sees another's only between two barriers.

mod calls;
mod claims;
mod control;
mod idioms;
mod loops;
mod memory;
mod pointers;
mod poison;
mod themes;
mod values;

use std::collections::BTreeSet;
use std::mem::take;

use fastrand::Rng;

use memory::Region;
use themes::Theme;
use values::Type;

pub const THREADS: usize = 4;
/// The bytes that a pointer may reach.
pub const REGION: usize = 96;
/// The bytes between two threads' slices of a buffer.
pub const STRIDE: usize = 256;
/// The bytes at the end of a slice of `%a` that no region reaches.
const RECORD: usize = 32;

/// A module with `@kernel(ptr %a, ptr %b, ptr noalias %out, ptr noalias %in, i32 %n, i64 %wide)`.
pub struct Kernel {
    pub text: String,
    /// How far into the buffer of `%a` the pointer `%b` lies.
    pub overlap: usize,
    pub themes: Vec<Theme>,
}

/// Adds an instruction to the function, and gives the name of its result.
macro_rules! value {
    ($writer:expr, $($text:tt)*) => {{ let text = format!($($text)*); $writer.define(&text) }};
}
/// Adds an instruction that has no result.
macro_rules! put {
    ($writer:expr, $($text:tt)*) => {{ let text = format!($($text)*); $writer.add(&text) }};
}
use {put, value};

/// A loop's counter, as an `i32` or an `i64` that starts at 0.
#[derive(Clone)]
struct Counter {
    ty: Type,
    name: String,
    most: usize,
}

/// What the code at one place may use. A nested block works on a copy.
#[derive(Clone, Default)]
struct Scope {
    values: Vec<(Type, String)>,
    regions: Vec<Region>,
    /// In the kernel, the thread's region of shared memory, if it has been filled.
    shared: Option<Region>,
    /// In the kernel, two pointers to the thread's record.
    record: Option<(String, String)>,
    /// Those of the enclosing loops.
    counters: Vec<Counter>,
    /// Where `continue` and `break` go.
    exits: Vec<String>,
    /// Whether all threads come here together, and so may meet at a barrier.
    is_uniform: bool,
    /// How often this place can run.
    trips: usize,
}

struct Writer {
    random: Rng,
    themes: Vec<Theme>,
    /// The few types that this module mostly uses, so that its values meet.
    types: Vec<Type>,
    /// How likely each kind of statement is in this module.
    weights: Vec<(control::Statement, u32)>,
    /// The seeds of earlier expressions, to write them again.
    seeds: Vec<u64>,
    declarations: BTreeSet<String>,
    /// The finished functions that statements have asked for, and the metadata nodes.
    definitions: String,
    helpers: Vec<(String, Type)>,
    names: usize,
    slots: String,
    body: String,
    variables: Vec<(Type, String)>,
    scope: Scope,
    /// How many more statements the function gets.
    budget: usize,
}

pub fn generate(seed: u64) -> Kernel {
    let mut random = Rng::with_seed(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let themes = themes::choose(&mut random);
    let mut types = vec![Type::I32, Type::any(&mut random), Type::any(&mut random), Type::any(&mut random)];
    if themes.contains(&Theme::NarrowLanes) {
        types[1] = Type::with_narrow_lanes(&mut random);
    }
    let mut weights = control::WEIGHTS.to_vec();
    for (_, weight) in &mut weights {
        *weight *= [0, 1, 1, 1, 4][random.usize(..5)];
    }
    let table: String = (0..REGION).map(|_| format!("\\{:02X}", random.u8(..))).collect();
    let overlap = [0, 4, 8, 16, 24, 32, 128, 128][random.usize(..8)];
    let mut writer = Writer {
        random,
        themes,
        types,
        weights,
        seeds: Vec::new(),
        declarations: BTreeSet::new(),
        definitions: String::new(),
        helpers: Vec::new(),
        names: 0,
        slots: String::new(),
        body: String::new(),
        variables: Vec::new(),
        scope: Scope::default(),
        budget: 0,
    };
    let mut text = if writer.has(Theme::Layouts) { writer.data_layout() } else { String::new() };
    text += &format!(
        "target triple = \"nvptx64-nvidia-cuda\"\n\
         @table = internal addrspace(4) constant [{REGION} x i8] c\"{table}\", align 16\n\
         @shared = internal addrspace(3) global [{THREADS} x [{REGION} x i8]] undef, align 16\n"
    );
    for _ in 0..writer.random.usize(..3) {
        text += &writer.helper();
    }
    text += &writer.kernel(overlap);
    text += &writer.definitions;
    text.extend(writer.declarations.iter().map(|declaration| format!("declare {declaration}\n")));
    Kernel { text, overlap, themes: writer.themes }
}

impl Writer {
    fn kernel(&mut self, overlap: usize) -> String {
        let thread = self.call(Type::I32, "llvm.nvvm.read.ptx.sreg.tid.x", &[]);
        put!(self, "%thread = add i32 {thread}, 0");
        self.scope = Scope { is_uniform: self.chance(2), trips: 1, ..Scope::default() };
        let parameters = [(Type::I32, "%thread"), (Type::I32, "%n"), (Type::I64, "%wide")];
        self.scope.values.extend(parameters.map(|(ty, name)| (ty, name.to_owned())));
        let overlap_align = 1 << (overlap | 16).trailing_zeros();
        for (name, align) in [("%a", 16), ("%b", overlap_align), ("%out", 16), ("%in", 16)] {
            let pointer = value!(self, "getelementptr inbounds [{STRIDE} x i8], ptr {name}, i32 %thread");
            self.scope.regions.push(Region { pointer, align, is_writable: name != "%in" });
        }
        let out = self.scope.regions[2].pointer.clone();
        let [a, b] = [0, 1].map(|index| self.scope.regions[index].pointer.clone());
        let record = value!(self, "getelementptr inbounds i8, ptr {a}, i64 {}", STRIDE - RECORD);
        let alias = value!(self, "getelementptr inbounds i8, ptr {b}, i64 {}", STRIDE - RECORD - overlap);
        self.scope.record = Some((record, alias));
        if self.scope.is_uniform
            || [Theme::StrayPointers, Theme::LongStrides, Theme::IndexIdioms].iter().any(|&theme| self.has(theme))
        {
            let slice = self.shared_slice("%thread");
            self.fill(&slice);
            self.scope.shared = Some(slice.clone());
            self.scope.regions.push(slice);
        }
        let size = self.random.usize(3..22);
        self.function_body(size);
        for (index, (ty, slot)) in self.variables.clone().into_iter().enumerate() {
            let last = value!(self, "load {ty}, ptr {slot}");
            let last = self.without_nan(ty, last);
            let place = value!(self, "getelementptr inbounds i8, ptr {out}, i64 {}", REGION + 32 * index);
            put!(self, "store {ty} {last}, ptr {place}, align 16");
        }
        put!(self, "ret void");
        self.finish(
            "ptx_kernel void @kernel(ptr align 16 %a, ptr %b, ptr noalias %out, ptr noalias readonly %in, i32 %n, \
             i64 %wide)",
        )
    }

    /// A function of two pointers that may overlap, a copy of a third's bytes, and two values.
    fn helper(&mut self) -> String {
        let name = self.name("helper");
        let ty = self.ty();
        self.scope = Scope { trips: 8, ..Scope::default() };
        self.scope.values.extend([(Type::I32, "%n".to_owned()), (ty, "%x".to_owned())]);
        for pointer in ["%a", "%b", "%copy"] {
            self.scope.regions.push(Region { pointer: pointer.to_owned(), align: 4, is_writable: true });
        }
        let size = self.random.usize(..5);
        self.function_body(size);
        let checksum = value!(self, "load i32, ptr %checksum");
        put!(self, "store i32 {checksum}, ptr %b");
        let result = self.expression(ty, 2);
        put!(self, "ret {ty} {result}");
        self.helpers.push((name.clone(), ty));
        let attribute = self.pick(&["", "", "noinline", "alwaysinline"]);
        self.finish(&format!(
            "internal {ty} @{name}(ptr %a, ptr %b, ptr byval([{REGION} x i8]) align 4 %copy, i32 %n, {ty} %x) {attribute}"
        ))
    }

    fn function_body(&mut self, statements: usize) {
        let table = "addrspacecast (ptr addrspace(4) @table to ptr)".to_owned();
        self.scope.regions.push(Region { pointer: table, align: 16, is_writable: false });
        if self.chance(2) {
            let array = self.stack_array();
            self.fill(&array);
            self.scope.regions.push(array);
        }
        for _ in 0..self.random.usize(2..5) {
            let ty = self.ty();
            let slot = self.slot(&ty.to_string());
            let first = self.expression(ty, 0);
            put!(self, "store {ty} {first}, ptr {slot}");
            self.variables.push((ty, slot));
        }
        self.start_checksum();
        let end = self.name("end");
        if !self.scope.is_uniform {
            self.scope.exits.push(end.clone());
        }
        self.budget = statements;
        self.nested(|writer| {
            writer.themed_statement();
            while writer.budget > 0 {
                writer.statement();
            }
        });
        self.go_on_at(&end);
        self.variables.push((Type::I32, "%checksum".to_owned()));
    }

    fn start_checksum(&mut self) {
        self.slots += "  %checksum = alloca i32\n";
        put!(self, "store i32 0, ptr %checksum");
    }

    /// Defines a function in the middle of another, and gives its name. `write` gives what it returns.
    fn function(
        &mut self,
        result: &str,
        parameters: &str,
        attributes: &str,
        write: impl FnOnce(&mut Self) -> String,
    ) -> String {
        let name = self.name("@function");
        let outer = (take(&mut self.slots), take(&mut self.body), take(&mut self.variables), take(&mut self.scope));
        let returned = write(self);
        put!(self, "ret {result} {returned}");
        let text = self.finish(&format!("internal {result} {name}({parameters}) {attributes}"));
        self.definitions += &text;
        (self.slots, self.body, self.variables, self.scope) = outer;
        name
    }

    /// Defines a metadata node, and gives its name.
    fn node(&mut self, members: &str) -> String {
        let name = self.name("!");
        self.definitions += &format!("{name} = !{{{members}}}\n");
        name
    }

    /// The same value, by a way that no pass can follow.
    fn opaque(&mut self, ty: &str, x: &str) -> String {
        let slot = self.slot(ty);
        put!(self, "store volatile {ty} {x}, ptr {slot}");
        value!(self, "load volatile {ty}, ptr {slot}")
    }

    fn finish(&mut self, header: &str) -> String {
        self.variables.clear();
        let slots = take(&mut self.slots);
        let body = take(&mut self.body);
        format!("\ndefine {header} {{\n{slots}{body}}}\n")
    }

    fn chance(&mut self, one_in: u32) -> bool {
        self.random.u32(..one_in) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn add(&mut self, instruction: &str) {
        self.body.extend(["  ", instruction, "\n"]);
    }

    fn define(&mut self, instruction: &str) -> String {
        let name = self.name("%v");
        self.body.extend(["  ", &name, " = ", instruction, "\n"]);
        name
    }

    fn slot(&mut self, ty: &str) -> String {
        let name = self.name("%slot");
        self.slots += &format!("  {name} = alloca {ty}\n");
        name
    }

    fn call(&mut self, result: Type, intrinsic: &str, arguments: &[(Type, &str)]) -> String {
        let types: Vec<_> = arguments.iter().map(|(ty, _)| ty.to_string()).collect();
        self.declarations.insert(format!("{result} @{intrinsic}({})", types.join(", ")));
        let arguments: Vec<_> = arguments.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        value!(self, "call {result} @{intrinsic}({})", arguments.join(", "))
    }

    fn start(&mut self, label: &str) {
        self.body.extend([label, ":\n"]);
    }

    fn go_on_at(&mut self, label: &str) {
        put!(self, "br label %{label}");
        self.start(label);
    }

    /// Writes code whose values are out of reach afterwards.
    fn nested<R>(&mut self, write: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.scope.clone();
        let result = write(self);
        self.scope = outer;
        result
    }
}
