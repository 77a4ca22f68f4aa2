// SPDX-License-Identifier: GPL-2.0

//! Tells the reader what limits the figures.

use super::code::CodeCosts;
use super::symbolizer::{Binary, Symbolizer};
use super::text::{format_percent, sanitize_text};
use crate::input::Metadata;
use crate::profile::{divide, Object, Profile};
use ibs::hw::Unit;
use perf_events::field;

/// With this many samples, a share has a standard error of up to 5 points.
const MIN_SAMPLE_COUNT: u64 = 100;
/// A smaller share without a name is not mentioned.
const MIN_UNNAMED_SHARE: f64 = 0.05;

pub fn count_lost_samples(profile: &Profile) -> u64 {
    profile.lost_record_count.max(profile.lost_sample_count)
}

pub fn list_notes(
    profile: &Profile,
    metadata: &Metadata,
    symbolizer: &Symbolizer<'_>,
    code: &CodeCosts,
) -> Vec<String> {
    let notes = (describe_sampling(profile, metadata).into_iter())
        .chain(describe_events(profile, metadata))
        .chain(describe_missing_symbols(profile, symbolizer, code))
        .chain(describe_heap(profile));
    notes.map(|note| sanitize_text(&note)).collect()
}

fn has_latency(metadata: &Metadata) -> bool {
    let raw = if metadata.unit == Unit::Op {
        field::RAW
    } else {
        0
    };
    metadata.has_field(field::WEIGHT | field::WEIGHT_STRUCT | raw)
}

fn describe_sampling(profile: &Profile, metadata: &Metadata) -> Vec<String> {
    let mut notes = Vec::new();
    let sample_count = profile.total.ops.sample_count;
    let miss_count = profile.total.misses().sample_count;
    if sample_count < MIN_SAMPLE_COUNT {
        notes.push(format!(
            "Too few samples ({sample_count}) for reliable shares. Record a longer run."
        ));
    } else if miss_count < MIN_SAMPLE_COUNT && has_latency(metadata) {
        notes.push(format!(
            "Too few samples missed L1 ({miss_count} of {sample_count}) for reliable latency \
             shares. Record a longer run."
        ));
    }
    if let count @ 1.. = count_lost_samples(profile) {
        notes.push(format!(
            "{count} samples were lost, so busy phases are underrepresented. Use a longer period."
        ));
    }
    if let count @ 1.. = profile.throttle_count {
        notes.push(format!(
            "The kernel throttled sampling {count} times, so busy phases are underrepresented. \
             Use a longer period, or raise kernel.perf_event_max_sample_rate."
        ));
    }
    if let count @ 1.. = profile.malformed_count {
        notes.push(format!("{count} malformed records were skipped."));
    }
    notes
}

fn describe_events(profile: &Profile, metadata: &Metadata) -> Vec<String> {
    let mut notes = Vec::new();
    if !metadata.ignored_event_names.is_empty() {
        let names = metadata.ignored_event_names.join(", ");
        notes.push(format!("These events are not analyzed: {names}."));
    }
    let remedy = "Record with 'ibstool profile', or add -d -W to perf record.";
    if !has_latency(metadata) {
        notes.push(format!(
            "The samples have no latency, so rows are ranked by period. {remedy}"
        ));
        return notes;
    }
    if metadata.unit == Unit::Fetch {
        return notes;
    }
    if !metadata.has_field(field::DATA_SRC | field::RAW) {
        notes.push(format!("The samples have no data source. {remedy}"));
    }
    if !metadata.has_field(field::RAW | field::BRANCH_STACK) {
        notes.push("Mispredictions were not recorded; they need perf record -R.".into());
    }
    let sample_count = profile.total.ops.sample_count;
    if sample_count > 0 && profile.access_count * 100 >= sample_count * 99 {
        notes.push(
            "Only memory accesses were sampled, so a finding may be a small part of the run time."
                .into(),
        );
    }
    if metadata.ibs_events().any(|event| event.counts_cycles) {
        notes.push(
            "The period counts cycles, which oversamples ops near a stall. cnt_ctl=1 counts ops."
                .into(),
        );
    }
    notes
}

fn describe_missing_symbols(
    profile: &Profile,
    symbolizer: &Symbolizer<'_>,
    code: &CodeCosts,
) -> Vec<String> {
    let total = profile.total.ops;
    let mut notes = Vec::new();
    for (id, cost) in code.functions.iter().filter(|(id, _)| id.symbol.is_none()) {
        let (share, quantity) = match total.cycles > 0.0 {
            true => (cost.ops.cycles / total.cycles, "latency"),
            false => (cost.ops.periods / total.periods, "samples"),
        };
        if share < MIN_UNNAMED_SHARE {
            continue;
        }
        let name = match id.binary {
            Binary::File(file) => profile.files.id(file).path.to_string_lossy().into(),
            binary => symbolizer.format_binary(binary),
        };
        let reason = match (symbolizer.load_symbols(id.binary), id.binary) {
            (Err(reason), _) => reason,
            (Ok(_), Binary::Kernel) => "kallsyms does not list the addresses".into(),
            (Ok(_), _) => "it is stripped; install its debug symbols, or build it with -g".into(),
        };
        let share = format_percent(share);
        notes.push(format!(
            "{share} of the {quantity} is in {name}, without symbols: {reason}."
        ));
    }
    notes
}

fn describe_heap(profile: &Profile) -> Vec<String> {
    let mut notes = Vec::new();
    match &profile.heap_log {
        None => {
            let objects = profile.objects.entries().iter();
            let on_heap = objects
                .filter(|(object, _)| matches!(object, Object::Heap | Object::Anonymous { .. }));
            let cycles = on_heap.map(|(_, object)| object.cost.ops.cycles).sum();
            if divide(cycles, profile.total.ops.cycles) > 0.5 {
                notes.push("'ibstool profile --heap' splits the heap by allocation site.".into());
            }
        }
        Some(Err(error)) => notes.push(format!("The .heap file was not used: {error}.")),
        Some(Ok(log)) if log.has_lost_events() => notes.push(
            "The .heap file is incomplete, because it or the disk was full. Later samples have no \
             allocation site."
                .into(),
        ),
        Some(Ok(_)) => {}
    }
    if let count @ 1.. = profile.heap_library_sample_count {
        notes.push(format!(
            "{count} samples in the allocation tracer are left out."
        ));
    }
    notes
}
