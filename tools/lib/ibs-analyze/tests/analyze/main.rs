// SPDX-License-Identifier: GPL-2.0

//! Analyzes synthetic recordings whose answers are exact. The VM suites cover real ones.

mod bad_input;
mod figures;
mod heap;
mod program;
mod sharing;
mod symbols;
mod writer;
