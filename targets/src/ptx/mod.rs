//! PTX: instruction selection, the ABI and the printer.
