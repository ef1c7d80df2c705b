//! A function's body. Parameters are `%p0` on, values `%v1` on and blocks `b0` on, in the order of printing.
//!
//! An operation that LLVM lacks takes several lines, whose results are named `%v1.0`, `%v1.1` and so on.

use heddle_components::prelude::*;

use super::{Printer, global_name, linkage, quoted, when};

pub(super) struct Writer<'a, 'p> {
    pub module: &'a mut Printer<'p>,
    pub body: &'a Body,
    signature: &'p Signature,
    /// By value: its name, or the constant that it is.
    names: Vec<String>,
    /// The instruction being written, and the right-hand sides of its lines so far.
    current: Value,
    steps: Vec<String>,
    /// How many edges lead from one block to another.
    edges: FastMap<(Block, Block), usize>,
    /// By `Loc`.
    locations: Vec<String>,
    /// By value; empty unless it is to be written.
    pressure: &'a [u64],
    text: String,
}

pub(super) fn print(module: &mut Printer, symbol: SymbolId, body: &Body, pressure: &[u64]) -> String {
    let program = module.program;
    let Some(info) = program.function(symbol) else { return String::new() };
    let mut writer = Writer {
        module,
        body,
        signature: &program.signatures[info.signature],
        names: Vec::new(),
        current: Value::NONE,
        steps: Vec::new(),
        edges: FastMap::default(),
        locations: Vec::new(),
        pressure,
        text: String::new(),
    };
    writer.name_values();
    let subprogram = writer.describe_locations(&program.symbols[symbol].name);
    let retyped = |at: usize| body[Value::param(at)].ty != writer.signature.params[at].ty;
    let params: Vec<_> = (0..info.params.len()).map(|at| format!("%p{at}{}", when(retyped(at), ".in"))).collect();
    writer.blocks();
    let header = writer.module.header(symbol, info, Some(&params));
    format!("define {}{header}{subprogram} {{\n{}}}\n", linkage(program.symbols[symbol].linkage), writer.text)
}

fn flag_words(inst: &Inst) -> String {
    let words: &[(Flags, &str)] = match inst.op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => &[(Flags::NUW, "nuw "), (Flags::NSW, "nsw ")],
        Op::UDiv | Op::SDiv | Op::LShr | Op::AShr => &[(Flags::EXACT, "exact ")],
        Op::Or => &[(Flags::DISJOINT, "disjoint ")],
        Op::ZExt | Op::UToF => &[(Flags::NNEG, "nneg ")],
        Op::PtrAdd => &[(Flags::INBOUNDS, "inbounds "), (Flags::NUW, "nuw ")],
        op if !op.is_float_arithmetic() && !matches!(op, Op::FCmp | Op::FTrunc | Op::FExt | Op::Select) => &[],
        Op::Select if !inst.ty.scalar().is_float() => &[],
        _ if inst.has(Flags::FAST) => &[(Flags::FAST, "fast ")],
        _ => &[
            (Flags::REASSOC, "reassoc "),
            (Flags::NNAN, "nnan "),
            (Flags::NINF, "ninf "),
            (Flags::NSZ, "nsz "),
            (Flags::ARCP, "arcp "),
            (Flags::CONTRACT, "contract "),
            (Flags::AFN, "afn "),
        ],
    };
    words.iter().filter(|word| inst.has(word.0)).map(|word| word.1).collect()
}

/// The scope and the order of an atomic access, after a space; nothing for any other.
fn atomicity(inst: &Inst) -> String {
    match (inst.order(), inst.scope()) {
        (MemoryOrder::Plain, _) => String::new(),
        (order, Scope::System) => format!(" {}", order.word()),
        (order, scope) => format!(" syncscope(\"{}\") {}", scope.word(), order.word()),
    }
}

impl Writer<'_, '_> {
    fn name_values(&mut self) {
        let body = self.body;
        let name = |(inst, value): (&Inst, u32)| match inst.op {
            Op::Param => format!("%p{}", inst.imm),
            Op::Const => self.module.number(inst.ty, inst.bits()),
            Op::Zero => "zeroinitializer".to_owned(),
            Op::Global => self.module.address(inst.symbol(), inst.ty),
            _ => super::aggregates::wide_constant(body, Value(value)).unwrap_or_else(|| "undef".to_owned()),
        };
        self.names = body.insts.iter().zip(0..).map(name).collect();
        let in_order = body.blocks.iter().flat_map(|block| &body.order[block.start as usize..block.end as usize]);
        let results = self.allocas().into_iter().chain(in_order.copied());
        let results: Vec<_> =
            results.filter(|&it| body[it].ty != Type::VOID && self.names[it.index()] == "undef").collect();
        results.iter().zip(1..).for_each(|(value, number)| self.names[value.index()] = format!("%v{number}"));
    }

    fn allocas(&self) -> Vec<Value> {
        (0..self.body.insts.len()).map(Value::new).filter(|&value| self.body[value].op == Op::Alloca).collect()
    }

    /// Makes the debug nodes of the body's locations, and gives the attachment for the function itself.
    fn describe_locations(&mut self, name: &str) -> String {
        let module = &mut *self.module;
        let strings = &self.body.locations;
        let Some(outermost) = strings.iter().skip(1).find(|location| location.inlined_at == Loc(0)) else {
            return String::new();
        };
        let program = module.program;
        let text = |string: Str| quoted(program.strings[string].as_bytes());
        let file =
            |module: &mut Printer, path| module.node(format!("!DIFile(filename: {}, directory: \"\")", text(path)));
        let own_file = file(module, outermost.file);
        let unit = module.compile_unit.take().unwrap_or_else(|| {
            module.distinct_node(|_| {
                format!("!DICompileUnit(language: DW_LANG_C, file: {own_file}, emissionKind: LineTablesOnly)")
            })
        });
        let routine = module.node("!DISubroutineType(types: !{})".to_owned());
        let subprogram = |name: &str, file: &str| {
            format!(
                "!DISubprogram(name: {name}, file: {file}, type: {routine}, spFlags: DISPFlagDefinition, unit: {unit})"
            )
        };
        let name = if outermost.function == Str(0) { quoted(name.as_bytes()) } else { text(outermost.function) };
        let own = module.distinct_node(|_| subprogram(&name, &own_file));
        self.locations.push(module.node(format!("!DILocation(line: 0, scope: {own})")));
        for &Location { file: path, function, line, column, inlined_at, .. } in &strings[1..] {
            let file = file(module, path);
            let mut scope = match inlined_at {
                Loc(0) if file == own_file => own.clone(),
                Loc(0) => module.node(format!("!DILexicalBlockFile(scope: {own}, file: {file}, discriminator: 0)")),
                _ => module.node(format!("distinct {}", subprogram(&text(function), &file))),
            };
            scope.extend(
                self.locations
                    .get(inlined_at.index())
                    .filter(|_| inlined_at != Loc(0))
                    .map(|it| format!(", inlinedAt: {it}")),
            );
            let column = column.min(u16::MAX.into());
            self.locations.push(module.node(format!("!DILocation(line: {line}, column: {column}, scope: {scope})")));
        }
        module.compile_unit = Some(unit);
        format!(" !dbg {own}")
    }

    fn blocks(&mut self) {
        let body = self.body;
        let blocks = || (0..body.blocks.len()).map(Block::new).filter(|&block| !body.values_of(block).is_empty());
        let targets = |block| body.values_of(block).last().map_or(&[][..], |&last| body[last].blocks(&body.pool));
        for block in blocks() {
            targets(block).iter().for_each(|&target| *self.edges.entry((block, target)).or_default() += 1);
        }
        // LLVM allows lifetime markers only on an alloca itself, and leaving out just some would change the rest.
        let is_marker = |inst: &Inst| matches!(inst.op, Op::LifetimeStart | Op::LifetimeEnd);
        let is_plain_alloca = |it: &Inst| it.op == Op::Alloca && it.ty == self.module.pointer(it.ty.space());
        let with_markers = body.insts.iter().filter(|it| is_marker(it)).all(|it| is_plain_alloca(&body[it.args[0]]));
        let mut loop_nodes = FastMap::default();
        for block in blocks() {
            self.text += &format!("{}b{}:\n", when(block != Block::ENTRY, "\n"), block.0);
            if block == Block::ENTRY {
                self.prologue();
            }
            for &value in body.values_of(block) {
                let inst = &body[value];
                let is_inline_constant = inst.op == Op::Pack && !self.names[value.index()].starts_with('%');
                if is_inline_constant || inst.op == Op::Declare || is_marker(inst) && !with_markers {
                    continue;
                }
                self.current = value;
                self.instruction(inst, block);
                let hinted =
                    |target: &&Block| **target <= block && body.blocks[target.index()].hints != LoopHints::default();
                if let Some(&header) = targets(block).iter().filter(hinted).max().filter(|_| inst.op.is_terminator()) {
                    let node =
                        loop_nodes.entry(header).or_insert_with(|| self.loop_node(body.blocks[header.index()].hints));
                    self.steps.last_mut().into_iter().for_each(|step| *step += &format!(", !llvm.loop {node}"));
                }
                self.flush();
            }
        }
    }

    /// The values that float in Heddle but not in LLVM.
    fn prologue(&mut self) {
        for (at, param) in self.signature.params.iter().enumerate() {
            let ty = self.body[Value::param(at)].ty;
            if ty != param.ty {
                let from = self.module.ty(param.ty);
                let to = self.module.ty(ty);
                self.text += &format!("  %p{at} = addrspacecast {from} %p{at}.in to {to}\n");
            }
        }
        for value in self.allocas() {
            self.current = value;
            self.alloca(&format!("[{} x i8]", self.body[value].imm), &self.body[value]);
            self.flush();
        }
    }

    fn loop_node(&mut self, hints: LoopHints) -> String {
        let unroll = match hints.unroll {
            Unroll::Unstated => String::new(),
            Unroll::Count(count) => format!("unroll.count\", i32 {count}"),
            other => format!("unroll.{other:?}\"").to_lowercase(),
        };
        let properties = [
            when(hints.must_progress, "mustprogress\""),
            &unroll,
            when(hints.no_runtime_unroll, "unroll.runtime.disable\""),
            when(hints.no_versioning, "licm_versioning.disable\""),
        ];
        let stated = properties.iter().filter(|property| !property.is_empty());
        let nodes: String =
            stated.map(|property| format!(", {}", self.module.node(format!("!{{!\"llvm.loop.{property}}}")))).collect();
        self.module.distinct_node(|own| format!("!{{{own}{nodes}}}"))
    }

    fn step_name(&self, index: usize) -> String {
        match &self.names[self.current.index()] {
            name if name.starts_with('%') => format!("{name}.{index}"),
            _ => format!("%t{}.{index}", self.text.len()),
        }
    }

    /// Adds a line to the current instruction, and gives the name by which later lines can use it.
    pub fn step(&mut self, text: String) -> String {
        self.steps.push(text);
        self.step_name(self.steps.len() - 1)
    }

    fn flush(&mut self) {
        let inst = &self.body[self.current];
        let loc = self.body.loc(self.current);
        let location = self.locations.get(loc.index()).filter(|_| loc != Loc(0) || inst.op == Op::Call);
        let mut attachment = location.map_or(String::new(), |node| format!(", !dbg {node}"));
        let live = self.pressure.get(self.current.index()).filter(|_| !inst.op.is_floating());
        attachment.extend(live.map(|live| format!(" ; live {live}")));
        let line = |(index, step): (usize, &String)| match index + 1 == self.steps.len() {
            true if inst.ty == Type::VOID => format!("  {step}{attachment}\n"),
            true => format!("  {} = {step}{attachment}\n", self.names[self.current.index()]),
            false => format!("  {} = {step}{attachment}\n", self.step_name(index)),
        };
        let lines: String = self.steps.iter().enumerate().map(line).collect();
        self.text += &lines;
        self.steps.clear();
    }

    pub fn name(&self, value: Value) -> &str {
        &self.names[value.index()]
    }

    pub fn typed(&self, value: Value) -> String {
        format!("{} {}", self.module.ty(self.body[value].ty), self.name(value))
    }

    fn typed_list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.typed(value)).collect::<Vec<_>>().join(", ")
    }

    /// An argument or a result in its declared type, which a narrowed pointer is cast back to.
    fn declared(&mut self, value: Value, param: &AbiParam) -> String {
        let ty = self.module.ty(param.ty);
        let attributes = self.module.abi_attributes(param);
        let name = match self.body[value].ty == param.ty {
            true => self.name(value).to_owned(),
            false => self.step(format!("addrspacecast {} to {ty}", self.typed(value))),
        };
        format!("{ty} {attributes}{name}")
    }

    fn arguments(&mut self, values: &[Value], signature: &Signature) -> String {
        values.iter().zip(&signature.params).map(|(&it, param)| self.declared(it, param)).collect::<Vec<_>>().join(", ")
    }

    /// Declares an intrinsic, and gives its result type and name.
    fn declare(&mut self, result: Type, name: &str, params: impl Iterator<Item = Type>) -> String {
        let callee = format!("{} {}", self.module.ty(result), global_name(name));
        let params: Vec<_> = params.map(|ty| self.module.ty(ty)).collect();
        self.module.declarations.insert(format!("{callee}({})", params.join(", ")));
        callee
    }

    /// A call of `llvm.<stem>`, overloaded on these types, with the instruction's operands and perhaps an `i1`.
    fn intrinsic(&mut self, inst: &Inst, stem: &str, overloads: &[Type], flag: Option<bool>) -> String {
        let operands = inst.operands(&self.body.pool);
        let suffix: String = overloads.iter().map(|&ty| format!(".{}", self.module.mangled(ty))).collect();
        let params = operands.iter().map(|&operand| self.body[operand].ty).chain(flag.map(|_| Type::I1));
        let callee = self.declare(inst.ty, &format!("llvm.{stem}{suffix}"), params);
        let argument = |(&operand, at): (&Value, u32)| match (inst.op, at, self.body[operand].ty) {
            (Op::Memcpy | Op::Memmove | Op::Memset, 0 | 1, ty) if ty.is_ptr() => {
                let align = 1u64 << if at == 0 { inst.aux.into() } else { inst.imm };
                format!("{} align {align} {}", self.module.ty(ty), self.name(operand))
            }
            _ => self.typed(operand),
        };
        let arguments: Vec<_> =
            operands.iter().zip(0..).map(argument).chain(flag.map(|it| format!("i1 {it}"))).collect();
        let range = inst.bound().map_or(String::new(), |bound| format!("range(i32 0, {}) ", bound as i32));
        format!("call {}{range}{callee}({})", flag_words(inst), arguments.join(", "))
    }

    fn alloca(&mut self, object: &str, inst: &Inst) {
        let own = self.module.pointer(inst.ty.space());
        let space = when(own != Type::PTR, ", addrspace(5)");
        let address = self.step(format!("alloca {object}, align {}{space}", 1u64 << inst.aux));
        if own != inst.ty {
            self.step(format!("addrspacecast {} {address} to {}", self.module.ty(own), self.module.ty(inst.ty)));
        }
    }

    fn instruction(&mut self, inst: &Inst, block: Block) {
        let body = self.body;
        let program = self.module.program;
        let operands = inst.operands(&body.pool);
        let blocks = inst.blocks(&body.pool);
        let [first, second, _] = inst.args;
        let name = inst.op.name();
        let flags = flag_words(inst);
        let ty = self.module.ty(inst.ty);
        let text = match inst.op {
            Op::MulHiU | Op::MulHiS => self.high_product(inst),
            Op::Abs | Op::Ctlz | Op::Cttz => self.intrinsic(inst, name, &[inst.ty], Some(false)),
            Op::FRound => self.intrinsic(inst, inst.rounding().word(), &[inst.ty], None),
            op if (Op::SMin..=Op::Fshr).contains(&op) || (Op::FAbs..=Op::CopySign).contains(&op) => {
                self.intrinsic(inst, name, &[inst.ty], None)
            }
            Op::FToU | Op::FToS if inst.has(Flags::SATURATE) => {
                self.intrinsic(inst, &format!("{name}.sat"), &[inst.ty, body[first].ty], None)
            }
            op if op.is_cast() => format!("{name} {flags}{} to {ty}", self.typed(first)),
            Op::ICmp => format!("icmp {} {}, {}", inst.cond().word(), self.typed(first), self.name(second)),
            Op::FCmp => {
                format!("fcmp {flags}{} {}, {}", inst.float_cond().word(), self.typed(first), self.name(second))
            }
            Op::FNeg | Op::Freeze | Op::Select | Op::ExtractLane | Op::InsertLane => {
                format!("{name} {flags}{}", self.typed_list(operands))
            }
            Op::PtrAdd => format!("getelementptr {flags}i8, {}", self.typed_list(operands)),
            Op::Phi => {
                let entries = operands.iter().zip(blocks).flat_map(|(&value, &from)| {
                    let edges = self.edges.get(&(from, block)).copied().unwrap_or(0);
                    std::iter::repeat_n(format!("[ {}, %b{} ]", self.name(value), from.0), edges)
                });
                format!("phi {ty} {}", entries.collect::<Vec<_>>().join(", "))
            }
            Op::Build | Op::ExtractValue | Op::InsertValue | Op::Part | Op::Pack => return self.aggregate(inst),
            Op::Load | Op::Store | Op::Rmw | Op::CmpXchg | Op::Fence => self.access(inst),
            Op::Memcpy | Op::Memmove | Op::Memset => {
                let types = operands.iter().zip(0..).filter(|&(_, at)| (inst.op, at) != (Op::Memset, 1));
                let types: Vec<_> = types.map(|(&operand, _)| body[operand].ty).collect();
                self.intrinsic(inst, name, &types, Some(inst.has(Flags::VOLATILE)))
            }
            Op::LifetimeStart | Op::LifetimeEnd => self.intrinsic(inst, name, &[body[first].ty], None),
            Op::DynAlloca => return self.alloca(&format!("i8, {}", self.typed(first)), inst),
            Op::Call => {
                let signature = &program.signatures[inst.signature()];
                let result = self.module.abi_attributes(&signature.result);
                let arguments = self.arguments(&operands[1..], signature);
                let inlining = when(inst.effects().contains(Effects::NO_INLINE), " noinline");
                format!("call {result}{ty} {}({arguments}){inlining}", self.name(operands[0]))
            }
            Op::Intrinsic | Op::Asm => self.primitive(inst),
            Op::Sreg => self.intrinsic(inst, &format!("nvvm.read.ptx.sreg.{}", inst.sreg().word()), &[], None),
            Op::Reflect => {
                let callee = self.declare(Type::I32, name, [Type::PTR].into_iter());
                format!("call {callee}({})", self.declared(first, &AbiParam::plain(Type::PTR)))
            }
            Op::Assume | Op::Trap => self.intrinsic(inst, name, &[], None),
            Op::Br => format!("br label %b{}", blocks[0].0),
            Op::CondBr => format!("br {}, label %b{}, label %b{}", self.typed(first), blocks[0].0, blocks[1].0),
            Op::Switch => {
                let case = |(&value, target): (&Value, &Block)| format!("{}, label %b{}", self.typed(value), target.0);
                let cases: Vec<_> = operands.iter().zip(blocks).map(case).collect();
                format!(
                    "switch {} [{}\n  ]",
                    cases[0],
                    cases[1..].iter().map(|it| format!("\n    {it}")).collect::<String>()
                )
            }
            Op::Ret => format!("ret {}", self.declared(first, &AbiParam::plain(self.signature.result.ty))),
            Op::RetVoid => "ret void".to_owned(),
            Op::Unreachable => name.to_owned(),
            _ => format!("{name} {flags}{}, {}", self.typed(first), self.name(second)),
        };
        self.step(text);
    }

    fn high_product(&mut self, inst: &Inst) -> String {
        let signed = inst.op == Op::MulHiS;
        if let Some(size) = [(Type::I16, "s"), (Type::I32, "i"), (Type::I64, "ll")].iter().find(|it| it.0 == inst.ty) {
            return self.intrinsic(inst, &format!("nvvm.mulhi.{}{}", when(!signed, "u"), size.1), &[], None);
        }
        let bits = inst.ty.bits();
        let extend = if signed { "sext" } else { "zext" };
        let wide = Type::int(bits * 2).vector(inst.ty.lanes());
        let [left, right] = [0, 1].map(|at| self.step(format!("{extend} {} to {wide}", self.typed(inst.args[at]))));
        let product = self.step(format!("mul {wide} {left}, {right}"));
        let shift = if wide.is_vector() { format!("splat ({} {bits})", wide.scalar()) } else { bits.to_string() };
        format!("trunc {wide} {} to {}", self.step(format!("lshr {wide} {product}, {shift}")), inst.ty)
    }

    fn primitive(&mut self, inst: &Inst) -> String {
        let program = self.module.program;
        let primitive = &program.intrinsics[inst.intrinsic()];
        let signature = &program.signatures[primitive.signature];
        let operands = inst.operands(&self.body.pool);
        if inst.op == Op::Intrinsic {
            let callee = self.declare(inst.ty, &primitive.text, signature.params.iter().map(|param| param.ty));
            // Without the flag, the reader would call libdevice in its place.
            let flags = when(crate::build::needs_library(&primitive.text), "afn ");
            return format!("call {flags}{callee}({})", self.arguments(operands, signature));
        }
        format!(
            "call {} asm {}{}, {}({}){}",
            self.module.ty(inst.ty),
            when(primitive.volatile, "sideeffect "),
            quoted(primitive.text.as_bytes()),
            quoted(primitive.constraints.as_bytes()),
            self.arguments(operands, signature),
            when(!primitive.effects.intersects(Effects::READS | Effects::WRITES), " memory(none)")
        )
    }

    fn access(&mut self, inst: &Inst) -> String {
        let volatile = when(inst.has(Flags::VOLATILE), "volatile ");
        let order = atomicity(inst);
        let ty = self.module.ty(inst.ty);
        let atomic = when(!order.is_empty(), "atomic ");
        let align = 1u64 << inst.aux;
        let operands = self.typed_list(inst.operands(&self.body.pool));
        let mut text = match inst.op {
            Op::Fence => return format!("fence{order}"),
            Op::Rmw => return format!("atomicrmw {volatile}{} {operands}{order}, align {align}", inst.rmw_op().word()),
            Op::CmpXchg => {
                let failure = match inst.order() {
                    MemoryOrder::Release => MemoryOrder::Relaxed,
                    MemoryOrder::AcqRel => MemoryOrder::Acquire,
                    order => order,
                };
                let pair = self.step(format!("cmpxchg {volatile}{operands}{order} {}, align {align}", failure.word()));
                return format!("extractvalue {{ {ty}, i1 }} {pair}, 0");
            }
            Op::Load => format!("load {atomic}{volatile}{ty}, {operands}{order}, align {align}"),
            _ => format!(
                "store {atomic}{volatile}{}{order}, align {align}",
                self.typed_list(&[inst.args[1], inst.args[0]])
            ),
        };
        if self.module.program.tbaa[inst.tbaa()].parent != TbaaId(0) {
            let node = self.type_node(inst.tbaa());
            text += &format!(", !tbaa {}", self.module.node(format!("!{{{node}, {node}, i64 0}}")));
        }
        if let Some(bound) = inst.bound().filter(|&bound| inst.ty.is_int() && u64::from(bound) <= inst.ty.mask()) {
            let bound = self.module.number(inst.ty, bound.into());
            text += &format!(", !range {}", self.module.node(format!("!{{{ty} 0, {ty} {bound}}}")));
        }
        for (flag, kind, node) in
            [(Flags::INVARIANT, "invariant.load", "!{}"), (Flags::NONTEMPORAL, "nontemporal", "!{i32 1}")]
        {
            if inst.has(flag) {
                text += &format!(", !{kind} {}", self.module.node(node.to_owned()));
            }
        }
        text
    }

    fn type_node(&mut self, id: TbaaId) -> String {
        let TbaaNode { name, parent } = &self.module.program.tbaa[id];
        let rest = if *parent == TbaaId(0) { String::new() } else { format!(", {}, i64 0", self.type_node(*parent)) };
        self.module.node(format!("!{{!{}{rest}}}", quoted(name.as_bytes())))
    }
}
