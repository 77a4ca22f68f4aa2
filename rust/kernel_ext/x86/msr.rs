// SPDX-License-Identifier: GPL-2.0

//! Model-specific registers.
//!
//! C header: `arch/x86/include/asm/msr.h`

use crate::{bindings, context::IrqsDisabled};
use core::arch::asm;

/// Emits `instruction` with an exception table entry of type `fixup`, like `_ASM_EXTABLE_TYPE()`.
///
/// If the CPU lacks the register or a bit in it, the kernel logs the fault and a read returns 0.
macro_rules! asm_with_extable {
    ($instruction:literal, $fixup:expr, $($operands:tt)*) => {
        asm!(
            concat!("2: ", $instruction),
            "3:",
            ".pushsection __ex_table, \"aM\", @progbits, 12",
            ".balign 4",
            ".long 2b - ., 3b - ., {fixup}",
            ".popsection",
            fixup = const $fixup,
            $($operands)*,
            options(nostack, preserves_flags),
        )
    };
}

/// Returns `APERF`, the number of cycles that the current CPU has run. It needs
/// [`Feature::AperfMperf`](super::cpuid::Feature::AperfMperf).
#[inline]
pub fn read_aperf(irqs_disabled: IrqsDisabled<'_>) -> u64 {
    const MSR_IA32_APERF: u32 = 0xe8;
    // A read has no effect, and the handle does not escape.
    Msr(MSR_IA32_APERF).read(irqs_disabled)
}

/// A handle that permits reads and writes of the MSR at one address.
#[derive(Clone, Copy)]
pub struct Msr(u32);

impl Msr {
    /// Creates a handle for the MSR at `address`.
    ///
    /// # Safety
    ///
    /// No value written to the register may compromise memory safety, and no other code may rely on
    /// its contents while the handle is in use.
    #[inline]
    pub const unsafe fn new(address: u32) -> Self {
        Self(address)
    }

    /// Reads the current CPU's register.
    #[inline]
    pub fn read(self, _: IrqsDisabled<'_>) -> u64 {
        let (low, high): (u64, u64);
        // SAFETY: The contract of `new` permits the access, and a fault is fixed up. In both cases
        // the upper half of RAX is 0.
        unsafe {
            asm_with_extable!("rdmsr", bindings::EX_TYPE_RDMSR, in("ecx") self.0, out("rax") low, out("rdx") high);
            core::hint::assert_unchecked(low >> 32 == 0);
        }
        low | (high << 32)
    }

    /// Writes the current CPU's register.
    #[inline]
    pub fn write(self, _: IrqsDisabled<'_>, value: u64) {
        // SAFETY: The contract of `new` permits the access, and a fault is fixed up.
        unsafe {
            asm_with_extable!("wrmsr", bindings::EX_TYPE_WRMSR, in("ecx") self.0, in("rax") value, in("rdx") value >> 32);
        }
    }
}
