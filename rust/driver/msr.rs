// SPDX-License-Identifier: GPL-2.0

//! Access to the IBS MSRs.

use ibs::hw::{Msr, ReadMsr, WriteMsr};
use kernel_ext::{context::IrqsDisabled, x86};

/// The IBS MSRs of the current CPU.
#[derive(Clone, Copy)]
pub(crate) struct IbsMsrs<'a>(pub(crate) IrqsDisabled<'a>);

#[inline]
fn to_handle(msr: Msr) -> x86::msr::Msr {
    // SAFETY: An IBS register can only make the CPU raise NMIs, and the driver writes one only while
    // the built-in driver is unregistered.
    unsafe { x86::msr::Msr::new(msr as u32) }
}

impl ReadMsr for IbsMsrs<'_> {
    #[inline]
    fn read(&self, msr: Msr) -> u64 {
        to_handle(msr).read(self.0)
    }
}

impl WriteMsr for IbsMsrs<'_> {
    #[inline]
    fn write(&self, msr: Msr, value: u64) {
        to_handle(msr).write(self.0, value);
    }
}
