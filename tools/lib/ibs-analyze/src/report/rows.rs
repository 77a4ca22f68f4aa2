// SPDX-License-Identifier: GPL-2.0

//! What the tables have in common: grouping, ranking and shares.

use super::schema::{Figures, LevelFigures};
use crate::input::Level;
use crate::profile::{divide, Cost, LevelTallies, Tally};
use std::collections::BTreeMap;

/// The length of each table but that of the functions, which is complete.
pub const MAX_ROW_COUNT: usize = 100;

/// Adds up the costs with equal keys. Sorts by latency, then by period, in descending order.
pub fn group_costs<'a, K: Ord>(costs: impl Iterator<Item = (K, &'a Cost)>) -> Vec<(K, Cost)> {
    let mut groups = BTreeMap::<K, Cost>::new();
    for (key, cost) in costs {
        *groups.entry(key).or_default() += cost;
    }
    let mut rows = Vec::from_iter(groups);
    rows.sort_by(|(_, a), (_, b)| {
        (b.ops.cycles.total_cmp(&a.ops.cycles)).then(b.ops.periods.total_cmp(&a.ops.periods))
    });
    rows
}

pub fn list_levels(loads: &LevelTallies, share: impl Fn(&Tally) -> f64) -> Vec<LevelFigures> {
    (Level::ALL.into_iter().zip(loads))
        .filter(|(_, tally)| tally.sample_count > 0)
        .map(|(level, tally)| LevelFigures {
            level,
            share: share(tally),
            samples: tally.sample_count,
        })
        .collect()
}

pub fn compute_figures(cost: &Cost, total: &Cost) -> Figures {
    let misses = cost.misses();
    Figures {
        latency_share: divide(cost.ops.cycles, total.ops.cycles),
        sample_share: divide(cost.ops.periods, total.ops.periods),
        samples: cost.ops.sample_count,
        miss_samples: misses.sample_count,
        mean_latency: misses.mean_latency(),
        levels: list_levels(&cost.loads, |tally| divide(tally.cycles, cost.ops.cycles)),
    }
}
