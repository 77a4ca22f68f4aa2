// SPDX-License-Identifier: GPL-2.0

//! The host tests. They are one program, so that each mutant needs one link.

mod fake;
mod model_check;
mod properties;
mod support;
mod unit;

/// Prints the values of a failed check.
fn print_failure(line: core::fmt::Arguments<'_>) {
    eprintln!("{line}");
}
