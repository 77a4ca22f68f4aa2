// SPDX-License-Identifier: GPL-2.0

//! Assembles the report from its tables.

use super::cache_lines::{describe_line, rank_lines};
use super::findings::{list_findings, FindingInputs};
use super::notes::{count_lost_samples, list_notes};
use super::rows::{compute_figures, list_levels};
use super::schema::{Bucket, Report};
use super::{code::CodeCosts, data::DataCosts, symbolizer::Symbolizer, text::sanitize_text};
use crate::input::Metadata;
use crate::profile::{divide, Profile, Tally, HISTOGRAM_BOUNDS};
use ibs::hw::Unit;
use perf_events::field;
use std::path::Path;

pub fn build_report(path: &Path, metadata: &Metadata, profile: &Profile) -> Report {
    let total = &profile.total;
    let symbolizer = Symbolizer::new(profile, metadata);
    let code = CodeCosts::collect(profile, &symbolizer);
    let data = DataCosts::collect(profile, &symbolizer);
    let shared_lines = rank_lines(profile);
    let cache_lines: Vec<_> = (shared_lines.iter())
        .map(|line| describe_line(profile, &symbolizer, &data, line))
        .collect();
    let inputs = FindingInputs {
        total,
        code: &code,
        data: &data,
        lines: (&shared_lines, &cache_lines),
        has_page_sizes: metadata.has_field(field::DATA_PAGE_SIZE),
    };
    let (access_kind, findings) = match metadata.unit {
        Unit::Op => ("load", list_findings(&inputs)),
        Unit::Fetch => ("fetch", Vec::new()),
    };
    Report {
        file: sanitize_text(&path.to_string_lossy()),
        command: metadata.command.as_deref().map(sanitize_text),
        cpu: metadata.cpu_name.as_deref().map(sanitize_text),
        events: Vec::from_iter(
            metadata
                .ibs_events()
                .map(|event| sanitize_text(&event.name)),
        ),
        access_kind,
        lost_samples: count_lost_samples(profile),
        throttle_events: profile.throttle_count,
        allocations: (profile.allocation_sites.entries().iter())
            .map(|(_, count)| count)
            .sum(),
        total: compute_figures(total, total),
        findings,
        notes: list_notes(profile, metadata, &symbolizer, &code),
        functions: code.list_functions(&symbolizer, total),
        lines: code.list_lines(total),
        objects: data.list_objects(profile),
        histogram: list_buckets(profile),
        cache_lines,
    }
}

/// Returns the buckets from the first to the last one that has samples.
fn list_buckets(profile: &Profile) -> Vec<Bucket> {
    let total: Tally = profile.histogram.as_flattened().iter().copied().sum();
    let mut buckets = Vec::new();
    for (index, loads) in profile.histogram.iter().enumerate() {
        let tally: Tally = loads.iter().copied().sum();
        let min_latency = HISTOGRAM_BOUNDS[index];
        buckets.push(Bucket {
            min_latency,
            label: match HISTOGRAM_BOUNDS.get(index + 1) {
                Some(end) => format!("{min_latency}-{}", end - 1),
                None => format!("{min_latency}+"),
            },
            load_share: divide(tally.periods, total.periods),
            latency_share: divide(tally.cycles, total.cycles),
            samples: tally.sample_count,
            levels: list_levels(loads, |level| level.periods / total.periods),
        });
    }
    let last = buckets.iter().rposition(|bucket| bucket.samples > 0);
    buckets.truncate(last.map_or(0, |index| index + 1));
    Vec::from_iter(buckets.into_iter().skip_while(|bucket| bucket.samples == 0))
}
