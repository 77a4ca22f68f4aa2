// SPDX-License-Identifier: GPL-2.0

//! Reads a perf.data file as a time-ordered sequence of [`Record`]s.

mod layout;
mod metadata;
mod op;
mod recording;

pub use metadata::Metadata;
pub use op::{Access, Level, Op, MISPREDICTION_CYCLES};
pub use recording::{MapRecord, Record, Recording};
