// SPDX-License-Identifier: GPL-2.0

//! Estimates how fast the counters advance, to convert a frequency to a period.

use super::{
    counter::Counter,
    cpu_info::{Cap, CpuInfo},
    regs::{OpCtl, WriteMsr},
    unit::Unit,
};
use core::hint::black_box;

/// The clock is measured this many times, and the highest result counts. An SMI or a hypervisor
/// that preempts the CPU only lowers a result.
const MEASUREMENT_COUNT: u32 = 16;

/// The length of the loop that each measurement times, which takes some 10 microseconds.
const ITERATION_COUNT: u32 = 8192;

/// The core clock and the rate of the time stamp counter, in kilohertz.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockRates {
    /// The core clock when the module was loaded.
    pub core_khz: u64,
    /// The time stamp counter.
    pub tsc_khz: u64,
}

impl ClockRates {
    /// Measures the core clock of the current CPU with the op counter, which must be unused.
    pub fn measure(
        cpu: &CpuInfo,
        msrs: &impl WriteMsr,
        tsc_khz: u64,
        rdtsc: impl Fn() -> u64,
    ) -> Self {
        if !(Unit::Op.is_supported(cpu) && cpu.has_cap(Cap::RdWrOpCnt)) {
            return Self {
                core_khz: tsc_khz,
                tsc_khz,
            };
        }
        let counter = Counter::new(Unit::Op, cpu);
        // The loop is far shorter than this period, so there is no NMI.
        let ctl = OpCtl(Unit::Op.encode_counts(counter.max_period, 0)).with_en(true);
        let measure_once = |_| {
            let start_tsc = rdtsc();
            counter.start(Unit::Op, msrs, ctl.0, 0);
            for iteration in 0..ITERATION_COUNT {
                black_box(iteration);
            }
            let cycles = OpCtl::read(msrs).cur_cnt();
            counter.reset(Unit::Op, msrs);
            cycles
                .saturating_mul(tsc_khz)
                .checked_div(rdtsc().wrapping_sub(start_tsc))
        };
        let core_khz = (0..MEASUREMENT_COUNT).filter_map(measure_once).max();
        Self {
            core_khz: core_khz.filter(|khz| *khz != 0).unwrap_or(tsc_khz),
            tsc_khz,
        }
    }

    /// Returns the expected counts per second of `unit` on a busy CPU.
    ///
    /// The rates of ops and fetches depend on the program. These assume one op in each cycle and
    /// one fetch in four.
    pub fn estimate_count_rate(&self, unit: Unit, is_counting_ops: bool) -> u64 {
        let khz = match unit {
            Unit::Fetch => self.core_khz / 4,
            Unit::Op if is_counting_ops => self.core_khz,
            // A core that was measured in a low P-state can later run at the TSC's rate or above.
            Unit::Op => self.core_khz.max(self.tsc_khz / 4),
        };
        khz.saturating_mul(1000)
    }
}
