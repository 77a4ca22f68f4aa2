// SPDX-License-Identifier: GPL-2.0

//! The table by data object.

use super::rows::{compute_figures, group_costs, MAX_ROW_COUNT};
use super::schema::{DataObject, ObjectKind, OffsetRange};
use super::symbolizer::{describe_frames, Symbolizer};
use super::text::{format_size, sanitize_text};
use crate::profile::{divide, Cost, Object, Profile, Tally};
use std::collections::BTreeMap;

const MAX_OFFSET_COUNT: usize = 16;

/// Objects with one label form a row, such as the call stacks of one allocation site.
pub type Label = (ObjectKind, String);

pub struct DataCosts {
    /// Indexed like `Profile::objects`.
    pub labels: Vec<Label>,
    pub objects: Vec<(Label, Cost)>,
    allocation_counts: BTreeMap<String, u64>,
}

fn label_object(profile: &Profile, site_names: &[String], object: Object) -> Label {
    let files = &profile.files;
    let (kind, name) = match object {
        Object::Allocation { site } => (ObjectKind::Allocation, site_names[site as usize].clone()),
        Object::Global { file, symbol } => {
            let name = files
                .load_elf(file)
                .map(|elf| elf.variables.get(symbol).demangle());
            let name = format!("{} ({})", name.unwrap_or_default(), files.base_name(file));
            (ObjectKind::Global, name)
        }
        Object::File { file } => (ObjectKind::Mapping, files.base_name(file)),
        Object::Anonymous { pid, start, end } => {
            let size = format_size(end - start);
            (
                ObjectKind::Mapping,
                format!("[anonymous, {size} at {start:#x}, pid {pid}]"),
            )
        }
        Object::Heap => (ObjectKind::Mapping, "[heap]".into()),
        Object::Stack => (ObjectKind::Stack, "[stack]".into()),
        Object::Kernel => (ObjectKind::Kernel, "[kernel]".into()),
        Object::Unmapped => (ObjectKind::Mapping, "[unrecorded mapping]".into()),
    };
    (kind, sanitize_text(&name))
}

impl DataCosts {
    pub fn collect(profile: &Profile, symbolizer: &Symbolizer<'_>) -> Self {
        let mut site_names = Vec::new();
        let mut allocation_counts = BTreeMap::new();
        for (stack, count) in profile.allocation_sites.entries() {
            let frames = stack.iter().flat_map(|call| symbolizer.find_frames(*call));
            let name = format!("allocated in {}", describe_frames(&Vec::from_iter(frames)));
            *allocation_counts.entry(name.clone()).or_default() += count;
            site_names.push(name);
        }
        let objects = profile.objects.entries().iter();
        let labels: Vec<_> = (objects.clone())
            .map(|(object, _)| label_object(profile, &site_names, *object))
            .collect();
        let costs = objects.map(|(_, object_cost)| &object_cost.cost);
        Self {
            objects: group_costs(labels.iter().cloned().zip(costs)),
            labels,
            allocation_counts,
        }
    }

    pub fn list_objects(&self, profile: &Profile) -> Vec<DataObject> {
        let to_row = |(label, cost): &(Label, Cost)| DataObject {
            kind: label.0,
            name: label.1.clone(),
            allocations: self.allocation_counts.get(&label.1).copied().unwrap_or(0),
            figures: compute_figures(cost, &profile.total),
            offsets: self.list_offsets(profile, label, cost),
        };
        self.objects
            .iter()
            .take(MAX_ROW_COUNT)
            .map(to_row)
            .collect()
    }

    fn list_offsets(&self, profile: &Profile, label: &Label, cost: &Cost) -> Vec<OffsetRange> {
        let mut tallies = BTreeMap::<(u64, u64), Tally>::new();
        let objects = self.labels.iter().zip(profile.objects.entries());
        for (_, (_, object)) in objects.filter(|(other_label, _)| *other_label == label) {
            for (range, tally) in &object.offsets {
                *tallies.entry(*range).or_default() += *tally;
            }
        }
        let to_row = |((offset, length), tally): ((u64, u64), Tally)| OffsetRange {
            offset,
            length,
            label: match length {
                1 => format!("+{offset}"),
                _ => format!("+{offset:#x}..{:#x}", offset.saturating_add(length)),
            },
            latency_share: divide(tally.cycles, cost.ops.cycles),
            samples: tally.sample_count,
        };
        let mut rows: Vec<_> = tallies.into_iter().map(to_row).collect();
        rows.sort_by(|a, b| b.latency_share.total_cmp(&a.latency_share));
        rows.truncate(MAX_OFFSET_COUNT);
        rows
    }
}
