//! Metadata nodes, numbered in the order of their first use.

use heddle_components::prelude::*;

use super::syntax::quoted;

#[derive(Default)]
pub struct NodePrinter {
    nodes: Vec<String>,
    numbers: FastMap<String, usize>,
    pub annotations: Vec<String>,
    compile_unit: Option<String>,
}

/// The debug nodes of one function.
#[derive(Default)]
pub struct FunctionLocations {
    /// The attachment for the function itself, after a space.
    pub attachment: String,
    /// By `Loc`. The first is a line 0, for the calls that have no location.
    pub nodes: Vec<String>,
}

impl NodePrinter {
    /// The `!N` of a node, made on first use.
    pub fn node(&mut self, text: impl Into<String>) -> String {
        let number = self.numbers.entry(text.into()).or_insert_with_key(|text| {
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

    /// The definitions of all nodes so far.
    pub fn numbered(&self) -> String {
        self.nodes.iter().enumerate().map(|(number, node)| format!("!{number} = {node}\n")).collect()
    }

    /// The module's named lists. It may add nodes.
    pub fn named(&mut self, program: &Program) -> String {
        let mut flags = Vec::new();
        if self.compile_unit.is_some() {
            flags.push(self.node("!{i32 2, !\"Debug Info Version\", i32 3}"));
        }
        if program.reflect_ftz {
            flags.push(self.node("!{i32 4, !\"nvvm-reflect-ftz\", i32 1}"));
        }
        let list = |name: &str, members: &[String]| match members {
            [] => String::new(),
            _ => format!("!{name} = !{{{}}}\n", members.join(", ")),
        };
        list("llvm.dbg.cu", self.compile_unit.as_slice())
            + &list("llvm.module.flags", &flags)
            + &list("nvvm.annotations", &self.annotations)
    }

    /// For `!llvm.loop`.
    pub fn loop_hints(&mut self, hints: LoopHints) -> String {
        let mut properties = String::new();
        let mut add = |name: &str, operand: &str| {
            properties += &format!(", {}", self.node(format!("!{{!\"llvm.loop.{name}\"{operand}}}")));
        };
        if hints.must_progress {
            add("mustprogress", "");
        }
        match hints.unroll {
            Unroll::Unstated => {}
            Unroll::Disable => add("unroll.disable", ""),
            Unroll::Enable => add("unroll.enable", ""),
            Unroll::Full => add("unroll.full", ""),
            Unroll::Count(count) => add("unroll.count", &format!(", i32 {count}")),
        }
        if hints.no_runtime_unroll {
            add("unroll.runtime.disable", "");
        }
        if hints.no_versioning {
            add("licm_versioning.disable", "");
        }
        self.distinct_node(|own| format!("!{{{own}{properties}}}"))
    }

    /// For `!tbaa`.
    pub fn access_tag(&mut self, program: &Program, id: TbaaId) -> String {
        let node = self.type_node(program, id);
        self.node(format!("!{{{node}, {node}, i64 0}}"))
    }

    fn type_node(&mut self, program: &Program, id: TbaaId) -> String {
        let TbaaNode { name, parent } = &program.tbaa[id];
        let name = quoted(name.as_bytes());
        if *parent == TbaaId(0) {
            return self.node(format!("!{{!{name}}}"));
        }
        let parent = self.type_node(program, *parent);
        self.node(format!("!{{!{name}, {parent}, i64 0}}"))
    }

    /// For `!dbg`, in the function `name`.
    pub fn locations(&mut self, program: &Program, name: &str, locations: &[Location]) -> FunctionLocations {
        let locations = locations.get(1..).unwrap_or_default();
        let Some(outermost) = locations.iter().find(|location| location.inlined_at == Loc(0)) else {
            return FunctionLocations::default();
        };
        let own_file = self.file(&program.strings[outermost.file]);
        let unit = self.compile_unit(&own_file);
        let routine = self.node("!DISubroutineType(types: !{})");
        let subprogram = |name: &str, file: &str| {
            let name = quoted(name.as_bytes());
            format!(
                "!DISubprogram(name: {name}, file: {file}, type: {routine}, spFlags: DISPFlagDefinition, unit: {unit})"
            )
        };
        let name = if outermost.function == Str(0) { name } else { &program.strings[outermost.function] };
        let own = self.distinct_node(|_| subprogram(name, &own_file));

        let mut nodes = vec![self.node(format!("!DILocation(line: 0, scope: {own})"))];
        for location in locations {
            let file = self.file(&program.strings[location.file]);
            let scope = if location.inlined_at != Loc(0) {
                let callee = self.node(format!("distinct {}", subprogram(&program.strings[location.function], &file)));
                match nodes.get(location.inlined_at.index()) {
                    Some(call) => format!("{callee}, inlinedAt: {call}"),
                    None => callee,
                }
            } else if file == own_file {
                own.clone()
            } else {
                self.node(format!("!DILexicalBlockFile(scope: {own}, file: {file}, discriminator: 0)"))
            };
            let line = location.line;
            let column = location.column.min(u16::MAX.into());
            nodes.push(self.node(format!("!DILocation(line: {line}, column: {column}, scope: {scope})")));
        }
        FunctionLocations { attachment: format!(" !dbg {own}"), nodes }
    }

    fn file(&mut self, path: &str) -> String {
        self.node(format!("!DIFile(filename: {}, directory: \"\")", quoted(path.as_bytes())))
    }

    /// The module's one unit, which gets the file of the first function that asks.
    fn compile_unit(&mut self, file: &str) -> String {
        if let Some(unit) = &self.compile_unit {
            return unit.clone();
        }
        let text = format!("!DICompileUnit(language: DW_LANG_C, file: {file}, emissionKind: LineTablesOnly)");
        let unit = self.distinct_node(|_| text);
        self.compile_unit = Some(unit.clone());
        unit
    }
}
