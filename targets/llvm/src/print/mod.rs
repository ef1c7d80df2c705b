//! Writes the IR, in any of its forms, as text that LLVM 22 verifies and Heddle reads back.
//!
//! This is for people and tests, so it favours plain code over speed.

mod aggregates;
mod function;
mod pressure;

use std::collections::BTreeSet;

use heddle_components::prelude::*;

use crate::model::layout::TARGET_ALIGNMENTS;
use crate::model::types::OTHER_WIDTH;

/// A struct whose spelling has more bytes than this gets a name. Shared members can make it exponentially long.
const LONGEST_TYPE: usize = 4096;

/// Writes one definition, followed by the metadata that it names. Under `stats`, each line says what is live after it.
pub fn print_function(program: &Program, symbol: SymbolId, body: &Body, out: &mut Vec<u8>) {
    let mut printer = Printer::new(program);
    let pressure = if program.settings.stats { pressure::measure(&program.types, body) } else { Vec::new() };
    let definition = function::print(&mut printer, symbol, body, &pressure);
    out.extend(printer.type_definitions().bytes());
    out.extend(definition.bytes());
    out.extend(printer.numbered_nodes().bytes());
}

/// Writes a whole module, with declarations for whatever else it refers to.
pub fn print_module(program: &Program, functions: &[(SymbolId, &Body)], variables: &[SymbolId]) -> Result<Vec<u8>> {
    let mut printer = Printer::new(program);
    let mut globals = variables.iter().map(|&symbol| printer.variable(symbol, true)).collect::<Result<String>>()?;
    let definitions: Vec<_> =
        functions.iter().map(|&(symbol, body)| function::print(&mut printer, symbol, body, &[])).collect();

    let listed: BTreeSet<_> = functions.iter().map(|function| function.0).chain(variables.iter().copied()).collect();
    let mut declarations = String::new();
    for &symbol in std::mem::take(&mut printer.references).difference(&listed) {
        match program.detail(symbol)? {
            Detail::Function(info) => declarations += &format!("declare {}\n", printer.header(symbol, info, None)),
            Detail::Variable(_) => globals += &printer.variable(symbol, false)?,
        }
    }
    declarations.extend(printer.declarations.iter().map(|declaration| format!("declare {declaration}\n")));
    let used = listed.iter().filter(|&&symbol| program.symbols[symbol].used);
    let used: Vec<_> = used.map(|&symbol| format!("ptr {}", printer.address(symbol, Type::PTR))).collect();
    if !used.is_empty() {
        let count = used.len();
        let members = used.join(", ");
        globals += &format!("@llvm.used = appending global [{count} x ptr] [{members}], section \"llvm.metadata\"\n");
    }

    let metadata = printer.named_nodes() + &printer.numbered_nodes();
    let sections = [printer.target(), printer.type_definitions(), globals]
        .into_iter()
        .chain(definitions)
        .chain([declarations, metadata]);
    Ok(sections.filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n").into_bytes())
}

struct Printer<'a> {
    program: &'a Program,
    references: BTreeSet<SymbolId>,
    /// Of intrinsics.
    declarations: BTreeSet<String>,
    nodes: Vec<String>,
    node_numbers: FastMap<String, usize>,
    annotations: Vec<String>,
    compile_unit: Option<String>,
    uses_other_width: std::cell::Cell<bool>,
    /// The structs that are too long to spell at each use: the number of each, and its members.
    named_types: std::cell::RefCell<FastMap<Type, (usize, String)>>,
}

fn quoted(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}

fn global_name(name: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "$._".contains(letter);
    match name.chars().all(is_plain) && name.starts_with(|first: char| !first.is_ascii_digit()) {
        true => format!("@{name}"),
        false => format!("@{}", quoted(name.as_bytes())),
    }
}

/// `text` where `condition` holds.
fn when(condition: bool, text: &str) -> &str {
    if condition { text } else { "" }
}

fn linkage(linkage: Linkage) -> &'static str {
    match linkage {
        Linkage::External | Linkage::ExternWeak => "",
        Linkage::Internal => "internal ",
        Linkage::LinkOnce => "linkonce ",
        Linkage::LinkOnceOdr => "linkonce_odr ",
        Linkage::Weak => "weak ",
        Linkage::WeakOdr => "weak_odr ",
        Linkage::Common => "common ",
        Linkage::AvailableExternally => "available_externally ",
    }
}

impl<'a> Printer<'a> {
    fn new(program: &'a Program) -> Self {
        Self {
            program,
            references: BTreeSet::new(),
            declarations: BTreeSet::new(),
            nodes: Vec::new(),
            node_numbers: FastMap::default(),
            annotations: Vec::new(),
            compile_unit: None,
            uses_other_width: false.into(),
            named_types: Default::default(),
        }
    }

    /// The pointer type that the printed data layout gives a space.
    fn pointer(&self, space: Space) -> Type {
        let short = space == Space::TENSOR || self.program.short_pointers && (3..=7).contains(&space.0);
        if short { Type::short_ptr(space) } else { Type::ptr(space) }
    }

    fn target(&self) -> String {
        let mut layout = "e".to_owned();
        for (number, short) in (3..=7).map(|number| (number, self.pointer(Space(number)).bits() == 32)) {
            if short || self.uses_other_width.get() {
                layout += &format!("-p{}:32:32", if short { number } else { number + OTHER_WIDTH });
            }
        }
        let alignments = self.program.alignments.as_deref().unwrap_or(TARGET_ALIGNMENTS);
        let dash = when(!alignments.is_empty(), "-");
        let driver = if self.program.for_opencl { "nvcl" } else { "cuda" };
        let mut text = format!("target datalayout = \"{layout}{dash}{alignments}-n16:32:64\"\n");
        text += &format!("target triple = \"nvptx64-nvidia-{driver}\"\n");
        text.extend(self.program.assembly.lines().map(|line| format!("module asm {}\n", quoted(line.as_bytes()))));
        text
    }

    /// LLVM has one width for each space, so a pointer of the other width is given a space of its own.
    fn space_number(&self, pointer: Type) -> u8 {
        let other = pointer.scalar() != self.pointer(pointer.space());
        self.uses_other_width.set(self.uses_other_width.get() || other);
        pointer.space().0.wrapping_add(if other { OTHER_WIDTH } else { 0 })
    }

    fn ty(&self, ty: Type) -> String {
        match self.program.types.aggregate(ty).map(|aggregate| &aggregate.shape) {
            Some(Shape::Array { element, count }) => format!("[{count} x {}]", self.ty(*element)),
            Some(Shape::Struct { .. }) if let Some((number, _)) = self.named_types.borrow().get(&ty) => {
                format!("%type{number}")
            }
            Some(Shape::Struct { fields, packed }) => {
                let fields = fields.iter().map(|field| self.ty(field.ty)).collect::<Vec<_>>().join(", ");
                let spelling = format!("{}{{ {fields} }}{}", when(*packed, "<"), when(*packed, ">"));
                if spelling.len() <= LONGEST_TYPE {
                    return spelling;
                }
                let mut named = self.named_types.borrow_mut();
                let number = named.len();
                named.insert(ty, (number, spelling));
                format!("%type{number}")
            }
            None if ty.is_vector() => format!("<{} x {}>", ty.lanes(), self.ty(ty.scalar())),
            None if ty.is_ptr() && ty != Type::PTR => format!("ptr addrspace({})", self.space_number(ty)),
            None => ty.to_string(),
        }
    }

    fn type_definitions(&self) -> String {
        let mut types: Vec<_> = self.named_types.borrow().values().cloned().collect();
        types.sort_unstable();
        types.iter().map(|(number, members)| format!("%type{number} = type {members}\n")).collect()
    }

    /// A type as the name of an overloaded intrinsic spells it.
    fn mangled(&self, ty: Type) -> String {
        match ty.kind() {
            _ if ty.is_vector() => format!("v{}{}", ty.lanes(), self.mangled(ty.scalar())),
            TypeKind::Ptr => format!("p{}", self.space_number(ty)),
            TypeKind::Int => ty.to_string(),
            TypeKind::BFloat => "bf16".to_owned(),
            _ => format!("f{}", ty.bits()),
        }
    }

    /// A constant of a simple type.
    fn number(&self, ty: Type, bits: u64) -> String {
        match ty.kind() {
            _ if ty.is_packed() => {
                let [low, high] = [bits & 0xffff, bits >> 16].map(|lane| self.number(ty.scalar(), lane));
                format!("<{lane} {low}, {lane} {high}>", lane = ty.scalar())
            }
            TypeKind::Ptr if bits == 0 => "null".to_owned(),
            TypeKind::Ptr => format!("inttoptr ({} {} to {})", ty.as_int(), ty.signed(bits), self.ty(ty)),
            TypeKind::Half => format!("0xH{bits:04X}"),
            TypeKind::BFloat => format!("0xR{bits:04X}"),
            TypeKind::Float | TypeKind::Double => {
                let single = f32::from_bits(bits as u32);
                let double = match ty {
                    Type::F64 => bits,
                    // A conversion would make a signalling NaN quiet.
                    _ if single.is_nan() => bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29,
                    _ => f64::from(single).to_bits(),
                };
                let decimal = format!("{:?}", f64::from_bits(double));
                if decimal.contains('.') && decimal.len() <= 12 { decimal } else { format!("0x{double:016X}") }
            }
            _ if ty == Type::I1 => (bits != 0).to_string(),
            _ => ty.signed(bits).to_string(),
        }
    }

    /// The address of a symbol, as a constant of type `ty`.
    fn address(&mut self, symbol: SymbolId, ty: Type) -> String {
        self.references.insert(symbol);
        let Symbol { name, space, .. } = &self.program.symbols[symbol];
        let name = global_name(name);
        let own = self.pointer(*space);
        if own == ty { name } else { format!("addrspacecast ({} {name} to {})", self.ty(own), self.ty(ty)) }
    }

    /// The `!N` of a node, made on first use.
    fn node(&mut self, text: String) -> String {
        let number = self.node_numbers.entry(text).or_insert_with_key(|text| {
            self.nodes.push(text.clone());
            self.nodes.len() - 1
        });
        format!("!{number}")
    }

    /// A new node, whose text may use its own name.
    fn distinct_node(&mut self, text: impl FnOnce(&str) -> String) -> String {
        let name = format!("!{}", self.nodes.len());
        self.nodes.push(format!("distinct {}", text(&name)));
        name
    }

    fn numbered_nodes(&self) -> String {
        self.nodes.iter().enumerate().map(|(number, node)| format!("!{number} = {node}\n")).collect()
    }

    fn named_nodes(&mut self) -> String {
        let mut flags = Vec::new();
        if self.compile_unit.is_some() {
            flags.push(self.node("!{i32 2, !\"Debug Info Version\", i32 3}".to_owned()));
        }
        if self.program.reflect_ftz {
            flags.push(self.node("!{i32 4, !\"nvvm-reflect-ftz\", i32 1}".to_owned()));
        }
        let lists = [
            ("llvm.dbg.cu", self.compile_unit.as_slice()),
            ("llvm.module.flags", &flags),
            ("nvvm.annotations", &self.annotations),
        ];
        let stated = lists.into_iter().filter(|(_, members)| !members.is_empty());
        stated.map(|(name, members)| format!("!{name} = !{{{}}}\n", members.join(", "))).collect()
    }

    /// The attributes of a parameter or result that are part of the ABI, each followed by a space.
    fn abi_attributes(&self, param: &AbiParam) -> String {
        let mut text = match param.extension {
            Extension::None => String::new(),
            Extension::Zero => "zeroext ".to_owned(),
            Extension::Sign => "signext ".to_owned(),
        };
        text.extend(param.byval.map(|object| format!("byval({}) ", self.ty(object))));
        text.extend(param.align.map(|align| match param.byval {
            Some(_) => format!("align {} ", 1u64 << align),
            None => format!("alignstack({}) ", 1u64 << align),
        }));
        text
    }

    /// What follows `define` and the linkage, or `declare`.
    fn header(&self, symbol: SymbolId, info: &FunctionInfo, param_names: Option<&[String]>) -> String {
        let symbol = &self.program.symbols[symbol];
        let signature = &self.program.signatures[info.signature];
        let params = signature.params.iter().zip(&info.params).enumerate().map(|(at, (param, facts))| {
            let mut text = format!("{} {}", self.ty(param.ty), self.abi_attributes(param));
            text += when(facts.noalias, "noalias ");
            text += when(facts.readonly, "readonly ");
            text += when(facts.grid_constant, "\"nvvm.grid_constant\" ");
            if facts.align != 0 && param.align.is_none() {
                text += &format!("align {} ", 1u64 << facts.align);
            }
            if facts.dereferenceable != 0 {
                text += &format!("dereferenceable({}) ", facts.dereferenceable);
            }
            if let (start, end @ 1..) = facts.initializes {
                text += &format!("initializes(({start}, {end})) ");
            }
            (text + param_names.map_or("", |names| &names[at])).trim_end().to_owned()
        });
        format!(
            "{}{}{} {}({}){}",
            when(symbol.kind == SymbolKind::Kernel, "ptx_kernel "),
            self.abi_attributes(&signature.result),
            self.ty(signature.result.ty),
            global_name(&symbol.name),
            params.collect::<Vec<_>>().join(", "),
            function_attributes(info)
        )
    }

    /// Without `define`, only a declaration.
    fn variable(&mut self, symbol: SymbolId, define: bool) -> Result<String> {
        let Detail::Variable(info) = self.program.detail(symbol)? else { return Ok(String::new()) };
        let Symbol { name, space, defined, linkage: kind, .. } = &self.program.symbols[symbol];
        let name = global_name(name);
        let defined = define && *defined;
        let value = match &info.initializer {
            _ if !defined => format!("[{} x i8]", info.size),
            Some(initializer) => self.initializer(initializer, info.size),
            None if *kind == Linkage::Common => format!("[{} x i8] zeroinitializer", info.size),
            None => format!("[{} x i8] undef", info.size),
        };
        if info.role != VariableRole::Plain {
            let role = format!("{:?}", info.role).to_lowercase();
            let node = self.node(format!("!{{{} {name}, !\"{role}\", i32 1}}", self.ty(self.pointer(*space))));
            self.annotations.push(node);
        }
        Ok(format!(
            "{name} = {}{}{}{} {value}, align {}\n",
            if defined { linkage(*kind) } else { "external " },
            when(*space != Space::GENERIC, &format!("addrspace({}) ", space.0)),
            when(info.externally_initialized, "externally_initialized "),
            if info.constant { "constant" } else { "global" },
            1u64 << info.align
        ))
    }

    /// A type and a constant: bytes, or a packed struct of bytes and addresses.
    fn initializer(&mut self, initializer: &Initializer, size: u64) -> String {
        let mut pieces = Vec::new();
        let add_bytes = |pieces: &mut Vec<(String, String)>, start: u64, end: u64| {
            let stored = initializer.bytes.get(start as usize..).unwrap_or_default();
            let mut bytes = stored[..stored.len().min((end - start) as usize)].to_vec();
            if bytes.iter().all(|&byte| byte == 0) {
                bytes.clear();
            } else if end - start < bytes.len() as u64 + 16 {
                bytes.resize((end - start) as usize, 0);
            }
            let zeros = end - start - bytes.len() as u64;
            pieces.extend(
                (!bytes.is_empty()).then(|| (format!("[{} x i8]", bytes.len()), format!("c{}", quoted(&bytes)))),
            );
            pieces.extend((zeros != 0).then(|| (format!("[{zeros} x i8]"), "zeroinitializer".to_owned())));
        };
        let mut done = 0;
        for &Relocation { offset, symbol, addend, ty } in &initializer.relocations {
            add_bytes(&mut pieces, done, offset);
            let pointer = self.ty(ty);
            let mut address = self.address(symbol, ty);
            if addend != 0 {
                address = format!("getelementptr (i8, {pointer} {address}, {} {addend})", ty.as_int());
            }
            pieces.push((pointer, address));
            done = offset + u64::from(ty.bytes());
        }
        add_bytes(&mut pieces, done, size);
        let values: Vec<_> = pieces.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        let types: Vec<_> = pieces.iter().map(|(ty, _)| ty.as_str()).collect();
        match &values[..] {
            [] => "[0 x i8] zeroinitializer".to_owned(),
            [only] => only.clone(),
            _ => format!("<{{ {} }}> <{{ {} }}>", types.join(", "), values.join(", ")),
        }
    }
}

fn function_attributes(info: &FunctionInfo) -> String {
    let bounds = &info.bounds;
    let mut text = [
        when(info.inlining == Inlining::Always, " alwaysinline"),
        when(info.inlining == Inlining::Never, " noinline"),
        when(info.no_return, " noreturn"),
        when(info.ftz, " \"denormal-fp-math-f32\"=\"preserve-sign,preserve-sign\""),
        when(bounds.blocks_are_clusters, " \"nvvm.blocksareclusters\""),
    ]
    .concat();
    for (key, axes) in
        [("maxntid", bounds.max_threads), ("reqntid", bounds.required_threads), ("cluster_dim", bounds.cluster)]
    {
        text.extend(axes.map(|[x, y, z]| format!(" \"nvvm.{key}\"=\"{x},{y},{z}\"")));
    }
    for (key, number) in [
        ("minctasm", bounds.min_blocks),
        ("maxnreg", bounds.max_registers),
        ("maxclusterrank", bounds.max_cluster_rank),
    ] {
        text.extend(number.map(|number| format!(" \"nvvm.{key}\"=\"{number}\"")));
    }
    text
}
