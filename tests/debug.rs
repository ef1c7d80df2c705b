//! Source lines and DWARF.

use std::collections::HashMap;

use gimli::constants::*;
use heddle::{Engine, Input, Level, Options};

const VARIABLES: &str = include_str!("files/debug/variables.ll");

fn compile(input: impl Into<Vec<u8>>, level: Level, line_info: bool) -> String {
    let options =
        Options { level, line_info, target: "sm_90".parse().unwrap(), verify_each: true, ..Options::default() };
    Engine::new().compile(&[Input::new("test", input.into())], &options).unwrap().text
}

/// Gives each instruction a line of its own, in a function that was inlined.
fn with_a_line_each(text: &str) -> String {
    let locate = |(line, text): (usize, &str)| {
        let is_instruction = text.starts_with("  ") && !text.trim_start().starts_with(';');
        if is_instruction {
            format!("{text}, !dbg !DILocation(line: {line}, scope: !902, inlinedAt: !903)\n")
        } else {
            format!("{text}\n")
        }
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
fn lines_change_no_spill() {
    let workload = concat!(include_str!("../benches/workload.ll"), "declare i32 @__nvvm_reflect(ptr)\n");
    let input = [Input::new("test", with_a_line_each(workload))];
    let [located, bare] = [true, false].map(|line_info| {
        let options = Options { line_info, max_regs: Some(15), target: "sm_90".parse().unwrap(), ..Options::default() };
        Engine::new().compile(&input, &options).unwrap().text
    });
    let (code, _) = located.split_once("\n.file 1 ").unwrap();
    assert!(bare.contains("__spill_area"));
    assert!(code.lines().filter(|line| !line.starts_with("\t.loc ")).eq(bare.lines()));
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
    let (_, contents) = text.split_once(&format!(".section {name}\n{{\n")).unwrap();
    let mut bytes = Vec::new();
    for line in contents.lines().take_while(|&line| line != "}") {
        let (bits, items) = line.strip_prefix(".b").unwrap().split_once(' ').unwrap();
        let size = bits.parse::<usize>().unwrap() / 8;
        for item in items.split(',') {
            bytes.extend(&item.parse().unwrap_or(0u64).to_le_bytes()[..size]);
        }
    }
    bytes
}

/// The bytes that are still to be decoded.
struct Decoder<'b>(&'b [u8]);

impl<'b> Decoder<'b> {
    fn take(&mut self, count: usize) -> &'b [u8] {
        self.0.split_off(..count).unwrap()
    }

    /// Up to the first byte that `is_last`, and with it.
    fn take_through(&mut self, is_last: fn(&u8) -> bool) -> &'b [u8] {
        self.take(self.0.iter().position(is_last).unwrap() + 1)
    }

    fn fixed(&mut self, size: usize) -> u64 {
        self.take(size).iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    /// A number in LEB128.
    fn unsigned(&mut self) -> u64 {
        let bytes = self.take_through(|&byte| byte < 0x80);
        bytes.iter().rev().fold(0, |number, &byte| number << 7 | u64::from(byte & 0x7f))
    }

    fn signed(&mut self) -> i64 {
        let before = self.0.len();
        let number = self.unsigned() as i64;
        let spare_bits = 64 - 7 * (before - self.0.len());
        number << spare_bits >> spare_bits
    }

    /// A block shows its last byte.
    #[allow(non_upper_case_globals)]
    fn value(&mut self, form: DwForm) -> String {
        match form {
            DW_FORM_string => String::from_utf8_lossy(self.take_through(|&byte| byte == 0)).replace('\0', ""),
            DW_FORM_block1 => {
                let length = self.fixed(1) as usize;
                self.take(length)[length - 1].to_string()
            }
            DW_FORM_sdata => self.signed().to_string(),
            DW_FORM_addr => self.fixed(8).to_string(),
            DW_FORM_data4 | DW_FORM_ref4 => self.fixed(4).to_string(),
            DW_FORM_data2 => self.fixed(2).to_string(),
            DW_FORM_data1 | DW_FORM_flag => self.fixed(1).to_string(),
            _ => panic!("unexpected form {form}"),
        }
    }
}

struct Abbreviation {
    tag: u64,
    has_children: bool,
    attributes: Vec<(DwAt, DwForm)>,
}

struct Entry {
    offset: usize,
    depth: usize,
    tag: u64,
    attributes: HashMap<DwAt, String>,
}

/// By code.
fn abbreviations(text: &str) -> HashMap<u64, Abbreviation> {
    let bytes = section(text, ".debug_abbrev");
    let mut decoder = Decoder(&bytes);
    let mut abbreviations = HashMap::new();
    while let code @ 1.. = decoder.unsigned() {
        let tag = decoder.unsigned();
        let has_children = decoder.fixed(1) != 0;
        let pairs = std::iter::repeat_with(|| (DwAt(decoder.unsigned() as u16), DwForm(decoder.unsigned() as u16)));
        let attributes = pairs.take_while(|&(name, _)| name != DW_AT_null).collect();
        abbreviations.insert(code, Abbreviation { tag, has_children, attributes });
    }
    abbreviations
}

fn decode(text: &str) -> Vec<Entry> {
    let abbreviations = abbreviations(text);
    let info = section(text, ".debug_info");
    let mut decoder = Decoder(&info);
    assert_eq!(decoder.fixed(4) as usize, info.len() - 4);
    // The version, where the abbreviations are, and the size of an address.
    assert_eq!([2, 4, 1].map(|size| decoder.fixed(size)), [2, 0, 8]);
    let mut entries = Vec::new();
    let mut depth = 0;
    while !decoder.0.is_empty() {
        let offset = info.len() - decoder.0.len();
        let Some(abbreviation) = abbreviations.get(&decoder.unsigned()) else {
            depth -= 1;
            continue;
        };
        let attributes = abbreviation.attributes.iter().map(|&(name, form)| (name, decoder.value(form))).collect();
        entries.push(Entry { offset, depth, tag: abbreviation.tag, attributes });
        if abbreviation.has_children {
            depth += 1;
        }
    }
    assert_eq!(depth, 0);
    entries
}

/// A line for each entry: its tag, its name, its type or origin, and its numbers.
fn outline(entries: &[Entry]) -> String {
    const NUMBERS: [(DwAt, &str); 7] = [
        (DW_AT_location, "at"),
        (DW_AT_data_member_location, "at"),
        (DW_AT_data_bit_offset, "bit"),
        (DW_AT_byte_size, "size"),
        (DW_AT_count, "count"),
        (DW_AT_const_value, "is"),
        (DW_AT_call_line, "line"),
    ];
    let title = |entry: &Entry| match entry.attributes.get(&DW_AT_name) {
        Some(name) => format!("{:02x} {name}", entry.tag),
        None => format!("{:02x}", entry.tag),
    };
    let mut text = String::new();
    for entry in entries {
        text += &format!("{}{}", " ".repeat(entry.depth), title(entry));
        for offset in [DW_AT_type, DW_AT_abstract_origin].iter().filter_map(|name| entry.attributes.get(name)) {
            let referred = entries.iter().find(|other| other.offset.to_string() == *offset).unwrap();
            text += &format!(" ({})", title(referred));
        }
        for (name, word) in NUMBERS {
            if let Some(number) = entry.attributes.get(&name) {
                text += &format!(" {word} {number}");
            }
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
