// SPDX-License-Identifier: GPL-2.0

//! Text and JSON output, and progress bars.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::{Serialize, Serializer};
use std::fmt::{self, Display};
use std::io::{self, Write};

/// The result of a command, printable as text or as JSON.
pub trait CommandOutput: Display + Serialize {
    /// Whether the exit status is 0.
    fn is_success(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    pub fn render(self, output: &impl CommandOutput) -> Result<String> {
        Ok(match self {
            Self::Text => output.to_string(),
            Self::Json => serde_json::to_string_pretty(output)? + "\n",
        })
    }

    /// Prints `output` to stdout, and returns [`CommandOutput::is_success`].
    pub fn print(self, output: &impl CommandOutput) -> Result<bool> {
        io::stdout().write_all(self.render(output)?.as_bytes())?;
        Ok(output.is_success())
    }
}

/// A 64-bit value. It is a string in JSON, whose readers often keep only 53 bits of a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hex(pub u64);

impl Display for Hex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Writes one line for each of `values`. The first line has `label` in its left column.
pub fn write_rows<T: Display>(
    f: &mut fmt::Formatter<'_>,
    mut label: &str,
    values: impl IntoIterator<Item = T>,
) -> fmt::Result {
    for value in values {
        writeln!(f, "{label:<16} {value}")?;
        label = "";
    }
    Ok(())
}

/// Creates a progress bar on stderr. It is hidden unless stderr is a terminal.
pub fn create_progress_bar(title: &'static str, step_count: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} [{bar:24}] {pos}/{len} {wide_msg}");
    ProgressBar::new(step_count)
        .with_style(style.expect("the template is valid").progress_chars("=> "))
        .with_prefix(title)
        .with_finish(ProgressFinish::AndClear)
}
