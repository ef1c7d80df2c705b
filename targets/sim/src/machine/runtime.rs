//! The functions that CUDA's driver provides: `vprintf`, `malloc`, `free` and `__assertfail`.

use super::access::{Access, locate, read, write};
use super::caller::Caller;
use super::{Machine, Result, Turn, stop};
use crate::FailureKind;
use crate::address::Space;
use crate::program::{Call, excerpt};

impl<'p> Caller<'p> for Turn<'_, 'p> {
    fn machine(&mut self) -> &mut Machine<'p> {
        self.machine
    }

    fn peek(&mut self, address: u64, size: usize, lane: usize) -> Result<u64> {
        let (space, address) = locate(Space::Generic, address);
        self.bytes(space, address, size, size, Access::Load, lane).map(|bytes| read(bytes))
    }
}

impl Turn<'_, '_> {
    pub fn call_runtime(&mut self, name: &str, call: &Call, lane: usize) -> Result<()> {
        let arguments: Vec<_> =
            call.arguments.iter().map(|place| read(self.warp.threads[lane].in_frame(place))).collect();
        let result = (self as &mut dyn Caller).run_driver_function(name, &arguments, lane)?;
        write(self.warp.threads[lane].in_frame(&call.result), result);
        Ok(())
    }
}

impl<'p> dyn Caller<'p> + '_ {
    pub fn run_driver_function(&mut self, name: &str, arguments: &[u64], lane: usize) -> Result<u64> {
        Ok(match (name, arguments) {
            ("vprintf", &[format, values]) => self.print(format, values, lane)?,
            ("malloc", &[size]) => self.machine().memory.allocate(size),
            ("free", &[address]) if address == 0 || self.machine().memory.free(address) => 0,
            ("free", _) => {
                return stop(FailureKind::Fault, lane, "`free` is given what is not a live block of the heap");
            }
            ("__assertfail", &[condition, file, line, function, ..]) => {
                let file = self.message_text(file, lane)?;
                let function = self.message_text(function, lane)?;
                let condition = self.message_text(condition, lane)?;
                let message = format!("{file}:{line}: {function}: assertion `{condition}` failed");
                return stop(FailureKind::Trap, lane, message);
            }
            _ => {
                let message = format!("{name} is called, and has no body in this module");
                return stop(FailureKind::Unsupported, lane, message);
            }
        })
    }

    /// The start of a C string, fit for a message.
    fn message_text(&mut self, address: u64, lane: usize) -> Result<String> {
        let bytes = self.string(address, 1000, lane)?;
        Ok(excerpt(&String::from_utf8_lossy(&bytes)))
    }
}
