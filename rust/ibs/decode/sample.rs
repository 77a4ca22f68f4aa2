// SPDX-License-Identifier: GPL-2.0

//! The parts of a sample that both units share.

use crate::hw::regs::{OpData, OpData3};

/// Why a tagged op or fetch did not become a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DropReason {
    /// It failed a filter other than the latency threshold.
    Filter,
    /// Its latency is below the threshold.
    Latency,
    /// It ran in an excluded mode or context, or would expose a kernel address despite
    /// `exclude_kernel`.
    Privilege,
    /// An erratum makes it invalid.
    Erratum,
    /// The event has reached four times its requested frequency.
    Rate,
}

/// Room for an instruction, and for a conditional branch that is fused with it.
pub const FUSED_CODE_LENGTH: usize = 15 + 6;

/// The maximum number of registers in a raw sample.
pub const MAX_RAW_WORDS: usize = 9;

/// The payload of `PERF_SAMPLE_RAW`, in the layout that `perf report -D` decodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawData {
    /// The CPU's capability bits.
    pub caps: u32,
    /// The registers, with 0 for each that is invalid.
    pub words: [u64; MAX_RAW_WORDS],
    /// The number of registers that the unit has on this CPU.
    pub len: usize,
}

/// The branch types that IBS can distinguish.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchType {
    /// A taken branch other than a return.
    Unknown,
    /// A branch that was not taken, and is therefore conditional.
    Conditional,
    /// A return.
    Return,
}

/// A retired branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BranchEntry {
    /// Its address.
    pub from: u64,
    /// Its target, which is the next instruction if it was not taken.
    pub to: u64,
    /// Whether it was mispredicted.
    pub mispredicted: bool,
    /// Its type.
    pub branch_type: BranchType,
}

/// Receives the fields of one sample. A field that is unknown is not set.
pub trait SampleWriter {
    /// Returns whether a BPF program or a kernel callback receives the sample. Those can read the
    /// data address without `PERF_SAMPLE_ADDR`.
    fn has_overflow_handler(&self) -> bool;

    /// Returns the code at `address`, with 0 for each byte that cannot be read.
    fn read_code(&self, address: u64) -> [u8; FUSED_CODE_LENGTH];

    /// Sets the exact instruction address.
    fn set_ip(&mut self, ip: u64);
    /// Sets the linear address of the access.
    fn set_addr(&mut self, addr: u64);
    /// Sets the physical address of the access.
    fn set_phys_addr(&mut self, addr: u64);
    /// Sets the `perf_mem_data_src`.
    fn set_data_src(&mut self, data_src: u64);
    /// Sets the `perf_sample_weight`.
    fn set_weight(&mut self, weight: u64);
    /// Sets the raw registers.
    fn set_raw(&mut self, raw: RawData);
    /// Sets the branch stack, which has at most one entry.
    fn set_branch(&mut self, branch: Option<BranchEntry>);
}

/// The registers that the filters have read, so that decoding need not read them again.
#[derive(Clone, Copy, Debug, Default)]
pub struct FilteredRegisters {
    pub(super) ip: u64,
    pub(super) data: OpData,
    pub(super) data3: OpData3,
}

/// Returns whether `address` is in the kernel's half of the address space.
#[inline]
pub(super) fn is_kernel_address(address: u64) -> bool {
    (address as i64) < 0
}

/// Returns `reason` as an error unless `condition` is true.
#[inline]
pub(super) fn ensure(condition: bool, reason: DropReason) -> Result<(), DropReason> {
    if condition {
        Ok(())
    } else {
        Err(reason)
    }
}
