//! Runs a kernel as LLVM's language reference defines it, with poison, undef and undefined behaviour. It shares no
//! code with the compiler, and reads the IR's text itself.
//!
//! Threads run one after another, from one barrier or warp operation to the next. So it finds no race, and it does
//! not check `noalias`.

mod access;
mod compute;
mod execute;
mod float;
mod integer;
mod memory;
mod parse;
mod tests;
mod types;
mod value;

use execute::{Machine, Stop};
pub use memory::Byte;
use value::{Scalar, Value};

/// Each buffer is aligned so.
const BUFFER_ALIGN: u64 = 256;

pub enum Argument {
    Number(u64),
    Pointer { buffer: usize, offset: usize },
}

/// Runs `@kernel` on one warp, and gives what it leaves in the buffers. The error is undefined behaviour.
pub fn interpret(text: &str, threads: usize, buffers: &[&[u8]], arguments: &[Argument]) -> Result<Vec<Byte>, String> {
    let module = parse::module(text);
    let mut machine = Machine::new(&module);
    let allocate =
        |bytes: &&[u8]| machine.memory.allocate(bytes.iter().copied().map(Byte::new).collect(), BUFFER_ALIGN);
    let addresses: Vec<_> = buffers.iter().map(allocate).collect();
    let value = |argument: &Argument| match *argument {
        Argument::Number(number) => vec![Scalar::new(number)],
        Argument::Pointer { buffer, offset } => vec![Scalar::new(addresses[buffer] + offset as u64)],
    };
    let enter = |thread| machine.enter("@kernel", arguments.iter().map(value).collect(), thread);
    let mut frames = (0..threads).map(enter).collect::<Result<Vec<_>, _>>()?;
    loop {
        let mut waiting = Vec::new();
        for frame in &mut frames {
            if let Stop::Waiting(call, arguments) = machine.run(frame)? {
                waiting.push((call, arguments));
            }
        }
        let Some(&(call, _)) = waiting.first() else { break };
        if waiting.len() < threads || waiting.iter().any(|(other, _)| !std::ptr::eq(*other, call)) {
            return Err(format!("only some threads come to{}", call.line));
        }
        let arguments: Vec<_> = waiting.into_iter().map(|(_, arguments)| arguments.concat()).collect();
        for (thread, frame) in frames.iter_mut().enumerate() {
            frame.resume(meet(call.callee, &arguments, thread)?);
        }
    }
    let mut bytes = Vec::new();
    for (address, buffer) in addresses.into_iter().zip(buffers) {
        bytes.extend(machine.memory.read(address, buffer.len() as u64, 1)?);
    }
    Ok(bytes)
}

/// What one thread gets from a call that all make together. `arguments` has those of each thread.
fn meet(callee: &str, arguments: &[Value], thread: usize) -> Result<Value, String> {
    Ok(match callee {
        "@llvm.nvvm.barrier0" => Vec::new(),
        "@llvm.nvvm.shfl.sync.idx.i32" => {
            vec![arguments[arguments[thread][2].defined("the lane")? as usize][1].clone()]
        }
        "@llvm.nvvm.vote.ballot.sync" => {
            let votes = arguments.iter().enumerate().map(|(lane, its)| Ok(its[1].defined("the vote")? << lane));
            vec![Scalar::new(votes.sum::<Result<u64, String>>()?)]
        }
        _ => panic!("{callee} is not interpreted"),
    })
}
