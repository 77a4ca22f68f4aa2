// SPDX-License-Identifier: GPL-2.0

//! The table of shared cache lines.

use super::data::DataCosts;
use super::rows::MAX_ROW_COUNT;
use super::schema::{CacheLine, LineAccess, Sharing};
use super::symbolizer::{describe_frames, Symbolizer};
use crate::profile::{divide, Profile, SharedLine, LINE_SIZE};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// A line with fewer conflicts may have been handed over once, as a queue entry is.
const MIN_CONFLICT_COUNT: u64 = 3;
/// Sharing is mixed if both kinds have more than this share of the line's samples.
const MAX_MINORITY_SHARE: f64 = 0.1;
const MAX_ACCESS_COUNT: usize = 32;

/// Returns the shared lines, those with the most conflicts first.
pub fn rank_lines(profile: &Profile) -> Vec<&SharedLine> {
    let lines = profile.sharing.shared_lines.values();
    let mut lines = Vec::from_iter(lines.filter(|line| line.conflict_count >= MIN_CONFLICT_COUNT));
    lines.sort_by_key(|line| (Reverse(line.conflict_count), line.location.address));
    lines.truncate(MAX_ROW_COUNT);
    lines
}

/// A byte is truly shared if a thread writes it and more than one thread accesses it.
fn classify_sharing(line: &SharedLine) -> Sharing {
    let mut masks_by_thread = BTreeMap::<u32, u64>::new();
    let mut written_bytes = 0;
    for accessor in line.sample_counts.keys() {
        *masks_by_thread.entry(accessor.thread).or_default() |= accessor.byte_mask();
        if accessor.is_store {
            written_bytes |= accessor.byte_mask();
        }
    }
    let (mut accessed_bytes, mut shared_bytes) = (0, 0);
    for mask in masks_by_thread.into_values() {
        shared_bytes |= accessed_bytes & mask & written_bytes;
        accessed_bytes |= mask;
    }
    let counts = line.sample_counts.iter();
    let shared = counts.filter(|(accessor, _)| accessor.byte_mask() & shared_bytes != 0);
    let shared_count: u64 = shared.map(|(_, count)| count).sum();
    match shared_count as f64 / line.sample_counts.values().sum::<u64>() as f64 {
        share if share <= MAX_MINORITY_SHARE => Sharing::False,
        share if share >= 1.0 - MAX_MINORITY_SHARE => Sharing::True,
        _ => Sharing::Mixed,
    }
}

fn list_accesses(
    profile: &Profile,
    symbolizer: &Symbolizer<'_>,
    line: &SharedLine,
) -> Vec<LineAccess> {
    let mut codes = BTreeMap::new();
    let mut rows = BTreeMap::new();
    for (accessor, count) in &line.sample_counts {
        let instruction = *profile.instructions.key(accessor.instruction);
        let code = (codes.entry(accessor.instruction))
            .or_insert_with(|| describe_frames(&symbolizer.find_frames(instruction)));
        let row = rows
            .entry((accessor.offset, code.clone()))
            .or_insert_with(|| LineAccess {
                offset: accessor.offset,
                code: code.clone(),
                cpus: Vec::new(),
                load_samples: 0,
                store_samples: 0,
            });
        row.cpus.extend(accessor.cpu);
        match accessor.is_store {
            true => row.store_samples += count,
            false => row.load_samples += count,
        }
    }
    let mut rows = Vec::from_iter(rows.into_values());
    for row in &mut rows {
        row.cpus.sort_unstable();
        row.cpus.dedup();
    }
    rows.sort_by_key(|row| Reverse(row.load_samples + row.store_samples));
    rows.truncate(MAX_ACCESS_COUNT);
    rows
}

pub fn describe_line(
    profile: &Profile,
    symbolizer: &Symbolizer<'_>,
    data: &DataCosts,
    line: &SharedLine,
) -> CacheLine {
    let location = line.location;
    let offset_in_line = location.address % LINE_SIZE;
    let name = &data.labels[location.object as usize].1;
    let writers = line
        .sample_counts
        .keys()
        .filter(|accessor| accessor.is_store);
    let writer_cpus = BTreeSet::from_iter(writers.clone().filter_map(|writer| writer.cpu));
    CacheLine {
        address: format!("{:#x}", location.address - offset_in_line),
        object: match (location.position)
            .map(|at| i128::from(at.offset) - i128::from(offset_in_line))
        {
            None | Some(0) => name.clone(),
            Some(offset @ 1..) => format!("{name}, from its offset {offset}"),
            Some(offset) => format!("{name}, which starts at offset {}", -offset),
        },
        sharing: classify_sharing(line),
        writer_cpus: Vec::from_iter(writer_cpus),
        writer_threads: BTreeSet::from_iter(writers.map(|writer| writer.thread)).len(),
        writer_changes: line.writer_change_count,
        samples: line.sample_counts.values().sum(),
        miss_samples: line.misses.sample_count,
        hitm_samples: line.hitm_count,
        latency_share: divide(line.misses.cycles, profile.total.ops.cycles),
        accesses: list_accesses(profile, symbolizer, line),
    }
}
