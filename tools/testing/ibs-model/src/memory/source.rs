// SPDX-License-Identifier: GPL-2.0

//! The levels of the memory hierarchy, and their latencies.

use fastrand::Rng;

/// The data source of an access, nearest first.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub enum Source {
    #[default]
    L1,
    L2,
    L3,
    NearCcx,
    FarCcx,
    Dram,
    RemoteDram,
    Io,
}

impl Source {
    /// Returns a random miss latency for this source, in cycles.
    pub fn random_latency(self, rng: &mut Rng) -> u16 {
        let range = match self {
            Self::L1 => return 0,
            Self::L2 => 8..=14,
            Self::L3 => 35..=60,
            Self::NearCcx => 100..=240,
            Self::FarCcx => 300..=500,
            // The latency tail, from a DRAM refresh or a full queue.
            Self::Dram | Self::RemoteDram if rng.u8(..32) == 0 => 600..=3000,
            Self::Dram => 250..=600,
            Self::RemoteDram => 450..=800,
            Self::Io => 800..=1500,
        };
        rng.u16(range)
    }
}
