//! What the driver's functions need of the warp that calls them, be it of PTX or of machine code.

use super::{Machine, Result};

pub trait Caller<'p> {
    fn machine(&mut self) -> &mut Machine<'p>;

    /// Reads through a generic address, without counting the access.
    fn peek(&mut self, address: u64, size: usize, lane: usize) -> Result<u64>;
}

impl<'p> dyn Caller<'p> + '_ {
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
