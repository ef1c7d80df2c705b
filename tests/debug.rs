//! Source lines and DWARF.

use std::collections::HashMap;

use heddle::{Engine, Input, Level, Options};

const VARIABLES: &str = include_str!("files/debug/variables.ll");

fn compile(input: impl Into<Vec<u8>>, level: Level, line_info: bool) -> String {
    let options =
        Options { level, line_info, target: "sm_90".parse().unwrap(), verify_each: true, ..Options::default() };
    Engine::new().compile(&[Input::new("test", input.into())], &options).unwrap().text
}

/// Gives each instruction a line of its own, in a function that was inlined.
fn with_a_line_each(text: &str) -> String {
    let locate = |(line, text): (usize, &str)| match text.starts_with("  ") && !text.trim_start().starts_with(';') {
        true => format!("{text}, !dbg !DILocation(line: {line}, scope: !902, inlinedAt: !903)\n"),
        false => format!("{text}\n"),
    };
    text.lines().enumerate().map(locate).collect::<String>()
        + "!900 = !DIFile(filename: \"outer.cu\", directory: \"\")
           !901 = distinct !DISubprogram(name: \"outer\", file: !900)
           !902 = distinct !DISubprogram(name: \"inner\", file: !900)
           !903 = !DILocation(line: 9000, column: 7, scope: !901)\n"
}

#[test]
fn lines_survive_optimisation_and_change_no_instruction() {
    let workload = concat!(include_str!("../benches/workload.ll"), "declare i32 @__nvvm_reflect(ptr)\n");
    let cases = [
        (VARIABLES.to_owned(), "\t.loc 1 6 3, function_name $L__info_string1, inlined_at 1 303 5\n"),
        (with_a_line_each(include_str!("../examples/softmax.ll")), ", inlined_at 1 9000 7\n"),
        (with_a_line_each(workload), ", inlined_at 1 9000 7\n"),
    ];
    for (input, line) in cases {
        for level in [Level::O1, Level::O2, Level::O3, Level::Os] {
            let text = compile(input.clone(), level, true);
            let (code, tables) = text.split_once("\n.file 1 ").unwrap();
            assert!(code.contains(line) && !code.contains(", debug") && !tables.contains(".debug_info"), "{text}");
            let bare: String = code.split_inclusive('\n').filter(|line| !line.starts_with("\t.loc ")).collect();
            assert_eq!(bare, compile(input.clone(), level, false));
        }
    }
}

#[test]
fn only_full_metadata_at_level_0_gives_dwarf() {
    assert!(!compile(VARIABLES, Level::O0, false).contains("debug"));
    let text = compile(VARIABLES.replace("FullDebug", "LineTablesOnly"), Level::O0, true);
    assert!(text.contains(".loc ") && !text.contains(", debug") && !text.contains(".debug_info"), "{text}");
}

#[test]
fn line_0_is_left_out_beside_dwarf() {
    let input = VARIABLES.replace("line: 305, column: 1", "line: 0");
    assert!(compile(input.clone(), Level::O1, true).contains("\t.loc 1 0 0\n"));
    assert!(!compile(input, Level::O0, true).contains("\t.loc 1 0 0\n"));
}

#[test]
fn records_calls_and_bitcode_give_the_same_dwarf() {
    let as_call = |line: &str| match line.trim_start().strip_prefix("#dbg_") {
        Some(record) => {
            let (operands, location) = record.strip_suffix(')').unwrap().rsplit_once(", ").unwrap();
            let operands = operands.replacen('(', "(metadata ", 1).replace(", !", ", metadata !");
            format!("  call void @llvm.dbg.{operands}), !dbg {location}\n")
        }
        None => format!("{line}\n"),
    };
    let text = compile(VARIABLES, Level::O0, true);
    assert_eq!(compile(VARIABLES.lines().map(as_call).collect::<String>(), Level::O0, true), text);
    assert_eq!(compile(include_bytes!("bitcode/variables.bc"), Level::O0, true), text);
}

/// The bytes of a section, with 0 for each address.
fn section(text: &str, name: &str) -> Vec<u8> {
    let lines = text.split_once(&format!(".section {name}\n{{\n")).unwrap().1.lines().take_while(|&line| line != "}");
    let bytes = |line: &str| {
        let (width, items) = line[2..].split_once(' ').unwrap();
        let item =
            |item: &str| item.parse().unwrap_or(0u64).to_le_bytes()[..width.parse::<usize>().unwrap() / 8].to_vec();
        items.split(',').flat_map(item).collect::<Vec<_>>()
    };
    lines.flat_map(bytes).collect()
}

/// A number in LEB128, and how many bits it was written with.
fn variable(bytes: &mut &[u8]) -> (u64, usize) {
    let used = bytes.split_off(..=bytes.iter().position(|&byte| byte < 0x80).unwrap()).unwrap();
    (used.iter().rev().fold(0, |number, &byte| number << 7 | u64::from(byte & 0x7f)), used.len() * 7)
}

fn fixed(bytes: &mut &[u8], size: usize) -> u64 {
    bytes.split_off(..size).unwrap().iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Each entry by its offset: its depth, its tag and its attributes.
type Entries = Vec<(usize, usize, u64, HashMap<u64, String>)>;

fn decode(text: &str) -> Entries {
    let (abbreviations, info) = (section(text, ".debug_abbrev"), section(text, ".debug_info"));
    let (mut rest, mut shapes) = (&abbreviations[..], HashMap::new());
    while let (code @ 1.., _) = variable(&mut rest) {
        let (tag, has_children) = (variable(&mut rest).0, fixed(&mut rest, 1));
        let pairs = std::iter::repeat_with(|| (variable(&mut rest).0, variable(&mut rest).0));
        shapes.insert(code, (tag, has_children as usize, pairs.take_while(|pair| pair.0 != 0).collect::<Vec<_>>()));
    }
    assert_eq!(fixed(&mut &info[..], 4) as usize, info.len() - 4);
    let (mut rest, mut entries, mut depth) = (&info[11..], Vec::new(), 0);
    while !rest.is_empty() {
        let offset = info.len() - rest.len();
        let Some((tag, has_children, pairs)) = shapes.get(&variable(&mut rest).0) else {
            depth -= 1;
            continue;
        };
        let mut datum = |form| match form {
            0x08 => String::from_utf8_lossy(rest.split_off(..=rest.iter().position(|&it| it == 0).unwrap()).unwrap())
                .replace('\0', ""),
            0x0a => rest.split_off(..=rest[0].into()).unwrap().last().unwrap().to_string(),
            0x0d => Some(variable(&mut rest))
                .map(|(it, bits)| (it as i64) << (64 - bits) >> (64 - bits))
                .unwrap()
                .to_string(),
            0x01 => fixed(&mut rest, 8).to_string(),
            0x06 | 0x13 => fixed(&mut rest, 4).to_string(),
            0x05 => fixed(&mut rest, 2).to_string(),
            _ => fixed(&mut rest, 1).to_string(),
        };
        entries.push((offset, depth, *tag, pairs.iter().map(|&(attribute, form)| (attribute, datum(form))).collect()));
        depth += has_children;
    }
    assert_eq!(depth, 0);
    entries
}

/// A line for each entry: its tag, its name, its type or origin, and its numbers. A block shows its last byte.
fn outline(entries: &Entries) -> String {
    let title = |tag: u64, attributes: &HashMap<u64, String>| match attributes.get(&0x03) {
        Some(name) => format!("{tag:02x} {name}"),
        None => format!("{tag:02x}"),
    };
    let mut text = String::new();
    for (_, depth, tag, attributes) in entries {
        text += &format!("{}{}", " ".repeat(*depth), title(*tag, attributes));
        for offset in [0x49, 0x31].iter().filter_map(|attribute| attributes.get(attribute)) {
            let (_, _, tag, attributes) = entries.iter().find(|entry| entry.0.to_string() == *offset).unwrap();
            text += &format!(" ({})", title(*tag, attributes));
        }
        let numbers =
            [(0x02, "at"), (0x38, "at"), (0x6b, "bit"), (0x0b, "size"), (0x37, "count"), (0x1c, "is"), (0x59, "line")];
        for (attribute, word) in numbers {
            text.extend(attributes.get(&attribute).map(|number| format!(" {word} {number}")));
        }
        text += "\n";
    }
    text
}

#[test]
fn dwarf_describes_scopes_variables_and_types() {
    let expected = "\
11 /src/walk.cu
 2e look
  05 node (10) at 0
 2e walk
  05 count (16 count_t) at 40
  05 first (13 Node) at 0
  34 grid (01) at 16
  34 computed (24 int)
  0b
   34 doubled (24 int) at 48
   1d (2e twice) line 303
    05 value (24 int) at 44
 10 (13 Node)
 16 count_t (26)
 13 Node size 16
  0d next (0f) at 0
  0d data (17 Data) at 8
  0d mark (24 int) bit 97
 01 (24 int)
  21 count 2
  21 count 3
 24 int size 4
 2e twice (24 int)
 26 (24 int)
 0f (13 Node)
 17 Data size 4
  0d mode (04 Mode) at 0
 04 Mode size 4
  28 Back is -200
";
    let text = compile(VARIABLES, Level::O0, true);
    let found = outline(&decode(&text));
    assert!(found == expected, "{found}");
    // `count` and `doubled` are stored once each: the second value of `count` is not defined on every path.
    assert_eq!(["+40], ", "+48], "].map(|place| text.matches(place).count()), [1, 1], "{text}");
}

#[test]
fn a_function_is_named_first_as_ptx_names_it() {
    let text = compile(VARIABLES.replace("@look", "@\"look.1\""), Level::O0, true);
    let name = text.split_once(".visible .func ").unwrap().1.split_once('(').unwrap().0;
    let info = String::from_utf8_lossy(&section(&text, ".debug_info")).into_owned();
    assert!(name != "look.1" && info.contains(&format!("{name}\0look\0")), "{text}");
}
