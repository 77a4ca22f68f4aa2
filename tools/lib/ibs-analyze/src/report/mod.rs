// SPDX-License-Identifier: GPL-2.0

//! Names and ranks the totals of a profile.

mod build;
mod cache_lines;
mod code;
mod data;
mod findings;
mod notes;
mod rows;
pub mod schema;
mod symbolizer;
mod text;

pub use build::build_report;
pub use text::{format_percent, sanitize_text};
