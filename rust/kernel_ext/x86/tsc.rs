// SPDX-License-Identifier: GPL-2.0

//! The time stamp counter (TSC), as a clock for NMI handlers.
//!
//! `sched_clock()` is based on the TSC too, but takes many times as many instructions.
//!
//! C header: `arch/x86/include/asm/tsc.h`

use crate::{bindings, context::IrqsDisabled, local64::Local64};
use core::arch::asm;

/// Nanoseconds per cycle, as a fixed-point number with [`CYC2NS_SHIFT`] fractional bits.
static CYC2NS_MUL: Local64 = Local64::new(0);
const CYC2NS_SHIFT: u32 = 16;

/// Reads the current CPU's TSC.
#[inline]
pub fn rdtsc(_: IrqsDisabled<'_>) -> u64 {
    let cycles;
    // SAFETY: Every x86-64 CPU has the instruction, and the kernel may always execute it.
    unsafe {
        asm!("rdtsc", "shl rdx, 32", "or rax, rdx", out("rax") cycles, out("rdx") _, options(nomem, nostack))
    };
    cycles
}

/// Returns the frequency of the TSC in kHz, or 0 if the kernel could not calibrate it.
#[inline]
pub fn tsc_khz() -> u32 {
    // SAFETY: The variable is always valid, and this is the kernel's `READ_ONCE()`.
    unsafe { (&raw const bindings::tsc_khz).read_volatile() }
}

/// Computes the factor for [`cycles_to_ns`], so that an NMI handler need not divide.
pub fn init_cyc2ns() {
    let multiplier = (1_000_000u64 << CYC2NS_SHIFT).checked_div(tsc_khz().into());
    CYC2NS_MUL.store(multiplier.unwrap_or(1 << CYC2NS_SHIFT));
}

/// Converts a TSC difference of up to three days to nanoseconds. Returns 0 before [`init_cyc2ns`].
#[inline]
pub fn cycles_to_ns(cycles: u64) -> u64 {
    cycles.wrapping_mul(CYC2NS_MUL.load()) >> CYC2NS_SHIFT
}
