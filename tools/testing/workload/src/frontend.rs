// SPDX-License-Identifier: GPL-2.0

//! Instruction fetches that miss: 5 MiB of code, with one jump in each cache line.

#[no_mangle]
#[inline(never)]
fn execute_large_code() {
    // SAFETY: each jump goes to the next, and the last to the end of the block.
    unsafe { std::arch::asm!(".rept 81920", "jmp 2f", ".balign 64", "2:", ".endr") };
}

pub fn run(passes: u64) {
    for _ in 0..passes {
        execute_large_code();
    }
}
