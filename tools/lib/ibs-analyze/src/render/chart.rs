// SPDX-License-Identifier: GPL-2.0

//! The latency histogram, as SVG.

use crate::input::Level;
use crate::report::schema::Bucket;
use anyhow::Result;
use plotters::prelude::*;

const SIZE: (u32, u32) = (900, 300);
const BAR_MARGIN: u32 = 10;

/// The color of each [`Level`], from the Okabe-Ito palette for color-blind readers.
pub const LEVEL_COLORS: [[u8; 3]; Level::ALL.len()] = [
    [0xf0, 0xe4, 0x42],
    [0x56, 0xb4, 0xe9],
    [0x00, 0x72, 0xb2],
    [0x00, 0x9e, 0x73],
    [0xe6, 0x9f, 0x00],
    [0xcc, 0x79, 0xa7],
    [0x99, 0x99, 0x99],
];

/// `buckets` must not be empty.
pub fn draw_histogram(buckets: &[Bucket]) -> Result<String> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
    let max_share = buckets
        .iter()
        .map(|bucket| bucket.load_share)
        .fold(0.0, f64::max);
    // A segmented range includes its end, and must not be empty.
    let indices = (0..buckets.len().max(2) - 1).into_segmented();
    let mut chart = ChartBuilder::on(&area)
        .margin(10)
        .x_label_area_size(45)
        .y_label_area_size(65)
        .build_cartesian_2d(indices, 0.0..max_share * 1.05)?;
    let format_bucket = |value: &SegmentValue<usize>| match value {
        SegmentValue::CenterOf(index) if *index < buckets.len() => buckets[*index].label.clone(),
        _ => String::new(),
    };
    (chart.configure_mesh().disable_x_mesh())
        .light_line_style(TRANSPARENT)
        .label_style(("sans-serif", 16))
        .x_labels(buckets.len() + 1)
        .x_label_formatter(&format_bucket)
        .x_desc("latency in cycles")
        .y_labels(6)
        .y_label_formatter(&|share| format!("{:.0}%", 100.0 * share))
        .y_desc("share of L1 misses")
        .draw()?;
    for (index, bucket) in buckets.iter().enumerate() {
        let mut bottom = 0.0;
        chart.draw_series(bucket.levels.iter().map(|part| {
            let [red, green, blue] = LEVEL_COLORS[part.level as usize];
            let corners = [
                (SegmentValue::Exact(index), bottom),
                (SegmentValue::Exact(index + 1), bottom + part.share),
            ];
            bottom += part.share;
            let mut bar = Rectangle::new(corners, RGBColor(red, green, blue).filled());
            bar.set_margin(0, 0, BAR_MARGIN, BAR_MARGIN);
            bar
        }))?;
    }
    area.present()?;
    drop((chart, area));
    Ok(svg)
}
