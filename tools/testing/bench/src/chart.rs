// SPDX-License-Identifier: GPL-2.0

//! A bar chart, in SVG, of the instructions of a whole NMI under both drivers.

use crate::scenario::Driver;
use crate::summary::Row;
use std::fmt::{Result, Write};

const SERIES: [(Driver, &str, &str); 2] = [
    (Driver::C, "C driver", "#999999"),
    (Driver::Rust, "amd_ibs", "#0072b2"),
];

const LEFT_MARGIN: f64 = 150.0;
const MAX_BAR_WIDTH: f64 = 440.0;
const TOP_MARGIN: usize = 56;
const BAR_HEIGHT: usize = 13;
const ROW_HEIGHT: usize = 2 * BAR_HEIGHT + 10;

pub fn draw(out: &mut String, cpu: &str, rows: &[&Row<'_>], floor: f64) -> Result {
    let value = |row: &Row<'_>, driver| row.summary(driver).map_or(0.0, |summary| summary.whole);
    let values = rows
        .iter()
        .flat_map(|row| SERIES.map(|(driver, ..)| value(row, driver)));
    let scale = MAX_BAR_WIDTH / values.fold(1.0, f64::max);
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{}" font-family="sans-serif" font-size="12">
<!-- SPDX-License-Identifier: GPL-2.0 -->
<rect width="100%" height="100%" fill="white"/>
<text x="{LEFT_MARGIN}" y="20" font-weight="bold">Instructions of a whole NMI, on an emulated {cpu}</text>"#,
        TOP_MARGIN + ROW_HEIGHT * rows.len() + 20
    )?;
    let mut draw_bar = |x: f64, y: usize, width: f64, color: &str, label: &str| {
        writeln!(
            out,
            r#"<rect x="{x}" y="{y}" width="{width:.1}" height="{BAR_HEIGHT}" fill="{color}"/><text x="{:.1}" y="{}">{label}</text>"#,
            x + width + 4.0,
            y + BAR_HEIGHT - 2
        )
    };
    for (series, (driver, name, color)) in SERIES.into_iter().enumerate() {
        draw_bar(LEFT_MARGIN + 100.0 * series as f64, 30, 13.0, color, name)?;
        for (index, row) in rows.iter().enumerate() {
            let (y, value) = (
                TOP_MARGIN + ROW_HEIGHT * index + BAR_HEIGHT * series,
                value(row, driver),
            );
            draw_bar(LEFT_MARGIN, y, value * scale, color, &format!("{value:.0}"))?;
        }
    }
    for (index, row) in rows.iter().enumerate() {
        let (x, y) = (
            LEFT_MARGIN - 8.0,
            TOP_MARGIN + ROW_HEIGHT * index + BAR_HEIGHT + 4,
        );
        writeln!(
            out,
            r#"<text x="{x}" y="{y}" text-anchor="end">{}</text>"#,
            row.name
        )?;
    }
    let (x, y) = (
        LEFT_MARGIN + floor * scale,
        TOP_MARGIN + ROW_HEIGHT * rows.len(),
    );
    writeln!(
        out,
        r#"<path d="M{x:.1} {}V{y}" stroke="black" stroke-dasharray="4"/><text x="{x:.1}" y="{}" text-anchor="middle">floor, {floor:.0}</text>
</svg>"#,
        TOP_MARGIN - 4,
        y + 12
    )
}
