// SPDX-License-Identifier: GPL-2.0

//! Formats a report for a terminal, through `Display`, or as an HTML page.

mod chart;
mod html;
mod terminal;

pub use html::render_html;
