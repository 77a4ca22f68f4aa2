// SPDX-License-Identifier: GPL-2.0

//! The highest rate of ops that QEMU can reach: its cost is per basic block, and these are long.

#[no_mangle]
#[inline(never)]
pub fn execute_nops(iterations: u64) {
    for _ in 0..iterations {
        // SAFETY: nop has no effect.
        unsafe { std::arch::asm!(".rept 400", "nop", ".endr") };
    }
}
