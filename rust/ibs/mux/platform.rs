// SPDX-License-Identifier: GPL-2.0

//! What the multiplexer needs from the kernel. Tests implement these traits with fakes.

use super::{event_state::Event, local_atomic::LocalAtomic};
use crate::{
    decode::{DropReason, FilteredRegisters},
    hw::{ReadMsr, WriteMsr},
};

/// The MSRs and the event table of one unit on the current CPU, with interrupts disabled.
pub trait Platform: WriteMsr + Copy {
    /// The atomic type of all state that is shared with NMIs.
    type Atomic: LocalAtomic;
    /// An event that perf has added to the unit.
    type Event: Event<Atomic = Self::Atomic>;

    /// The number of jiffies in a second.
    const HZ: u64;

    /// The maximum delay from the stop of a unit to an NMI that it had raised. The hardware takes
    /// microseconds, but the firmware or a hypervisor can preempt the CPU in between.
    const LATE_NMI_TIMEOUT_JIFFIES: u64;

    /// Returns the mask of indexes that have an event. All are below 32.
    fn used_mask(&self) -> u32;

    /// Returns the event at `index`.
    fn event(&self, index: u32) -> Option<Self::Event>;

    /// Returns `jiffies`, which is never 0.
    fn jiffies(&self) -> u64;

    /// Returns `APERF`, which is never 0.
    fn read_aperf(&self) -> u64;
}

/// What perf requires of an event after its overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OverflowAction {
    /// Keep it running.
    Continue,
    /// Leave it stopped.
    Stop,
}

/// A tagged op or fetch that has passed an event's filters.
pub struct PendingSample {
    /// The control register at the overflow.
    pub ctl: u64,
    /// The value of `PERF_SAMPLE_PERIOD`.
    pub period: u64,
    /// The time stamp counter at the start of the handler.
    pub tsc: u64,
    /// The registers that the filters have read.
    pub registers: FilteredRegisters,
}

/// A [`Platform`] in NMI context.
///
/// From [`output_sample`](Self::output_sample) and [`account_interrupt`](Self::account_interrupt),
/// perf may call back into the multiplexer, for this event and for others.
pub trait NmiPlatform: Platform {
    /// Scratch memory for [`output_sample`](Self::output_sample).
    type SampleStorage: Default;

    /// Returns the time stamp counter, which is never 0.
    fn tsc(&self) -> u64;

    /// Converts a difference of time stamps to nanoseconds.
    fn cycles_to_ns(&self, cycles: u64) -> u64;

    /// Reports to perf how long an overflow took to handle, for `perf_cpu_time_max_percent`.
    fn report_nmi_duration(&self, nanoseconds: u64);

    /// Returns whether the NMI interrupted the kernel.
    fn is_kernel_mode(&self) -> bool;

    /// Returns whether the NMI interrupted a virtual machine, or its entry or exit.
    fn is_guest_mode(&self) -> bool;

    /// Makes perf's frequency controller ignore the next overflow of `event`. It still adjusts the
    /// period at each tick.
    fn skip_frequency_adjustment(&self, event: Self::Event);

    /// Decodes `sample` with [`decode_sample`](crate::decode::decode_sample), and passes it to perf.
    fn output_sample(
        &self,
        event: Self::Event,
        msrs: &impl ReadMsr,
        sample: PendingSample,
        storage: &mut Self::SampleStorage,
    ) -> Result<OverflowAction, DropReason>;

    /// Counts an expired `period` that produced no sample toward perf's throttling.
    fn account_interrupt(&self, event: Self::Event, period: u64) -> OverflowAction;
}
