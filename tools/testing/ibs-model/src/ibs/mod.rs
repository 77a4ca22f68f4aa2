// SPDX-License-Identifier: GPL-2.0

//! The two IBS units: their control registers, counters and hardware filters.

mod common;
mod fetch;
mod op;

pub use common::TagResult;
pub use fetch::FetchUnit;
pub use op::OpUnit;
