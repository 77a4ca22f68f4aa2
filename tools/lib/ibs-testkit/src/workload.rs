// SPDX-License-Identifier: GPL-2.0

//! Loops with known instructions and addresses, which give the expected contents of a sample.
//!
//! They miss the caches by evicting a line just before they use it, which works whatever the size
//! and the hash of the caches.

use anyhow::{Context, Result};
use std::arch::{asm, global_asm};
use std::{io, ops::Range, ptr};

// Each loop takes the arena, and a count that is not 0. In `steady`, no Zen can fuse the branch with
// the instruction before it, so each instruction is one op.
global_asm!(
    r"
    .macro label name
    .globl ibs_workload_\name
    .hidden ibs_workload_\name
    ibs_workload_\name:
    .endm

    .macro each_page
    mov rcx, rsi
    mov rdx, rdi
2:
    .endm

    .macro next_page
    add rdx, {stride}
    dec rcx
    jnz 2b
    .endm

    .macro evict
    each_page
    movnti [rdx + 32], rax
    clflush [rdx]
    next_page
    mfence
    .endm

    .text
label steady
label steady_load
    movzx eax, byte ptr [rdi + rsi]
    dec rsi
    lea rdx, [rdx + rax + 1]
    jnz ibs_workload_steady
    ret

label mixed
    mov r8, 6364136223846793005
2:
label load
    mov rax, [rdi]
label store
    mov [rdi + 64], rax
label locked
    lock inc qword ptr [rdi + 128]
    prefetcht0 [rdi + 192]
    imul rdx, r8
    inc rdx
label random_test
    test rdx, rdx
label random_branch
    js ibs_workload_taken_target
label fallthrough_target
    nop
label taken_target
    call ibs_workload_leaf
label after_call
    dec rsi
label loop_branch
    jnz 2b
    ret
label leaf
    ret

label load_misses
    evict
    each_page
label missing_load
    mov rax, [rdx]
    next_page
    ret

label store_misses
    evict
    each_page
    mov [rdx], rax
    next_page
    ret

label store_l2_hits
label line_store
    mov [rdi], rax
    add rdi, 64
    dec rsi
    jnz ibs_workload_line_store
    ret

label fetch_misses
    evict
    each_page
    call rdx
    next_page
    ret

    .purgem label
    .purgem each_page
    .purgem next_page
    .purgem evict
    ",
    stride = const STRIDE,
);

extern "C" {
    fn ibs_workload_steady(arena: *mut u8, iterations: usize);
    fn ibs_workload_mixed(arena: *mut u8, iterations: usize, seed: u64);
    fn ibs_workload_load_misses(arena: *mut u8, line_count: usize);
    fn ibs_workload_store_misses(arena: *mut u8, line_count: usize);
    fn ibs_workload_store_l2_hits(arena: *mut u8, line_count: usize);
    fn ibs_workload_fetch_misses(arena: *mut u8, line_count: usize);
}

macro_rules! define_labels {
    ($($(#[$doc:meta])* $name:ident = $symbol:ident,)*) => {
        /// The addresses of instructions in the loops.
        pub mod label {$(
            $(#[$doc])*
            pub fn $name() -> u64 {
                extern "C" {
                    fn $symbol();
                }
                $symbol as usize as u64
            }
        )*}
    };
}

define_labels! {
    /// Reads the arena at the offset in RSI, which counts down from [`super::STEADY_ITERATIONS`].
    steady_load = ibs_workload_steady_load,
    /// Reads the arena's first line.
    load = ibs_workload_load,
    /// Writes its second.
    store = ibs_workload_store,
    /// Increments its third.
    locked = ibs_workload_locked,
    /// Every Zen can fuse this with `random_branch`.
    random_test = ibs_workload_random_test,
    /// Branches to `taken_target`, or falls through to `fallthrough_target`, at random.
    random_branch = ibs_workload_random_branch,
    fallthrough_target = ibs_workload_fallthrough_target,
    taken_target = ibs_workload_taken_target,
    /// Returns to `after_call`.
    leaf = ibs_workload_leaf,
    /// A DEC, which Zen 3 and later can fuse with `loop_branch`.
    after_call = ibs_workload_after_call,
    loop_branch = ibs_workload_loop_branch,
    /// Reads a line that is in no cache.
    missing_load = ibs_workload_missing_load,
    /// Writes consecutive lines of the arena.
    line_store = ibs_workload_line_store,
}

pub const STEADY_ITERATIONS: usize = 4096;

/// The instructions in one run of [`Workload::Steady`].
pub const STEADY_INSTRUCTIONS: u64 = 4 * STEADY_ITERATIONS as u64;

/// Consecutive lines are in different pages and different cache sets.
const STRIDE: usize = 4096 + 64;

/// Larger than any L1 data cache, and much smaller than any L2.
const L2_HIT_SIZE: usize = 128 << 10;

/// More pages than a first-level TLB holds, even if it merges eight into an entry.
pub const TLB_MISS_PAGE_COUNT: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Workload {
    /// Loads that hit, and branches that are predicted.
    Steady,
    /// A load, a store, a locked op, a prefetch, a random branch, a call and a return.
    Mixed,
    /// Streaming stores, then loads that miss every cache and the first-level TLB.
    LoadMisses,
    /// The same with stores.
    StoreMisses,
    /// The same with instruction fetches.
    FetchMisses,
    /// Stores that miss L1 and hit L2, if the arena has at least 32 pages.
    StoreL2Hits,
    Syscalls,
}

/// Lines of memory, each in a page of its own.
struct Arena {
    start: *mut u8,
    line_count: usize,
}

impl Arena {
    /// Each line starts with a `ret`.
    fn new(line_count: usize, protection: i32) -> io::Result<Self> {
        assert!(line_count * STRIDE > STEADY_ITERATIONS);
        let protection = libc::PROT_READ | libc::PROT_WRITE | protection;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: The kernel chooses the address, so no other mapping is replaced.
        let start = unsafe {
            libc::mmap(
                ptr::null_mut(),
                line_count * STRIDE,
                protection,
                flags,
                -1,
                0,
            )
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: This is our mapping. The advice fails only where there are no huge pages.
        unsafe { libc::madvise(start, line_count * STRIDE, libc::MADV_NOHUGEPAGE) };
        let start = start.cast::<u8>();
        for line in 0..line_count {
            // SAFETY: The byte is inside the mapping.
            unsafe { start.add(line * STRIDE).write(0xc3) };
        }
        Ok(Self { start, line_count })
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: This is our mapping, and no loop is running in it.
        unsafe { libc::munmap(self.start.cast(), self.line_count * STRIDE) };
    }
}

/// Runs the loops, and owns their memory.
pub struct WorkloadRunner {
    data: Arena,
    code: Option<Arena>,
    rng: fastrand::Rng,
}

impl WorkloadRunner {
    pub fn new(page_count: usize) -> Result<Self> {
        Ok(Self {
            data: Arena::new(page_count, 0).context("cannot map the data arena")?,
            code: None,
            rng: fastrand::Rng::with_seed(1),
        })
    }

    /// The addresses of the data arena.
    pub fn arena_range(&self) -> Range<u64> {
        let start = self.data.start as u64;
        start..start + (self.data.line_count * STRIDE) as u64
    }

    /// Runs about 10,000 instructions. Only [`Workload::FetchMisses`] allocates, and can fail: a
    /// security module may forbid writable code.
    pub fn run(&mut self, workload: Workload) -> io::Result<()> {
        if workload == Workload::FetchMisses && self.code.is_none() {
            self.code = Some(Arena::new(self.data.line_count, libc::PROT_EXEC)?);
        }
        let &Arena { start, line_count } = match (workload, &self.code) {
            (Workload::FetchMisses, Some(code)) => code,
            _ => &self.data,
        };
        // SAFETY: The loops follow the C calling convention and stay inside the arena. In the code
        // arena, each line keeps the `ret` that it starts with.
        unsafe {
            match workload {
                Workload::Steady => ibs_workload_steady(start, STEADY_ITERATIONS),
                Workload::Mixed => ibs_workload_mixed(start, 1024, self.rng.u64(..)),
                Workload::LoadMisses => ibs_workload_load_misses(start, line_count),
                Workload::StoreMisses => ibs_workload_store_misses(start, line_count),
                Workload::FetchMisses => ibs_workload_fetch_misses(start, line_count),
                Workload::StoreL2Hits => {
                    ibs_workload_store_l2_hits(start, L2_HIT_SIZE.min(line_count * STRIDE) / 64)
                }
                Workload::Syscalls => (0..32).for_each(|_| _ = libc::getppid()),
            }
        }
        Ok(())
    }
}

pub const SPIN_OPS_PER_ITERATION: u64 = 3;

/// The variable that [`spin`] loads.
pub static SPIN_VARIABLE: u64 = 1;

/// Runs about `op_count` instructions, each of which takes one cycle on the model. It needs no arena.
///
/// An iteration is one fetch, has one load and no fused op. RCX counts the iterations down, and R12 points to
/// [`SPIN_VARIABLE`].
pub fn spin(op_count: u64) {
    // SAFETY: It only reads `SPIN_VARIABLE`.
    unsafe {
        asm!(
            ".p2align 5",
            "2: dec rcx",
            "mov rax, [r12]",
            "jnz 2b",
            in("r12") &SPIN_VARIABLE,
            inout("rcx") op_count.div_ceil(SPIN_OPS_PER_ITERATION) => _,
            out("rax") _,
        );
    }
}
