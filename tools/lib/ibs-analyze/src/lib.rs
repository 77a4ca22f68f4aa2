// SPDX-License-Identifier: GPL-2.0

//! Turns the IBS samples of a perf.data file into a report.
//!
//! `input` reads the file, `profile` aggregates it in one pass, `report` names and ranks the
//! totals with the help of `symbols`, and `render` formats the result.
//! Documentation/admin-guide/profile.rst defines each figure.

pub mod heap;
mod input;
mod interner;
mod profile;
mod render;
mod report;
mod symbols;

pub use input::Level;
pub use render::render_html;
pub use report::{sanitize_text, schema::*};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use std::path::Path;

/// Analyzes the perf.data file at `path`. `progress` counts the mebibytes that have been read.
pub fn analyze_file(path: &Path, progress: &ProgressBar) -> Result<Report> {
    let analyze = || {
        let mut recording = input::Recording::open(path)?;
        let mut profile = profile::Profile::new(path);
        recording.read_records(progress, |record| profile.add_record(record))?;
        progress.set_message("reading symbols");
        anyhow::Ok(report::build_report(path, &recording.metadata, &profile))
    };
    analyze().with_context(|| sanitize_text(&path.to_string_lossy()))
}
