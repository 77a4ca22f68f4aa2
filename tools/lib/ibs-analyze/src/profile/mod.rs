// SPDX-License-Identifier: GPL-2.0

//! Aggregates the records of a recording in one pass, without storing any sample.

mod aggregate;
mod cost;
mod files;
mod object;
mod process;
mod sharing;

pub use aggregate::{Instruction, Profile, HISTOGRAM_BOUNDS};
pub use cost::{divide, Cost, LevelTallies, Tally};
pub use object::Object;
pub use sharing::{SharedLine, LINE_SIZE};
