// SPDX-License-Identifier: GPL-2.0

//! The tables by function and by source line.

use super::rows::{compute_figures, group_costs, MAX_ROW_COUNT};
use super::schema::{Frame, Function, SourceLine};
use super::symbolizer::{FunctionId, Symbolizer};
use crate::profile::{Cost, Profile};

pub struct CodeCosts {
    pub functions: Vec<(FunctionId, Cost)>,
    pub lines: Vec<(Vec<Frame>, Cost)>,
}

impl CodeCosts {
    pub fn collect(profile: &Profile, symbolizer: &Symbolizer<'_>) -> Self {
        let instructions = profile.instructions.entries().iter();
        let functions =
            (instructions.clone()).map(|(at, cost)| (symbolizer.find_function(*at), cost));
        let lines = instructions.map(|(at, cost)| (symbolizer.find_frames(*at), cost));
        Self {
            functions: group_costs(functions),
            lines: group_costs(lines),
        }
    }

    pub fn list_functions(&self, symbolizer: &Symbolizer<'_>, total: &Cost) -> Vec<Function> {
        let to_row = |(id, cost): &(FunctionId, Cost)| Function {
            name: symbolizer.format_function(*id),
            binary: symbolizer.format_binary(id.binary),
            figures: compute_figures(cost, total),
        };
        self.functions.iter().map(to_row).collect()
    }

    pub fn list_lines(&self, total: &Cost) -> Vec<SourceLine> {
        let to_row = |(frames, cost): &(Vec<Frame>, Cost)| SourceLine {
            frames: frames.clone(),
            figures: compute_figures(cost, total),
        };
        self.lines.iter().take(MAX_ROW_COUNT).map(to_row).collect()
    }
}
