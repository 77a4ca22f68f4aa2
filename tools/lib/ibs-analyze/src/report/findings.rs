// SPDX-License-Identifier: GPL-2.0

//! Decides which costs are large enough to report as findings.

use super::schema::{CacheLine, Finding, FindingKind, Sharing};
use super::symbolizer::describe_frames;
use super::{code::CodeCosts, data::DataCosts, text::format_percent};
use crate::input::{Level, MISPREDICTION_CYCLES};
use crate::profile::{divide, Cost, SharedLine, Tally};

pub const MIN_SAMPLE_COUNT: u64 = 20;
/// In cycles per op. A program that is not stalled takes 0.2 to 0.5.
const MIN_COST: f64 = 0.1;
/// Misses overlap, so their summed latency overstates the stall.
const MIN_MEMORY_COST: f64 = 0.25;
/// IBS gives no latency for a store, so a line also counts as contended if its stores have this
/// share of all ops and come from alternating CPUs.
const MIN_STORE_SHARE: f64 = 0.01;
const MIN_WRITER_CHANGES_PER_STORE: f64 = 0.05;
const MIN_WRITER_CHANGE_COUNT: u64 = 10;
/// The assumed cost of a store that takes its line from another CPU.
const TRANSFER_CYCLES: f64 = 50.0;

struct Rule {
    kind: FindingKind,
    title: &'static str,
    select: fn(&Cost) -> Tally,
    min_cost: f64,
    advice: &'static str,
}

const RULES: [Rule; 4] = [
    Rule {
        kind: FindingKind::Dram,
        title: "Loads wait on DRAM",
        select: |cost| cost.loads[Level::Dram as usize],
        min_cost: MIN_MEMORY_COST,
        advice: "Shrink the working set, keep fields that are used together in one cache line, \
                 replace pointer chasing with arrays, or prefetch.",
    },
    Rule {
        kind: FindingKind::RemoteNuma,
        title: "Loads wait on the memory of another NUMA node",
        select: |cost| cost.loads[Level::RemoteDram as usize],
        min_cost: MIN_MEMORY_COST,
        advice: "Initialize the data in the thread that uses it and pin that thread, or run under \
                 'numactl --cpunodebind=N --membind=N'.",
    },
    Rule {
        kind: FindingKind::Tlb,
        title: "Accesses miss the TLB",
        select: |cost| cost.page_walks,
        min_cost: MIN_COST,
        advice: "Use huge pages, with madvise(MADV_HUGEPAGE) or \
                 GLIBC_TUNABLES=glibc.malloc.hugetlb=1, or pack the data into fewer pages.",
    },
    Rule {
        kind: FindingKind::Mispredictions,
        title: "Branches are mispredicted",
        select: |cost| cost.mispredictions,
        min_cost: MIN_COST,
        advice: "Make the branch predictable by sorting or partitioning its input, or replace it \
                 with arithmetic or a conditional move.",
    },
];

pub struct FindingInputs<'a> {
    pub total: &'a Cost,
    pub code: &'a CodeCosts,
    pub data: &'a DataCosts,
    /// The totals and the row of each shared line.
    pub lines: (&'a [&'a SharedLine], &'a [CacheLine]),
    pub has_page_sizes: bool,
}

/// Returns at most one finding for each rule and one for contention, most expensive first.
pub fn list_findings(inputs: &FindingInputs<'_>) -> Vec<Finding> {
    let findings = RULES.iter().filter_map(|rule| apply_rule(rule, inputs));
    let mut findings = Vec::from_iter(findings.chain(find_contention(inputs)));
    findings.sort_by(|a, b| b.cycles_per_op.total_cmp(&a.cycles_per_op));
    findings
}

fn is_significant(tally: Tally, total: &Cost, min_cost: f64) -> bool {
    tally.sample_count >= MIN_SAMPLE_COUNT && divide(tally.cycles, total.ops.periods) >= min_cost
}

/// Describes the row that contributes the most to `tally`.
fn describe_largest<K>(
    rows: &[(K, Cost)],
    rule: &Rule,
    tally: Tally,
    describe: impl Fn(&K) -> String,
) -> Option<String> {
    let parts = rows.iter().map(|(key, cost)| (key, (rule.select)(cost)));
    let (key, part) = parts.max_by(|(_, a), (_, b)| a.cycles.total_cmp(&b.cycles))?;
    let (share, count) = (
        format_percent(part.cycles / tally.cycles),
        part.sample_count,
    );
    (count > 0).then(|| format!("{}: {share} of it, {count} samples", describe(key)))
}

fn apply_rule(rule: &Rule, inputs: &FindingInputs<'_>) -> Option<Finding> {
    let (total, tally) = (inputs.total, (rule.select)(inputs.total));
    if !is_significant(tally, total, rule.min_cost) {
        return None;
    }
    let (count, mean) = (tally.sample_count, tally.mean_latency());
    let op_share = format_percent(tally.periods / total.ops.periods);
    let summary = match rule.kind {
        FindingKind::Tlb => {
            format!("{op_share} of ops need a page walk, of {mean:.0} cycles ({count} samples)")
        }
        FindingKind::Mispredictions => format!(
            "{op_share} of ops are mispredicted branches, at an assumed {MISPREDICTION_CYCLES} \
             cycles each ({count} samples)"
        ),
        _ => format!(
            "{} of load latency, {mean:.0} cycles per load ({count} samples)",
            format_percent(tally.cycles / total.ops.cycles)
        ),
    };
    let code = describe_largest(&inputs.code.lines, rule, tally, |frames| {
        format!("Code: {}", describe_frames(frames))
    });
    let data = describe_largest(&inputs.data.objects, rule, tally, |(_, name)| {
        format!("Data: {name}")
    });
    // The only data that a branch accesses is its target.
    let data = data.filter(|_| rule.kind != FindingKind::Mispredictions);
    let is_on_small_pages = rule.kind == FindingKind::Tlb && inputs.has_page_sizes;
    let suffix = if is_on_small_pages {
        " on 4K pages"
    } else {
        ""
    };
    Some(Finding {
        kind: rule.kind,
        title: format!("{}{suffix}", rule.title),
        cycles_per_op: tally.cycles / total.ops.periods,
        samples: count,
        evidence: [Some(summary), code, data].into_iter().flatten().collect(),
        advice: rule.advice.into(),
    })
}

fn compute_changes_per_store(line: &SharedLine) -> f64 {
    line.writer_change_count as f64 / line.stores.sample_count as f64
}

fn has_alternating_writers(line: &SharedLine) -> bool {
    line.writer_change_count >= MIN_WRITER_CHANGE_COUNT
        && compute_changes_per_store(line) >= MIN_WRITER_CHANGES_PER_STORE
}

/// Sums over the lines, because an array of per-thread counters spans several.
fn find_contention(inputs: &FindingInputs<'_>) -> Option<Finding> {
    let (total, (lines, rows)) = (inputs.total, inputs.lines);
    let misses: Tally = lines.iter().map(|line| line.misses).sum();
    let alternating = lines.iter().filter(|line| has_alternating_writers(line));
    let stores: Tally = alternating.clone().map(|line| line.stores).sum();
    let transfer_count: f64 = alternating
        .map(|line| line.stores.periods * compute_changes_per_store(line))
        .sum();
    if !is_significant(misses, total, MIN_COST)
        && stores.periods < MIN_STORE_SHARE * total.ops.periods
    {
        return None;
    }

    let row = rows.first()?;
    let mut evidence = vec![
        format!(
            "{} samples, in which the writing CPU changes {} times; {} of load latency \
             ({} samples, {} HITM)",
            row.samples,
            row.writer_changes,
            format_percent(row.latency_share),
            row.miss_samples,
            row.hitm_samples
        ),
        format!("Data: {}, in the cache line at {}", row.object, row.address),
    ];
    evidence.extend(
        row.accesses
            .first()
            .map(|access| format!("Code: {}", access.code)),
    );
    let (kind, title, advice) = match row.sharing {
        Sharing::False | Sharing::Mixed => (
            FindingKind::FalseSharing,
            "A cache line is contended: false sharing",
            "The threads use different bytes of the line. Align each thread's data to 64 bytes.",
        ),
        Sharing::True => (
            FindingKind::TrueSharing,
            "A cache line is contended: true sharing",
            "The threads use the same bytes, so padding will not help. Give each thread its own \
             copy and merge them, or update less often.",
        ),
    };
    Some(Finding {
        kind,
        title: title.into(),
        cycles_per_op: misses.cycles.max(transfer_count * TRANSFER_CYCLES) / total.ops.periods,
        samples: row.samples,
        evidence,
        advice: advice.into(),
    })
}
