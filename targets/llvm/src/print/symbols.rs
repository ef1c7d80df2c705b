//! The headers of functions, and variables with their initialisers.

use std::ops::Range;

use heddle_components::prelude::*;

use super::Printer;
use super::syntax::{global_name, linkage, quoted, when};

/// Fewer zeros than this stay in the string before them.
const SHORTEST_ZERO_RUN: u64 = 16;

/// A member of the packed struct that an initialiser is written as.
struct Piece {
    ty: String,
    value: String,
}

impl Printer<'_> {
    /// The address of a symbol, as a constant of type `ty`.
    pub(super) fn address(&mut self, symbol: SymbolId, ty: Type) -> String {
        self.references.insert(symbol);
        let Symbol { name, space, .. } = &self.program.symbols[symbol];
        let name = global_name(name);
        let own = self.types.pointer(*space);
        if own == ty {
            name
        } else {
            format!("addrspacecast ({} {name} to {})", self.types.spell(own), self.types.spell(ty))
        }
    }

    /// What follows `define` and the linkage, or `declare`. A declaration has no `param_names`.
    pub(super) fn header(&self, symbol: SymbolId, info: &FunctionInfo, param_names: &[String]) -> String {
        let symbol = &self.program.symbols[symbol];
        let signature = &self.program.signatures[info.signature];
        let convention = when(symbol.kind == SymbolKind::Kernel, "ptx_kernel ");
        let result = self.types.abi_attributes(&signature.result) + &self.types.spell(signature.result.ty);
        let mut params = Vec::new();
        for (index, (param, attributes)) in signature.params.iter().zip(&info.params).enumerate() {
            let text = self.parameter(param, attributes) + param_names.get(index).map_or("", String::as_str);
            params.push(text.trim_end().to_owned());
        }
        format!(
            "{convention}{result} {}({}){}",
            global_name(&symbol.name),
            params.join(", "),
            function_attributes(info)
        )
    }

    /// Its type and attributes, each followed by a space.
    fn parameter(&self, param: &AbiParam, attributes: &ParamAttributes) -> String {
        let mut text = format!("{} {}", self.types.spell(param.ty), self.types.abi_attributes(param));
        text += when(attributes.noalias, "noalias ");
        text += when(attributes.readonly, "readonly ");
        text += when(attributes.grid_constant, "\"nvvm.grid_constant\" ");
        if attributes.align != 0 && param.align.is_none() {
            text += &format!("align {} ", 1u64 << attributes.align);
        }
        if attributes.dereferenceable != 0 {
            text += &format!("dereferenceable({}) ", attributes.dereferenceable);
        }
        if let (start, end @ 1..) = attributes.initializes {
            text += &format!("initializes(({start}, {end})) ");
        }
        text
    }

    /// Without `define`, only a declaration.
    pub(super) fn variable(&mut self, id: SymbolId, define: bool) -> Result<String> {
        let Detail::Variable(info) = self.program.detail(id)? else { return Ok(String::new()) };
        let symbol = &self.program.symbols[id];
        let name = global_name(&symbol.name);
        let is_definition = define && symbol.defined;
        let value = match &info.initializer {
            _ if !is_definition => format!("[{} x i8]", info.size),
            Some(initializer) => self.initializer(initializer, info.size),
            None if symbol.linkage == Linkage::Common => format!("[{} x i8] zeroinitializer", info.size),
            None => format!("[{} x i8] undef", info.size),
        };
        if let Some(role) = role_annotation(info.role) {
            let pointer = self.types.spell(self.types.pointer(symbol.space));
            let node = self.metadata.node(format!("!{{{pointer} {name}, !\"{role}\", i32 1}}"));
            self.metadata.annotations.push(node);
        }
        Ok(format!(
            "{name} = {}{}{}{} {value}, align {}\n",
            if is_definition { linkage(symbol.linkage) } else { "external " },
            when(symbol.space != Space::GENERIC, &format!("addrspace({}) ", symbol.space.0)),
            when(info.externally_initialized, "externally_initialized "),
            if info.constant { "constant" } else { "global" },
            1u64 << info.align
        ))
    }

    /// A type and a constant: bytes, or a packed struct of bytes and addresses.
    fn initializer(&mut self, initializer: &Initializer, size: u64) -> String {
        let mut pieces = Vec::new();
        let mut done = 0;
        for &Relocation { offset, symbol, addend, ty } in &initializer.relocations {
            add_bytes(&mut pieces, &initializer.bytes, done..offset);
            let pointer = self.types.spell(ty);
            let mut address = self.address(symbol, ty);
            if addend != 0 {
                address = format!("getelementptr (i8, {pointer} {address}, {} {addend})", ty.as_int());
            }
            pieces.push(Piece { ty: pointer, value: address });
            done = offset + u64::from(ty.bytes());
        }
        add_bytes(&mut pieces, &initializer.bytes, done..size);
        let types: Vec<_> = pieces.iter().map(|piece| piece.ty.as_str()).collect();
        let values: Vec<_> = pieces.iter().map(|piece| format!("{} {}", piece.ty, piece.value)).collect();
        match &values[..] {
            [] => "[0 x i8] zeroinitializer".to_owned(),
            [only] => only.clone(),
            _ => format!("<{{ {} }}> <{{ {} }}>", types.join(", "), values.join(", ")),
        }
    }
}

/// Adds the bytes in `span`, as a string and a run of zeros. Those past the end of `image` are zero.
fn add_bytes(pieces: &mut Vec<Piece>, image: &[u8], span: Range<u64>) {
    let length = span.end - span.start;
    let stored = image.get(span.start as usize..).unwrap_or_default();
    let mut bytes = stored[..stored.len().min(length as usize)].to_vec();
    if bytes.iter().all(|&byte| byte == 0) {
        bytes.clear();
    } else if length < bytes.len() as u64 + SHORTEST_ZERO_RUN {
        bytes.resize(length as usize, 0);
    }
    if !bytes.is_empty() {
        pieces.push(Piece { ty: format!("[{} x i8]", bytes.len()), value: format!("c{}", quoted(&bytes)) });
    }
    let zeros = length - bytes.len() as u64;
    if zeros != 0 {
        pieces.push(Piece { ty: format!("[{zeros} x i8]"), value: "zeroinitializer".to_owned() });
    }
}

fn role_annotation(role: VariableRole) -> Option<&'static str> {
    match role {
        VariableRole::Plain => None,
        VariableRole::Managed => Some("managed"),
        VariableRole::Texture => Some("texture"),
        VariableRole::Surface => Some("surface"),
        VariableRole::Sampler => Some("sampler"),
    }
}

/// Each follows a space. `"unsafe-fp-math"` is left out: the reader has moved it on to the instructions.
fn function_attributes(info: &FunctionInfo) -> String {
    let bounds = &info.bounds;
    let axes = |key: &str, axes: Option<[u32; 3]>| {
        axes.map_or(String::new(), |[x, y, z]| format!(" \"nvvm.{key}\"=\"{x},{y},{z}\""))
    };
    let number =
        |key: &str, number: Option<u32>| number.map_or(String::new(), |number| format!(" \"nvvm.{key}\"=\"{number}\""));
    [
        when(info.inlining == Inlining::Always, " alwaysinline"),
        when(info.inlining == Inlining::Never, " noinline"),
        when(info.no_return, " noreturn"),
        when(info.ftz, " \"denormal-fp-math-f32\"=\"preserve-sign,preserve-sign\""),
        when(bounds.blocks_are_clusters, " \"nvvm.blocksareclusters\""),
        &axes("maxntid", bounds.max_threads),
        &axes("reqntid", bounds.required_threads),
        &axes("cluster_dim", bounds.cluster),
        &number("minctasm", bounds.min_blocks),
        &number("maxnreg", bounds.max_registers),
        &number("maxclusterrank", bounds.max_cluster_rank),
    ]
    .concat()
}
