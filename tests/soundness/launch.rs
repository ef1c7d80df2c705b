//! Launching a random kernel, on the interpreter and on the simulator.

use fastrand::Rng;
use heddle::run::{Argument, Device, Launch, Module};

use crate::generator::{STRIDE, THREADS};
use crate::interpreter::{self, Byte};

const BUFFER: usize = THREADS * STRIDE;

/// What a kernel is launched with.
pub struct Data {
    /// The buffers of `%a`, `%out` and `%in`.
    memory: Vec<u8>,
    overlap: usize,
    pub count: u32,
    wide: u64,
}

impl Data {
    pub fn new(random: &mut Rng, overlap: usize) -> Self {
        let word = |_| match random.u32(..6) {
            0 => 0,
            1 => random.i32(-3..12) as u32,
            2 => random.choice([u32::MAX, 1 << 31, u32::MAX >> 1]).unwrap(),
            3 => (random.f32() * 20.0 - 10.0).to_bits(),
            _ => random.u32(..),
        };
        let memory = (0..3 * BUFFER / 4).map(word).flat_map(u32::to_le_bytes).collect();
        Self { memory, overlap, count: random.u32(..40), wide: (random.i64(..) >> random.u32(..64)) as u64 }
    }

    /// The memory that the kernel must leave. Nearly all of it has to be defined, or little would be checked.
    pub fn interpret(&self, text: &str) -> Result<Vec<Byte>, String> {
        use interpreter::Argument::{Number, Pointer};
        let pointers = [(0, 0), (0, self.overlap), (1, 0), (2, 0)].map(|(buffer, offset)| Pointer { buffer, offset });
        let arguments: Vec<_> = pointers.into_iter().chain([self.count.into(), self.wide].map(Number)).collect();
        let memory =
            interpreter::interpret(text, THREADS, &self.memory.chunks(BUFFER).collect::<Vec<_>>(), &arguments)?;
        // Only the padding of a type such as `i13` is left open.
        match memory.iter().position(|byte| byte.poisoned != 0 || byte.undefined == 0xFF) {
            Some(at) => Err(format!("byte {at} of the buffers is left undefined")),
            None => Ok(memory),
        }
    }

    /// The memory that the compiled kernel leaves.
    pub fn run(&self, ptx: &str) -> Result<Vec<u8>, String> {
        self.launch(&Module::parse("kernel.ptx", &with_stale_cache(ptx)).map_err(|failure| failure.to_string())?)
    }

    pub fn run_cubin(&self, cubin: &[u8]) -> Result<Vec<u8>, String> {
        self.launch(&Module::load("kernel.cubin", cubin).map_err(|failure| failure.to_string())?)
    }

    fn launch(&self, module: &Module) -> Result<Vec<u8>, String> {
        let mut launch = Launch::new("kernel", [1; 3], [THREADS as u32, 1, 1]);
        launch.device = Device::Simulator;
        launch.step_limit = 5_000_000;
        // Each buffer is followed by a copy, which stands for the read-only cache.
        let mut buffers: Vec<_> = self.memory.chunks(BUFFER).map(|buffer| buffer.repeat(2)).collect();
        let mut arguments: Vec<_> = buffers.iter_mut().map(|buffer| Argument::Buffer(buffer)).collect();
        arguments.insert(1, Argument::Pointer { buffer: 0, offset: self.overlap });
        arguments.extend([self.count.to_le_bytes().into(), self.wide.to_le_bytes().into()].map(Argument::Value));
        module.launch(&launch, &mut arguments).map_err(|failure| failure.to_string())?;
        if buffers.iter().zip(self.memory.chunks(BUFFER)).any(|(buffer, first)| buffer[BUFFER..] != *first) {
            return Err("it writes past the end of a buffer".to_owned());
        }
        Ok(buffers.iter().flat_map(|buffer| &buffer[..BUFFER]).copied().collect())
    }
}

pub fn compare(expected: &[Byte], found: &[u8]) -> Result<(), String> {
    let Some(at) = expected.iter().zip(found).position(|(byte, &found)| !byte.allows(found)) else { return Ok(()) };
    let buffer = ["%a", "%out", "%in"][at / BUFFER];
    Err(format!("byte {} of {buffer} is {}, and should be {}", at % BUFFER, found[at], expected[at].bits))
}

/// A load through the read-only cache need not see the kernel's own writes. On the simulator it would, so it is sent
/// to the copy that follows its buffer.
fn with_stale_cache(ptx: &str) -> String {
    let mut pieces = ptx.split("ld.global.nc");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (load, rest) = piece.split_once(']').expect("a load has an address");
        let (start, offset) = load.split_once('+').unwrap_or((load, "0"));
        text += &format!("ld.global.nc{start}+{}]{rest}", offset.parse::<i64>().unwrap() + BUFFER as i64);
    }
    text
}
