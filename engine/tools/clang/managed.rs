//! `__managed__` variables in host code, which clang has only for HIP.
//!
//! The CUDA runtime allocates such a variable, and writes its address to a pointer that the program registers. So in
//! the host's IR the variable becomes that pointer, and each use first asks for the address:
//!
//! ```text
//! store i32 1, ptr @count      %managed.0 = call ptr @count.address()
//!                              store i32 1, ptr %managed.0
//! ```

use std::collections::BTreeMap;

use super::ir_names;
use crate::{Error, ErrorKind, Result};

pub const QUALIFIER: &str = "__managed__";
/// Where the prelude puts such a variable.
pub const SECTION: &str = "heddle.managed";

const REGISTER: &str = "@__cudaRegisterVar(";
/// Clang declares the runtime's function with the parameters that HIP's has.
const CLANGS_DECLARATION: &str = "declare void @__cudaRegisterManagedVar(";

/// The runtime gives the variables their addresses when it is asked to load the module.
const SUPPORT: &str = "
@heddle.module = internal global ptr null
@heddle.is_loaded = internal global i8 0
declare void @__cudaRegisterManagedVar(ptr, ptr, ptr, ptr, i32, i64, i32, i32)
declare i8 @__cudaInitModule(ptr)
define internal void @heddle.load() nounwind {
  %was_loaded = load atomic i8, ptr @heddle.is_loaded acquire, align 1
  %is_first = icmp eq i8 %was_loaded, 0
  br i1 %is_first, label %first, label %done
first:
  %module = load ptr, ptr @heddle.module
  %is_loaded = call i8 @__cudaInitModule(ptr %module)
  store atomic i8 %is_loaded, ptr @heddle.is_loaded release, align 1
  br label %done
done:
  ret void
}
";

struct Redirector<'m> {
    /// The function that gives each variable's address.
    accessors: BTreeMap<&'m str, String>,
    values: usize,
}

/// Rewrites the host's module, if it has such a variable.
pub fn redirect(module: &str) -> Result<Option<String>> {
    let section = format!("section \"{SECTION}\"");
    let variables = module.lines().filter_map(ir_names::variable).filter(|(_, rest)| rest.contains(&section));
    let accessor = |name: &str| format!("@\"{}.address\"", name[1..].trim_matches('"'));
    let accessors: BTreeMap<_, _> = variables.map(|(name, _)| (name, accessor(name))).collect();
    if accessors.is_empty() {
        return Ok(None);
    }

    let mut redirector = Redirector { accessors, values: 0 };
    let mut lines = Vec::<String>::new();
    // The line of `lines` after which the current function's instructions start.
    let mut entry = 0;
    for line in module.lines().filter(|line| !line.starts_with(CLANGS_DECLARATION)) {
        if line.starts_with("define ") || line == "entry:" {
            entry = lines.len();
        }
        let Some(place) = redirector.first_use(line) else {
            lines.push(line.to_owned());
            continue;
        };
        if let Some((name, definition)) = ir_names::variable(line) {
            lines.push(redirector.variable(name, definition, &line[place])?);
        } else if let Some((_, operands)) = line.split_once(REGISTER) {
            let handle = operands.split(',').next().unwrap_or_default();
            lines.push(format!("  store {handle}, ptr @heddle.module"));
            lines.push(line.replace(REGISTER, "@__cudaRegisterManagedVar("));
        } else if !line.starts_with("  ") || line.trim_start().starts_with('#') {
            // It is debug information.
            lines.push(line.to_owned());
        } else {
            let mut before = String::new();
            let instruction = redirector.instruction(line.to_owned(), &mut before);
            // Nothing can stand ahead of a phi.
            let place = if line.contains(" = phi ") { entry } else { lines.len() - 1 };
            lines[place] += &before;
            lines.push(instruction);
        }
    }
    Ok(Some(lines.join("\n") + SUPPORT))
}

impl Redirector<'_> {
    fn first_use(&self, line: &str) -> Option<std::ops::Range<usize>> {
        ir_names::places(line).into_iter().find(|place| self.accessors.contains_key(&line[place.clone()]))
    }

    /// What stands for a variable that is managed, or whose initialiser names the managed `used`.
    fn variable(&self, name: &str, definition: &str, used: &str) -> Result<String> {
        if name.starts_with("@llvm.") || name == "@__clang_gpu_used_external" {
            return Ok(format!("{name} = {definition}"));
        }
        let Some(accessor) = self.accessors.get(name) else {
            let (name, used) = (crate::demangle(&name[1..]), crate::demangle(&used[1..]));
            let message = format!(
                "the address of the __managed__ variable {used} is not a constant, but initialises {name}; assign it instead"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        };
        let linkage = definition.split("global ").next().unwrap_or_default();
        if linkage.starts_with("external ") {
            return Ok(format!("{name} = {linkage}global ptr\ndeclare ptr {accessor}()"));
        }
        let comdat = if definition.contains(", comdat") { ", comdat" } else { "" };
        Ok(format!(
            "{name} = {linkage}global ptr null{comdat}\n\
             define {linkage}ptr {accessor}() nounwind {{\n  call void @heddle.load()\n  \
             %address = load ptr, ptr {name}\n  ret ptr %address\n}}"
        ))
    }

    /// Takes the variables out of an instruction. A constant expression that holds one becomes an instruction too.
    fn instruction(&mut self, mut line: String, before: &mut String) -> String {
        while let Some(mut place) = self.first_use(&line) {
            let mut computation = format!("call ptr {}()", self.accessors[&line[place.clone()]]);
            loop {
                let value = format!("%managed.{}", self.values);
                self.values += 1;
                *before += &format!("\n  {value} = {computation}");
                line.replace_range(place.clone(), &value);
                let Some(expression) = constant_around(&line, place.start) else { break };
                computation = self.instruction(as_instruction(&line[expression.clone()]), before);
                place = expression;
            }
        }
        line
    }
}

/// The innermost constant expression around an offset. Unlike that of a call, its parenthesis follows a space.
fn constant_around(line: &str, offset: usize) -> Option<std::ops::Range<usize>> {
    const OPCODES: [&str; 9] =
        ["getelementptr", "ptrtoint", "inttoptr", "addrspacecast", "bitcast", "trunc", "add", "sub", "xor"];
    let opening = unmatched(line.bytes().enumerate().take(offset).rev(), b'(', b')')?;
    let closing = unmatched(line.bytes().enumerate().skip(offset), b')', b'(')?;
    let head = line[..opening].strip_suffix(' ')?;
    let start = OPCODES.iter().filter_map(|opcode| head.rfind(&format!(" {opcode}"))).max()?;
    Some(start + 1..closing + 1)
}

fn unmatched(bytes: impl Iterator<Item = (usize, u8)>, wanted: u8, opposite: u8) -> Option<usize> {
    let mut depth = 0;
    for (offset, byte) in bytes {
        depth += i32::from(byte == opposite) - i32::from(byte == wanted);
        if depth < 0 {
            return Some(offset);
        }
    }
    None
}

/// `sub (i64 %a, i64 1)` is `sub i64 %a, 1`. The others only lose their parentheses.
fn as_instruction(expression: &str) -> String {
    let (head, operands) = expression[..expression.len() - 1].split_once(" (").unwrap_or_default();
    if !matches!(head.split(' ').next(), Some("add" | "sub" | "xor")) {
        return format!("{head} {operands}");
    }
    let is_outermost =
        |&(comma, _): &(usize, &str)| unmatched(operands.bytes().enumerate().skip(comma), b')', b'(').is_none();
    let (left, right) =
        operands.split_at(operands.match_indices(", ").find(is_outermost).map_or(0, |(comma, _)| comma));
    format!("{head} {left}, {}", right.splitn(3, ' ').last().unwrap_or_default())
}
