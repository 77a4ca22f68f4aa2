// SPDX-License-Identifier: GPL-2.0

//! Period-weighted totals of samples.

use crate::input::{Level, Op, MISPREDICTION_CYCLES};
use std::{iter::Sum, ops::AddAssign};

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub sample_count: u64,
    /// The sum of the periods, which estimates the number of ops that the samples stand for.
    pub periods: f64,
    /// The sum of period times latency.
    pub cycles: f64,
}

impl Tally {
    pub fn add_sample(&mut self, period: f64, latency: u32) {
        self.sample_count += 1;
        self.periods += period;
        self.cycles += period * f64::from(latency);
    }

    pub fn mean_latency(&self) -> f64 {
        divide(self.cycles, self.periods)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.sample_count += other.sample_count;
        self.periods += other.periods;
        self.cycles += other.cycles;
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut total = Self::default();
        tallies.for_each(|tally| total += tally);
        total
    }
}

/// Returns 0 if `denominator` is 0.
pub fn divide(numerator: f64, denominator: f64) -> f64 {
    if denominator > 0.0 {
        numerator / denominator
    } else {
        0.0
    }
}

/// Tallies of loads, indexed by [`Level`].
pub type LevelTallies = [Tally; Level::ALL.len()];

/// The totals of one instruction, function or data object, or of the recording.
#[derive(Clone, Default)]
pub struct Cost {
    /// Every sample, with its load latency.
    pub ops: Tally,
    pub loads: LevelTallies,
    pub page_walks: Tally,
    pub mispredictions: Tally,
}

impl Cost {
    pub fn add_op(&mut self, op: &Op) {
        let latency = op.access.map_or(0, |access| access.latency);
        self.ops.add_sample(op.period, latency);
        if op.is_mispredicted {
            (self.mispredictions).add_sample(op.period, MISPREDICTION_CYCLES);
        }
        let Some(access) = op.access else { return };
        if access.is_load {
            self.loads[access.level as usize].add_sample(op.period, latency);
        }
        if let Some(cycles) = access.page_walk_cycles {
            self.page_walks.add_sample(op.period, cycles);
        }
    }

    /// The loads that missed L1. IBS reports no latency for the others.
    pub fn misses(&self) -> Tally {
        self.loads[Level::L2 as usize..].iter().copied().sum()
    }
}

impl AddAssign<&Self> for Cost {
    fn add_assign(&mut self, other: &Self) {
        self.ops += other.ops;
        for (tally, other_tally) in self.loads.iter_mut().zip(other.loads) {
            *tally += other_tally;
        }
        self.page_walks += other.page_walks;
        self.mispredictions += other.mispredictions;
    }
}
