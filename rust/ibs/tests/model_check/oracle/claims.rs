// SPDX-License-Identifier: GPL-2.0

//! The invariants on which NMIs the driver claims.

use super::{ensure, CheckResult, Oracle, UnitRecord};
use crate::fake::{FakeCpu, NmiResult, Observer, JIFFY_NS};
use ibs::{
    hw::Unit,
    mux::{UnknownNmiCause, MAX_NMI_LATENCY_NS},
};

impl Oracle {
    /// Checks which handler claimed an NMI.
    pub fn on_nmi_return<O: Observer>(
        &mut self,
        fake_cpu: &FakeCpu<O>,
        is_raised_by_ibs: bool,
        claim: NmiResult,
    ) -> CheckResult {
        self.in_nmi = false;
        let now = fake_cpu.now.get();
        let overflow_handled = self
            .units
            .iter_mut()
            .map(|unit| u32::from(std::mem::take(&mut unit.overflow_handled)));
        let overflow_handled: u32 = overflow_handled.sum();
        match claim {
            NmiResult::Local(claimed) => {
                self.last_claim_ns = Some(now);
                let is_disarming = self.outer_call.is_some()
                    && self.units.iter().any(|unit| unit.was_running_in_call);
                ensure(
                    claimed == overflow_handled.max(1),
                    "the number of claimed NMIs is wrong",
                )?;
                if overflow_handled == 0 && is_disarming {
                    // Once `En` is clear no further NMI can come, so this one was the last.
                    let mut units = self.units.iter_mut().zip(Unit::ALL).rev();
                    units.find_map(|(counter, unit)| {
                        let is_disabled =
                            counter.was_running_in_call && !fake_cpu.counter(unit).is_enabled();
                        counter.late_nmi_deadline.take_if(|_| is_disabled)
                    });
                } else if overflow_handled == 0 {
                    // A claim during a call need not consume the stop that accounts for it.
                    let consume = |unit: &mut UnitRecord| {
                        unit.late_nmi_deadline
                            .take_if(|_| self.outer_call.is_none())
                            .or(unit.late_nmi_deadline)
                    };
                    let mut deadlines = self.units.iter_mut().rev().map(consume);
                    let valid = deadlines.any(|until| until >= Some(now / JIFFY_NS));
                    ensure(
                        valid,
                        "an NMI was claimed with no overflow and no recent stop",
                    )?;
                }
            }
            NmiResult::Unknown(UnknownNmiCause::AlreadyHandled) => {
                let recent = self
                    .last_claim_ns
                    .is_some_and(|then| now - then <= MAX_NMI_LATENCY_NS);
                ensure(recent, "an NMI was claimed long after the last one")?;
            }
            NmiResult::Unknown(UnknownNmiCause::Erratum1215) => {
                return Err("this CPU has no erratum 1215")
            }
            NmiResult::Unknown(UnknownNmiCause::NotIbs) | NmiResult::Other => {
                ensure(!is_raised_by_ibs, "nobody claimed an NMI of IBS")?
            }
        }
        self.check_quiescent(fake_cpu)
    }
}
