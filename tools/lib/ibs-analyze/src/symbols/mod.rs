// SPDX-License-Identifier: GPL-2.0

//! Finds the recorded binaries on this machine, and reads their symbols and debug information.

mod elf;
mod kernel;
mod source;
mod table;

pub use elf::{Elf, FileId};
pub use kernel::read_kernel_symbols;
pub use source::DebugInfo;
pub use table::SymbolTable;
