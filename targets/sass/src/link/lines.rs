//! `.debug_line`: a DWARF 2 line table, with a sequence for each kernel.

use heddle_components::prelude::{FastMap, Program};

use super::elf::put;
use super::kernel::Kernel;
use crate::isa::abi::INSTRUCTION_BYTES;

const COPY: u8 = 1;
const ADVANCE_ADDRESS: u8 = 2;
const ADVANCE_LINE: u8 = 3;
const SET_FILE: u8 = 4;
const END_SEQUENCE: [u8; 3] = [0, 1, 1];
const SET_ADDRESS: [u8; 3] = [0, 9, 2];

pub struct LineTable {
    pub bytes: Vec<u8>,
    /// Where each kernel's address goes, by the kernel's index.
    pub addresses: Vec<(u64, usize)>,
}

/// As signed LEB128, which reads the same as unsigned for a number that is not negative.
fn put_number(out: &mut Vec<u8>, mut number: i64) {
    while !(-64..64).contains(&number) {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8 & 0x7f);
}

/// None where no instruction has a line.
pub fn line_table(program: &Program, kernels: &[Kernel]) -> Option<LineTable> {
    let mut numbers = FastMap::default();
    let mut files = Vec::new();
    let mut steps = Vec::new();
    let mut addresses = Vec::new();
    for (index, kernel) in
        kernels.iter().enumerate().filter(|(_, kernel)| kernel.parts.iter().any(|part| !part.object.lines.is_empty()))
    {
        steps.extend(SET_ADDRESS);
        addresses.push((steps.len() as u64, index));
        put!(steps, 0u64);
        let (mut address, mut line, mut file) = (0, 1, 1);
        for (part, row) in kernel.parts.iter().flat_map(|part| part.object.lines.iter().map(move |row| (part, row))) {
            let count = numbers.len() as i64;
            let number = *numbers.entry(row.file).or_insert_with(|| {
                // Its directory, time and length are not given.
                files.extend(program.strings[row.file].bytes().filter(|&byte| byte != 0).chain([0; 4]));
                count + 1
            });
            if std::mem::replace(&mut file, number) != number {
                steps.push(SET_FILE);
                put_number(&mut steps, number);
            }
            let (next_address, next_line) =
                (i64::from(part.start + row.index * INSTRUCTION_BYTES), i64::from(row.line));
            steps.push(ADVANCE_ADDRESS);
            put_number(&mut steps, next_address - std::mem::replace(&mut address, next_address));
            steps.push(ADVANCE_LINE);
            put_number(&mut steps, next_line - std::mem::replace(&mut line, next_line));
            steps.push(COPY);
        }
        steps.push(ADVANCE_ADDRESS);
        put_number(&mut steps, i64::from(kernel.code_bytes()) - address);
        steps.extend(END_SEQUENCE);
    }
    if addresses.is_empty() {
        return None;
    }

    // The unit of addresses, that rows are statements, the range of special opcodes, the operands of the standard ones,
    // and an empty list of directories.
    let header = [&[1, 1, -5i8 as u8, 14, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0], &files[..], &[0]].concat();
    let mut bytes = Vec::new();
    put!(bytes, (6 + header.len() + steps.len()) as u32, 2u16, header.len() as u32);
    bytes.extend(header);
    addresses.iter_mut().for_each(|(offset, _)| *offset += bytes.len() as u64);
    bytes.extend(steps);
    Some(LineTable { bytes, addresses })
}
