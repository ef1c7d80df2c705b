//! A cubin for sm_90, read from its bytes: the file, its instructions, and the rules that their control bits must keep.
//!
//! It knows the instructions that Heddle's assembler writes, which are not all that ptxas does.

mod decode;
mod elf;
mod hazards;
pub mod instruction;
mod listing;

use std::collections::HashMap;

use crate::address::{Space, function_address, region_start};
use crate::program::{Kernel, Program, Variable};
use crate::{Failure, FailureKind};
use elf::{Elf, Reader, Symbol};
use instruction::Instruction;

pub const INSTRUCTION_BYTES: usize = 16;
/// Where a kernel's parameters start in constant bank 0.
pub const PARAMETERS: usize = 0x210;
/// The address of one of these is that of the function with its index.
pub const DRIVER_FUNCTIONS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];
/// The region that holds the generic copy of bank 3. The global variables follow.
pub const CONSTANT_REGION: usize = 1;
const KERNEL_MARK: u8 = 0x10;

pub struct Cubin {
    /// The kernels and the variables, in the form that the machine sets a launch up from.
    pub(crate) program: Program,
    /// By `Kernel::function`.
    pub(crate) code: Vec<Code>,
    /// Bank 4.
    pub(crate) addresses: Vec<u8>,
}

/// One kernel's instructions, and what the file declares of it.
#[derive(Default)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    /// The name and the first instruction of each function that is copied into it.
    pub functions: Vec<(String, usize)>,
    pub registers: usize,
    /// `None` where it has no bound.
    pub stack_bytes: Option<u32>,
    /// Counting what the system takes.
    pub shared_bytes: usize,
    pub barriers: u32,
    /// In bank 0.
    pub parameter_offsets: Vec<usize>,
    pub launch_bank_bytes: usize,
    /// Bank 2.
    pub function_table: Vec<u8>,
}

impl Cubin {
    /// `name` stands for it in messages.
    pub fn read(name: &str, bytes: &[u8]) -> Result<Self, Failure> {
        let cubin = Elf::read(bytes).and_then(|elf| Self::from_elf(name, &elf));
        cubin.ok_or_else(|| Failure::new(FailureKind::Invalid, format!("{name} is not a well-formed cubin for sm_90")))
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Checks the control bits of every kernel, on every path. The message names the first instruction at fault.
    pub fn check_hazards(&self) -> Result<(), String> {
        self.program.kernels.iter().try_for_each(|kernel| self.check_kernel(kernel))
    }

    pub(crate) fn check_kernel(&self, kernel: &Kernel) -> Result<(), String> {
        let code = &self.code[kernel.function];
        hazards::check(code).map_err(|(at, why)| format!("{why}{}", code.place(&kernel.name, at)))
    }

    /// Every kernel's instructions, with their control bits.
    pub fn listing(&self) -> String {
        self.program
            .kernels
            .iter()
            .zip(&self.code)
            .map(|(kernel, code)| listing::of_kernel(&kernel.name, code))
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn from_elf(name: &str, elf: &Elf) -> Option<Self> {
        let mut program = Program { name: name.to_owned(), ..Program::default() };
        program.slots.resize(crate::address::DYNAMIC_SLOT + 1, Variable::default());
        let addresses = load_variables(elf, &mut program.globals)?;
        let mut figures = HashMap::new();
        for (attribute, mut body) in elf.records(".nv.info")? {
            figures.extend(body.word().zip(body.word()).map(|(symbol, value)| ((attribute, symbol as usize), value)));
        }
        let mut functions = HashMap::<usize, Vec<_>>::new();
        for symbol in elf.symbols.iter().filter(|symbol| symbol.is_function && symbol.value != 0) {
            functions
                .entry(symbol.section)
                .or_default()
                .push((symbol.name.to_owned(), symbol.value as usize / INSTRUCTION_BYTES));
        }

        let mut symbols: Vec<_> = elf
            .symbols
            .iter()
            .enumerate()
            .filter(|(_, symbol)| symbol.is_function && symbol.other & KERNEL_MARK != 0)
            .collect();
        symbols.sort_by_key(|(_, symbol)| symbol.section);
        let mut all_code = Vec::new();
        for (index, symbol) in symbols {
            let (kernel, mut code) = read_kernel(elf, symbol, all_code.len())?;
            code.registers = *figures.get(&(0x2f, index))? as usize;
            code.stack_bytes = Some(*figures.get(&(0x12, index))?).filter(|&bytes| bytes != u32::MAX);
            code.functions = functions.remove(&symbol.section).unwrap_or_default();
            program.kernels.push(kernel);
            all_code.push(code);
        }
        Some(Self { program, code: all_code, addresses })
    }
}

impl Code {
    /// A line that says where an instruction is.
    pub fn place(&self, kernel: &str, at: usize) -> String {
        let text = self.instructions.get(at).map(ToString::to_string).unwrap_or_default();
        format!("\n  in {kernel}, at {:04x}: {text}", at * INSTRUCTION_BYTES)
    }
}

/// Gives each global variable a region, and fills in the addresses. Returns bank 4.
fn load_variables(elf: &Elf, regions: &mut Vec<Variable>) -> Option<Vec<u8>> {
    /// More than the simulator could hold.
    const LARGEST_VARIABLE: u64 = 1 << 34;
    const ALIGNMENT: u64 = 256;
    let constants_start = region_start(CONSTANT_REGION, ALIGNMENT);
    let mut globals = Vec::new();
    let mut addresses = Vec::new();
    for symbol in &elf.symbols {
        addresses.push(match elf.sections.get(symbol.section)?.name {
            ".nv.constant3" => constants_start.checked_add(symbol.value),
            ".nv.global" | ".nv.global.init" if (1..LARGEST_VARIABLE).contains(&symbol.size) => {
                globals.push(symbol);
                Some(region_start(CONSTANT_REGION + globals.len(), ALIGNMENT + symbol.value % ALIGNMENT))
            }
            _ => DRIVER_FUNCTIONS.iter().position(|&name| name == symbol.name).map(function_address),
        });
    }
    let relocated = |name: &str| {
        let mut bytes = elf.bytes_of(name).to_vec();
        for entry in elf.bytes_of(&format!(".rela{name}")).chunks(24) {
            let mut entry = Reader(entry);
            let (at, _, symbol, addend) = (entry.long()?, entry.word()?, entry.word()?, entry.long()?);
            let address = (*addresses.get(symbol as usize)?)?.wrapping_add(addend);
            bytes.get_mut(at as usize..)?.get_mut(..8)?.copy_from_slice(&address.to_le_bytes());
        }
        Some(bytes)
    };

    let constants = relocated(".nv.constant3")?;
    let initialised = relocated(".nv.global.init")?;
    regions.push(Variable::default());
    regions.push(Variable {
        name: "the constant bank".to_owned(),
        space: Space::Global,
        start: constants_start,
        size: constants.len(),
        initial: constants,
    });
    for symbol in globals {
        let size = symbol.size as usize;
        let has_contents = elf.sections[symbol.section].name == ".nv.global.init";
        let initial =
            if has_contents { initialised.get(symbol.value as usize..)?.get(..size)?.to_vec() } else { Vec::new() };
        let start = region_start(regions.len(), ALIGNMENT + symbol.value % ALIGNMENT);
        regions.push(Variable { name: symbol.name.to_owned(), space: Space::Global, start, size, initial });
    }
    relocated(".nv.constant4")
}

fn read_kernel(elf: &Elf, symbol: &Symbol, index: usize) -> Option<(Kernel, Code)> {
    /// No GPU has more for a block.
    const MOST_SHARED_BYTES: u64 = 256 << 10;
    let name = symbol.name;
    let words = elf.sections.get(symbol.section)?.bytes.as_chunks().0.iter().enumerate();
    let mut code = Code {
        instructions: words.map(|(at, &word)| decode::decode(u128::from_le_bytes(word), at)).collect(),
        shared_bytes: Some(elf.size_of(&format!(".nv.shared.{name}"))).filter(|&bytes| bytes <= MOST_SHARED_BYTES)?
            as usize,
        launch_bank_bytes: elf.bytes_of(&format!(".nv.constant0.{name}")).len().max(PARAMETERS),
        function_table: elf.bytes_of(&format!(".nv.constant2.{name}")).to_vec(),
        ..Code::default()
    };
    let mut kernel = Kernel {
        name: name.to_owned(),
        parameters: Vec::new(),
        function: index,
        required_block: None,
        max_threads: None,
    };
    let mut parameters = Vec::new();
    for (attribute, mut body) in elf.records(&format!(".nv.info.{name}"))? {
        let mut extents = || Some([body.word()?, body.word()?, body.word()?].map(u64::from));
        match attribute {
            0x05 => kernel.max_threads = Some(extents()?.into_iter().fold(1, u64::saturating_mul)),
            0x10 => kernel.required_block = Some(extents()?),
            0x17 | 0x45 => {
                let [_, place, details] = extents()?.map(|word| word as usize);
                parameters.push((
                    place & 0xffff,
                    PARAMETERS + (place >> 16),
                    if attribute == 0x17 { details >> 18 } else { details & 0xffff },
                ));
            }
            0x4c => code.barriers = body.half()?.into(),
            _ => {}
        }
    }
    parameters.sort_unstable();
    (code.parameter_offsets, kernel.parameters) = parameters.iter().map(|&(_, offset, size)| (offset, size)).unzip();
    parameters.iter().all(|(_, offset, size)| offset + size <= code.launch_bank_bytes).then_some((kernel, code))
}
