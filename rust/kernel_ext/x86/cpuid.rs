// SPDX-License-Identifier: GPL-2.0

//! CPU identification.
//!
//! C header: `arch/x86/include/asm/cpufeature.h`

use crate::bindings;
use core::arch::x86_64::__cpuid;

/// An `X86_FEATURE_*` flag.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Feature {
    /// The registers `APERF` and `MPERF`.
    AperfMperf = bindings::X86_FEATURE_APERFMPERF,
    /// AMD Instruction-Based Sampling.
    Ibs = bindings::X86_FEATURE_IBS,
}

/// Returns whether the kernel detected `feature` and `clearcpuid=` did not disable it.
pub fn boot_cpu_has(feature: Feature) -> bool {
    // SAFETY: The helper accepts any number.
    unsafe { bindings::boot_cpu_has(feature as u32) }
}

/// Returns the boot CPU's family and model.
pub fn family_and_model() -> (u32, u32) {
    // SAFETY: These read data that is constant after boot.
    unsafe { (bindings::boot_cpu_family(), bindings::boot_cpu_model()) }
}

/// Returns EAX of the extended CPUID `leaf`, or 0 if the CPU lacks that leaf.
pub fn extended_cpuid_eax(leaf: u32) -> u32 {
    const MAX_EXTENDED_LEAF: u32 = 0x8000_0000;
    // SAFETY: Every x86-64 CPU has the CPUID instruction.
    let cpuid_eax = |leaf| unsafe { __cpuid(leaf) }.eax;
    if leaf <= cpuid_eax(MAX_EXTENDED_LEAF) {
        cpuid_eax(leaf)
    } else {
        0
    }
}
