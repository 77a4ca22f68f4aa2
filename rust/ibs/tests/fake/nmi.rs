// SPDX-License-Identifier: GPL-2.0

//! The NMI dispatch of `arch/x86/kernel/nmi.c`.

use super::cpu::{FakeCpu, Observer};
use ibs::{hw::Unit, mux::UnknownNmiCause};

/// Which handler claimed an NMI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NmiResult {
    /// IBS did on the `NMI_LOCAL` list, with this number of handled interrupts.
    Local(u32),
    /// Only another handler did.
    Other,
    /// None did, so it went to the `NMI_UNKNOWN` list.
    Unknown(UnknownNmiCause),
}

impl<O: Observer> FakeCpu<O> {
    /// Delivers an NMI to IBS, after the handlers of other sources have run.
    pub(crate) fn deliver_nmi(&self, is_claimed_by_other: bool) -> NmiResult {
        let multiplexers = self.multiplexers();
        match multiplexers.handle_nmi() {
            0 if is_claimed_by_other => NmiResult::Other,
            0 => NmiResult::Unknown(multiplexers.classify_unknown_nmi(&self.erratum_rate_limit)),
            handled_count => NmiResult::Local(handled_count),
        }
    }

    /// Advances `unit` by `count`, and returns the numbers of MSR reads and writes in its NMIs.
    pub(crate) fn run_with_nmis(&self, unit: Unit, count: u64) -> (u32, u32) {
        self.msr_accesses.take();
        self.run(unit, count, || _ = self.deliver_nmi(false));
        self.msr_accesses.take()
    }
}
