// SPDX-License-Identifier: GPL-2.0

//! Pairs of functions with identical code, each call of which executes one batch of an operation.
//!
//! Because the code is identical, the two functions' shares of any event equal their shares of the
//! calls. The batches are in assembly, so that the compiler cannot change the mix of ops.

use std::arch::asm;

/// The number of bytes that a batch may access, starting at `address`.
pub const BATCH_BYTES: usize = 256 * 4096;

/// Executes one batch. `random_bits` decides the direction of its branches.
///
/// # Safety
///
/// `address` must be valid for reads and writes of `BATCH_BYTES` bytes.
pub type Batch = unsafe fn(address: *mut u8, random_bits: u64);

pub struct Operation {
    pub name: &'static str,
    pub description: &'static str,
    /// How far `address` advances between batches, in bytes.
    pub address_increment: usize,
    /// Called back to back.
    pub reference: Batch,
    /// Called according to the pattern under test.
    pub patterned: Batch,
}

/// Defines a `Batch` whose assembly has `address` in rdi and `random_bits` in rsi.
macro_rules! define_batch {
    ($function:ident, $($line:literal),+) => {{
        #[no_mangle]
        #[inline(never)]
        unsafe fn $function(address: *mut u8, random_bits: u64) {
            // SAFETY: every batch accesses only the first `BATCH_BYTES` bytes at `address`, and
            // changes only the declared registers.
            unsafe {
                // The function's name prevents LLVM from merging the two copies.
                asm!(concat!("/* ", stringify!($function), " */"), $($line),+,
                     inout("rdi") address => _, inout("rsi") random_bits => _, out("rax") _);
            }
        }
        $function
    }};
}

macro_rules! define_operation {
    ($name:literal, $description:literal, $address_increment:expr,
     $reference:ident, $patterned:ident, $($line:literal),+) => {
        Operation {
            name: $name,
            description: $description,
            address_increment: $address_increment,
            reference: define_batch!($reference, $($line),+),
            patterned: define_batch!($patterned, $($line),+),
        }
    };
}

/// The strides map all accesses to a fraction of the cache sets, so that few lines exceed the
/// capacity of the model's caches. The basic blocks are short, because QEMU delivers an NMI only
/// between blocks, and the IBS counter is stopped until then.
#[rustfmt::skip]
pub static OPERATIONS: [Operation; 7] = [
    define_operation!("miss", "256 loads that miss every cache", 256 * 512,
        reference_misses, patterned_misses,
        "mov esi, 256", "2:", "mov rax, [rdi]", "add rdi, 512", "dec esi", "jnz 2b"),
    define_operation!("load", "256 loads that miss every cache, each followed by 15 that hit L1", 256 * 512,
        reference_loads, patterned_loads,
        "mov esi, 256", "2:", ".rept 16", "mov rax, [rdi]", ".endr", "add rdi, 512", "dec esi", "jnz 2b"),
    define_operation!("tlb-miss", "256 loads that miss the L1 TLB", 0,
        reference_tlb_misses, patterned_tlb_misses,
        "mov esi, 256", "2:", "mov rax, [rdi]", "add rdi, 4096", "dec esi", "jnz 2b"),
    define_operation!("store", "256 stores", 0,
        reference_stores, patterned_stores,
        "mov esi, 32", "2:", ".rept 8", "mov [rdi], rsi", ".endr", "dec esi", "jnz 2b"),
    define_operation!("locked", "256 locked additions", 0,
        reference_locked, patterned_locked,
        "mov esi, 32", "2:", ".rept 8", "lock add [rdi], rsi", ".endr", "dec esi", "jnz 2b"),
    define_operation!("branch", "64 branches, each taken with probability 0.5", 0,
        reference_branches, patterned_branches,
        ".rept 64", "shr rsi, 1", "jc 2f", "nop", "2:", ".endr"),
    define_operation!("fetch", "256 instruction fetches that miss L1, L2 and the L1 TLB", 0,
        reference_fetches, patterned_fetches,
        ".rept 256", "jmp 2f", ".balign 4096", "2:", ".endr"),
];
