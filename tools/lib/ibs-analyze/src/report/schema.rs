// SPDX-License-Identifier: GPL-2.0

//! The report. The field names are the JSON keys.
//!
//! A share is from 0 to 1 and is weighted by period; a field named `samples` is a plain count.
//! Every string has been through `sanitize_text`.

use crate::input::Level;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    pub file: String,
    pub command: Option<String>,
    pub cpu: Option<String>,
    pub events: Vec<String>,
    /// `load`, or `fetch` for a recording of `ibs_fetch`.
    pub access_kind: &'static str,
    pub lost_samples: u64,
    pub throttle_events: u64,
    /// The number of allocations in the heap log.
    pub allocations: u64,
    pub total: Figures,
    pub findings: Vec<Finding>,
    /// Limits of the recording that affect the figures.
    pub notes: Vec<String>,
    pub functions: Vec<Function>,
    pub lines: Vec<SourceLine>,
    pub objects: Vec<DataObject>,
    pub histogram: Vec<Bucket>,
    pub cache_lines: Vec<CacheLine>,
}

#[derive(Serialize)]
pub struct Figures {
    /// Of the load latency of the whole recording.
    pub latency_share: f64,
    /// Of all sampled ops.
    pub sample_share: f64,
    pub samples: u64,
    /// The samples behind `latency_share`: loads that missed L1.
    pub miss_samples: u64,
    /// Of those loads, in cycles.
    pub mean_latency: f64,
    /// The levels that have samples, nearest first.
    pub levels: Vec<LevelFigures>,
}

#[derive(Serialize)]
pub struct LevelFigures {
    pub level: Level,
    /// Of the enclosing row's latency or, in a [`Bucket`], of all loads that missed L1.
    pub share: f64,
    pub samples: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Dram,
    RemoteNuma,
    Tlb,
    FalseSharing,
    TrueSharing,
    Mispredictions,
}

#[derive(Serialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub title: String,
    /// The estimated cost per sampled op, by which the findings are ranked.
    pub cycles_per_op: f64,
    pub samples: u64,
    pub evidence: Vec<String>,
    pub advice: String,
}

#[derive(Serialize)]
pub struct Function {
    pub name: String,
    pub binary: String,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Frame {
    pub function: String,
    /// `file:line` without the directory or, with no debug information, `binary+address`.
    pub location: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Serialize)]
pub struct SourceLine {
    /// Innermost first; all but the last are inlined.
    pub frames: Vec<Frame>,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ObjectKind {
    Allocation,
    Global,
    Stack,
    Mapping,
    Kernel,
}

#[derive(Serialize)]
pub struct DataObject {
    pub kind: ObjectKind,
    pub name: String,
    /// The number of allocations from the site, or 0.
    pub allocations: u64,
    #[serde(flatten)]
    pub figures: Figures,
    /// For an allocation or a global: the offsets with the most latency.
    pub offsets: Vec<OffsetRange>,
}

#[derive(Serialize)]
pub struct OffsetRange {
    pub offset: u64,
    /// 1 for an exact offset.
    pub length: u64,
    pub label: String,
    /// Of the object's latency.
    pub latency_share: f64,
    pub samples: u64,
}

#[derive(Serialize)]
pub struct Bucket {
    pub min_latency: u32,
    pub label: String,
    /// Of the loads that missed L1.
    pub load_share: f64,
    pub latency_share: f64,
    pub samples: u64,
    pub levels: Vec<LevelFigures>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sharing {
    /// The threads use different bytes.
    False,
    True,
    Mixed,
}

#[derive(Serialize)]
pub struct CacheLine {
    pub address: String,
    /// The data object, with the line's offset in it if that is known.
    pub object: String,
    pub sharing: Sharing,
    /// Empty if the samples have no CPU field.
    pub writer_cpus: Vec<u32>,
    pub writer_threads: usize,
    /// How often consecutive store samples came from different CPUs.
    pub writer_changes: u64,
    pub samples: u64,
    pub miss_samples: u64,
    pub hitm_samples: u64,
    pub latency_share: f64,
    pub accesses: Vec<LineAccess>,
}

#[derive(Serialize)]
pub struct LineAccess {
    pub offset: u8,
    pub code: String,
    pub cpus: Vec<u32>,
    pub load_samples: u64,
    pub store_samples: u64,
}
