//! The functions that CUDA's driver provides: `vprintf`, `malloc`, `free` and `__assertfail`.

use super::access::{read, write};
use super::memory::{Access, locate};
use super::warp::Turn;
use super::{Result, stop};
use crate::FailureKind;
use crate::address::Space;
use crate::program::{Call, excerpt};

impl Turn<'_, '_> {
    pub fn call_runtime(&mut self, name: &str, call: &Call, lane: usize) -> Result<()> {
        let arguments: Vec<_> =
            call.arguments.iter().map(|place| read(self.warp.threads[lane].in_frame(place))).collect();
        let result = match (name, &arguments[..]) {
            ("vprintf", &[format, values]) => self.print(format, values, lane)?,
            ("malloc", &[size]) => self.machine.memory.allocate(size),
            ("free", &[address]) if address == 0 || self.machine.memory.free(address) => 0,
            ("free", _) => {
                return stop(FailureKind::Fault, lane, "`free` is given what is not a live block of the heap");
            }
            ("__assertfail", &[condition, file, line, function, ..]) => {
                let mut text =
                    |address| self.string(address, 1000, lane).map(|it| excerpt(&String::from_utf8_lossy(&it)));
                let (file, function, condition) = (text(file)?, text(function)?, text(condition)?);
                return stop(
                    FailureKind::Trap,
                    lane,
                    format!("{file}:{line}: {function}: assertion `{condition}` failed"),
                );
            }
            _ => {
                return stop(
                    FailureKind::Unsupported,
                    lane,
                    format!("{name} is called, and has no body in this module"),
                );
            }
        };
        write(self.warp.threads[lane].in_frame(&call.result), result);
        Ok(())
    }

    /// Reads through a generic address, without counting the access.
    pub fn peek(&mut self, address: u64, size: usize, lane: usize) -> Result<u64> {
        let (space, address) = locate(Space::Generic, address);
        self.bytes(space, address, size, size, Access::Load, lane).map(|bytes| read(bytes))
    }

    /// At most `most` bytes of a C string.
    pub fn string(&mut self, address: u64, most: usize, lane: usize) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < most {
            match self.peek(address.wrapping_add(text.len() as u64), 1, lane)? {
                0 => break,
                byte => text.push(byte as u8),
            }
        }
        Ok(text)
    }
}
