// SPDX-License-Identifier: GPL-2.0

//! The report as one self-contained HTML page.

use super::chart::{draw_histogram, LEVEL_COLORS};
use crate::input::Level;
use crate::report::{format_percent, schema::Report};
use anyhow::Result;
use minijinja::{context, Environment, UndefinedBehavior, Value};

pub fn render_html(report: &Report) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_trim_blocks(true);
    environment.add_filter("percent", format_percent);
    // The extension turns on HTML escaping.
    environment.add_template("page.html", include_str!("page.html"))?;

    let levels = Level::ALL.map(|level| {
        let color = hex::encode(LEVEL_COLORS[level as usize]);
        context! { level, label => level.label(), color }
    });
    let chart = match &*report.histogram {
        [] => String::new(),
        buckets => draw_histogram(buckets)?,
    };
    let values = context! { report, levels, chart => Value::from_safe_string(chart) };
    Ok(environment.get_template("page.html")?.render(values)?)
}
