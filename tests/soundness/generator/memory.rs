//! Random accesses to memory. They stay in bounds, and crowd into a few bytes so that they overlap.

use super::themes::Theme;
use super::{Counter, REGION, THREADS, Type, Writer, put, value};

/// `REGION` bytes that all hold a value.
#[derive(Clone)]
pub struct Region {
    pub pointer: String,
    pub align: usize,
    pub is_writable: bool,
}

/// A pointer, and the alignment that it is known to have.
pub struct Address {
    pub pointer: String,
    pub align: usize,
}

impl Region {
    fn start(&self) -> Address {
        Address { pointer: self.pointer.clone(), align: self.align }
    }
}

impl Writer {
    pub(super) fn region(&mut self, to_write: bool) -> Region {
        let fitting: Vec<_> =
            self.scope.regions.iter().filter(|region| region.is_writable || !to_write).cloned().collect();
        self.pick(&fitting)
    }

    pub(super) fn stack_array(&mut self) -> Region {
        let align = self.pick(&[4, 16]);
        Region { pointer: self.slot(&format!("[{REGION} x i8], align {align}")), align, is_writable: true }
    }

    pub(super) fn shared_slice(&mut self, thread: &str) -> Region {
        let slice = value!(self, "getelementptr inbounds [{REGION} x i8], ptr addrspace(3) @shared, i32 {thread}");
        Region { pointer: value!(self, "addrspacecast ptr addrspace(3) {slice} to ptr"), align: 16, is_writable: true }
    }

    /// Gives a new region its first contents.
    pub(super) fn fill(&mut self, region: &Region) {
        let length = REGION.to_string();
        if self.chance(4) {
            return self.set_bytes(region.start(), &length);
        }
        let from = self.region(false);
        self.copy_bytes("memcpy", region.start(), from.start(), &length);
    }

    /// The address of `bytes` bytes somewhere in the region.
    fn address(&mut self, region: &Region, bytes: usize) -> Address {
        let unit = if self.chance(8) { 1 } else { 1 << bytes.trailing_zeros().min(4) };
        let last = (REGION - bytes) / unit;
        let flag = self.pick(&["inbounds ", "inbounds ", ""]);
        let counter = self.random.choice(&self.scope.counters).filter(|counter| counter.most <= last).cloned();
        let (ty, index) = match (counter, self.random.u32(..6)) {
            (Some(Counter { ty, name: counter, most }), 0..4) => {
                let scale = if 2 * most <= last { self.pick(&[1, 1, 2]) } else { 1 };
                let offset = self.random.usize(..=(last - scale * most).min(3));
                let flags = self.pick(&["nsw", "nuw nsw", ""]);
                let scaled = value!(self, "mul {flags} {ty} {counter}, {scale}");
                if self.chance(5) {
                    (ty, value!(self, "sub {flags} {ty} {}, {scaled}", scale * most + offset))
                } else {
                    (ty, value!(self, "add {flags} {ty} {scaled}, {offset}"))
                }
            }
            (_, 4) if last > 4 => (Type::I32, self.varying_index()),
            _ => {
                let reach = self.pick(&[8, 16, 16, 32, REGION]);
                (Type::I64, self.random.usize(..=last.min(reach / unit)).to_string())
            }
        };
        let pointer = value!(self, "getelementptr {flag}[{unit} x i8], ptr {}, {ty} {index}", region.pointer);
        Address { pointer, align: unit.min(region.align) }
    }

    /// A number up to 5, at times by way of a narrow sum that wraps.
    fn varying_index(&mut self) -> String {
        let known: Vec<_> = self.scope.values.iter().filter(|(ty, _)| *ty == Type::I32).cloned().collect();
        let (_, x) = known[self.random.usize(..known.len().min(4))].clone();
        let low = value!(self, "and i32 {x}, 3");
        if !self.chance(4) {
            return value!(self, "add i32 {low}, {}", self.random.usize(..3));
        }
        let narrow = value!(self, "trunc i32 {x} to i2");
        let wrapped = value!(self, "add i2 {narrow}, 1");
        value!(self, "zext i2 {wrapped} to i32")
    }

    pub(super) fn load(&mut self, ty: Type) -> String {
        let region = self.region(false);
        let Address { pointer, align } = self.address(&region, ty.bytes().expect("it fills its bytes"));
        let volatile = if region.is_writable && self.chance(30) { "volatile " } else { "" };
        value!(self, "load {volatile}{ty}, ptr {pointer}, align {align}")
    }

    fn stored_type(&mut self) -> (Type, usize) {
        let ty = if self.chance(4) { Type::int(self.pick(&[8, 16, 32, 64])) } else { self.ty() };
        ty.bytes().map_or((Type::I32, 4), |bytes| (ty, bytes))
    }

    fn stored_value(&mut self, ty: Type, depth: u32) -> String {
        let stored = if self.chance(4) { self.constant(ty) } else { self.expression(ty, depth) };
        self.without_nan(ty, stored)
    }

    pub(super) fn store(&mut self) {
        let (ty, bytes) = self.stored_type();
        let region = self.region(true);
        for _ in 0..self.pick(&[1, 1, 2]) {
            let stored = self.stored_value(ty, 2);
            let Address { pointer, align } = self.address(&region, bytes);
            put!(self, "store {ty} {stored}, ptr {pointer}, align {align}");
        }
    }

    /// Reads one place, changes it and writes it back, as a sum in memory does.
    pub(super) fn update(&mut self) {
        let ty = self.pick(&[Type::I32, Type::I32, Type::I64]);
        let region = self.region(true);
        let Address { pointer, align } = self.address(&region, ty.bytes().expect("it fills its bytes"));
        let old = value!(self, "load {ty}, ptr {pointer}, align {align}");
        let step = self.expression(ty, 1);
        let new = value!(self, "{} {ty} {old}, {step}", self.pick(&["add", "xor", "sub"]));
        put!(self, "store {ty} {new}, ptr {pointer}, align {align}");
    }

    /// Loads and stores of neighbours, in any order, with other stores between them.
    pub(super) fn neighbours(&mut self) {
        let ty = Type::int(self.pick(&[8, 16, 32, 32, 64]));
        let bytes = ty.bytes().expect("it fills its bytes");
        let from = self.region(false);
        let to = self.region(true);
        let ends = [from, to].map(|region| self.address(&region, 4 * bytes));
        let mut order = [0, 1, 2, 3];
        if self.chance(2) {
            self.random.shuffle(&mut order);
        }
        let loads_first = self.chance(2);
        let mut waiting = Vec::new();
        for index in order {
            let [from, to] = ends.each_ref().map(|Address { pointer: base, align }| {
                let pointer = value!(self, "getelementptr inbounds {ty}, ptr {base}, i64 {index}");
                format!("ptr {pointer}, align {}", 1 << (align | (index * bytes)).trailing_zeros())
            });
            let loaded = value!(self, "load {ty}, {from}");
            waiting.push(format!("store {ty} {loaded}, {to}"));
            if self.chance(8) {
                self.store();
            }
            if !loads_first {
                waiting.drain(..).for_each(|store| self.add(&store));
            }
        }
        waiting.iter().for_each(|store| self.add(store));
    }

    /// A run of reads and writes of all kinds, at fixed places in a few bytes of one region.
    pub(super) fn crowd(&mut self) {
        let region = self.region(true);
        let other = self.region(false);
        let unit = self.pick(&[1, 4, 4, 4, 8]);
        for _ in 0..self.random.usize(3..7) {
            let [here, there] = [&region, &other].map(|region| {
                let offset = unit * self.random.usize(..4);
                let pointer = value!(self, "getelementptr inbounds i8, ptr {}, i64 {offset}", region.pointer);
                Address { pointer, align: 1 << (region.align | offset).trailing_zeros() }
            });
            let length = (unit * self.random.usize(1..5)).to_string();
            let ty = Type::int(8 * (unit * self.pick(&[1, 1, 1, 2])) as u32);
            let copy = if other.is_writable { "memmove" } else { "memcpy" };
            match self.random.u32(..10) {
                0 => self.set_bytes(here, &length),
                1 | 2 => self.copy_bytes(copy, here, there, &length),
                3 if other.is_writable => self.copy_bytes(copy, there, here, &length),
                3..6 => {
                    let loaded = value!(self, "load {ty}, ptr {}, align {}", here.pointer, here.align);
                    if self.chance(2) { self.keep(ty, loaded) } else { self.scope.values.push((ty, loaded)) }
                }
                _ => {
                    let stored = if self.chance(2) { self.constant(ty) } else { self.expression(ty, 0) };
                    put!(self, "store {ty} {stored}, ptr {}, align {}", here.pointer, here.align);
                }
            }
        }
    }

    pub(super) fn block_operation(&mut self) {
        let most = self.pick(&[1, 3, 4, 7, 8, 12, 16, 24, 32, 40]);
        let region = self.region(true);
        let to = self.address(&region, most);
        let length = if self.chance(4) { value!(self, "urem i32 %n, {}", most + 1) } else { most.to_string() };
        if self.chance(2) {
            return self.set_bytes(to, &length);
        }
        let source = self.region(false);
        let from = self.address(&source, most);
        // Nothing that is written overlaps what is read-only.
        self.copy_bytes(if source.is_writable { "memmove" } else { "memcpy" }, to, from, &length);
    }

    pub(super) fn set_bytes(&mut self, Address { pointer: to, align }: Address, length: &str) {
        let byte = if self.chance(3) { self.expression(Type::I8, 0) } else { self.constant(Type::I8) };
        self.declarations.insert("void @llvm.memset.p0.i32(ptr, i8, i32, i1)".to_owned());
        put!(self, "call void @llvm.memset.p0.i32(ptr align {align} {to}, i8 {byte}, i32 {length}, i1 false)");
    }

    fn copy_bytes(&mut self, name: &str, to: Address, from: Address, length: &str) {
        self.declarations.insert(format!("void @llvm.{name}.p0.p0.i32(ptr, ptr, i32, i1)"));
        let [to, from] = [to, from].map(|Address { pointer, align }| format!("ptr align {align} {pointer}"));
        put!(self, "call void @llvm.{name}.p0.p0.i32({to}, {from}, i32 {length}, i1 false)");
    }

    /// An access that would be far out of bounds, but for the test before it.
    pub(super) fn guarded(&mut self) {
        let region = self.region(true);
        let x = self.pick(&["%n", "%n", "%thread"]);
        let x = if self.scope.values.iter().any(|(_, known)| known == x) { x } else { "%n" };
        let limit = self.random.u32(1..30);
        let inside = self.name("guarded");
        let after = self.name("after");
        let excess = value!(self, "udiv i32 {x}, {limit}");
        let is_safe = value!(self, "icmp ult i32 {x}, {limit}");
        put!(self, "br i1 {is_safe}, label %{inside}, label %{after}");
        self.start(&inside);
        self.nested(|writer| {
            let far = value!(writer, "mul i32 {excess}, 12345678");
            let pointer = value!(writer, "getelementptr inbounds i32, ptr {}, i32 {far}", region.pointer);
            let loaded = value!(writer, "load i32, ptr {pointer}");
            if writer.chance(2) {
                let next = value!(writer, "add i32 {loaded}, 1");
                put!(writer, "store i32 {next}, ptr {pointer}");
            }
            writer.keep(Type::I32, loaded);
        });
        self.go_on_at(&after);
    }

    pub(super) fn atomic(&mut self) {
        let region = self.region(true);
        // Only the kernel's own pointers are known to lead to no stack object.
        if self.has(Theme::StackAtomics) || region.pointer.starts_with("%v") {
            self.atomic_in(&region);
        }
    }

    pub(super) fn atomics_on_stack(&mut self) {
        let mut array = self.stack_array();
        self.fill(&array);
        if self.chance(3) {
            array.pointer = self.opaque("ptr", &array.pointer);
        }
        for _ in 0..self.random.usize(1..4) {
            self.atomic_in(&array);
        }
        self.scope.regions.push(array);
    }

    fn atomic_in(&mut self, region: &Region) {
        let bytes = self.pick(&[1, 2, 4, 4, 4, 4, 8]).min(region.align);
        let ty = Type::int(8 * bytes as u32);
        let index = if self.chance(2) { self.varying_index() } else { self.random.usize(..4).to_string() };
        let pointer = value!(self, "getelementptr inbounds {ty}, ptr {}, i32 {index}", region.pointer);
        let operand = self.expression(ty, 1);
        let old = if self.chance(6) {
            let expected = if self.chance(2) { value!(self, "load {ty}, ptr {pointer}") } else { self.constant(ty) };
            let both = value!(
                self,
                "cmpxchg ptr {pointer}, {ty} {expected}, {ty} {operand} monotonic monotonic, align {bytes}"
            );
            value!(self, "extractvalue {{ {ty}, i1 }} {both}, 0")
        } else {
            let operation = self.pick(&["add", "sub", "xchg", "and", "or", "xor", "min", "umax"]);
            value!(self, "atomicrmw {operation} ptr {pointer}, {ty} {operand} monotonic, align {bytes}")
        };
        self.keep(ty, old);
    }

    /// `edge` is `start` or `end`.
    pub(super) fn mark_lifetime(&mut self, slot: &str, edge: &str) {
        self.declarations.insert(format!("void @llvm.lifetime.{edge}.p0(ptr)"));
        put!(self, "call void @llvm.lifetime.{edge}.p0(ptr {slot})");
    }

    /// Adds a region that is one of two others, or is a pointer that went through memory or an integer.
    pub(super) fn choose_region(&mut self) {
        let test = self.condition();
        let one = self.region(true);
        let other = self.region(true);
        let pointer = self.name("%chosen");
        let slot = self.slot("ptr");
        match self.random.u32(..4) {
            0 => put!(self, "{pointer} = select i1 {test}, ptr {}, ptr {}", one.pointer, other.pointer),
            1 => {
                let number = value!(self, "ptrtoint ptr {} to i64", one.pointer);
                put!(self, "{pointer} = inttoptr i64 {number} to ptr");
            }
            _ => {
                let arm = self.name("arm");
                let join = self.name("join");
                put!(self, "store ptr {}, ptr {slot}", one.pointer);
                put!(self, "br i1 {test}, label %{arm}, label %{join}");
                self.start(&arm);
                put!(self, "store ptr {}, ptr {slot}", other.pointer);
                self.go_on_at(&join);
                put!(self, "{pointer} = load ptr, ptr {slot}");
            }
        }
        self.scope.regions.push(Region { pointer, align: one.align.min(other.align), is_writable: true });
    }

    /// A block with an array of its own.
    pub(super) fn scoped_array(&mut self) {
        // Arrays of several sizes, whose region is at their end.
        let start = self.pick(&[0, 0, 16, 64]);
        let align = self.pick(&[4, 16]);
        let slot = self.slot(&format!("[{} x i8], align {align}", start + REGION));
        let array = Region { pointer: self.name("%array"), align, is_writable: true };
        self.mark_lifetime(&slot, "start");
        put!(self, "{} = getelementptr inbounds i8, ptr {slot}, i64 {start}", array.pointer);
        self.fill(&array);
        self.nested(|writer| {
            writer.scope.regions.extend([array.clone(), array.clone(), array.clone()]);
            writer.block();
            let Address { pointer, align } = writer.address(&array, 8);
            let left = value!(writer, "load i64, ptr {pointer}, align {align}");
            writer.observe(Type::I64, left);
        });
        self.mark_lifetime(&slot, "end");
    }

    /// Takes a value from another thread, through shared memory or a warp operation.
    pub(super) fn exchange(&mut self) {
        let distance = self.random.usize(1..THREADS);
        let mask = ((1 << THREADS) - 1).to_string();
        let other = value!(self, "xor i32 %thread, {distance}");
        let int = Type::I32;
        let taken = match self.random.u32(..5) {
            0 => {
                let given = self.expression(int, 1);
                self.call(
                    int,
                    "llvm.nvvm.shfl.sync.idx.i32",
                    &[(int, &mask), (int, &given), (int, &other), (int, "31")],
                )
            }
            1 => {
                let vote = self.condition();
                self.call(int, "llvm.nvvm.vote.ballot.sync", &[(int, &mask), (Type::I1, &vote)])
            }
            _ => {
                let index = self.random.usize(..3);
                let given = self.expression(int, 1);
                let [own, theirs] = ["%thread", &other].map(|thread| {
                    let slice = self.shared_slice(thread).pointer;
                    value!(self, "getelementptr inbounds i32, ptr {slice}, i64 {index}")
                });
                self.declarations.insert("void @llvm.nvvm.barrier0()".to_owned());
                put!(self, "store i32 {given}, ptr {own}");
                put!(self, "call void @llvm.nvvm.barrier0()");
                let taken = value!(self, "load i32, ptr {theirs}");
                put!(self, "call void @llvm.nvvm.barrier0()");
                taken
            }
        };
        self.keep(int, taken);
    }
}
