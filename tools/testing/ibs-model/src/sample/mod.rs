// SPDX-License-Identifier: GPL-2.0

//! The data registers that describe a tagged op or fetch.

mod fetch;
mod invalid;
mod op;

pub use fetch::{status_bits, Fetch, FetchRegisters};
pub use op::{Access, BranchOutcome, Op, OpRegisters};
