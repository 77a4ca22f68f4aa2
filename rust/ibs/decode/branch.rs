// SPDX-License-Identifier: GPL-2.0

//! Decodes a tagged branch to a branch record.

use super::sample::{is_kernel_address, BranchEntry, BranchType, SampleWriter, FUSED_CODE_LENGTH};
use crate::{
    config::EventConfig,
    hw::{regs::OpData, Cap},
};

/// The range of the lengths of an instruction that can be fused with a branch.
const MIN_FUSED_LENGTH: usize = 2;
const MAX_INSTRUCTION_LENGTH: usize = 15;

/// Returns the record of the branch op at `ip`, if the event's branch filter selects it.
#[inline(always)]
pub(super) fn decode_branch(
    config: &EventConfig,
    ip: u64,
    target: u64,
    data: OpData,
    writer: &impl SampleWriter,
) -> Option<BranchEntry> {
    let branch_type = if data.op_return() {
        BranchType::Return
    } else if data.op_brn_taken() {
        BranchType::Unknown
    } else {
        BranchType::Conditional
    };
    let filter = &config.branch_filter;
    // The target is 0 if the op is no branch. perf also takes 0 to mean that none was captured.
    if target == 0
        || !filter.levels.contains(is_kernel_address(ip))
        || !filter.levels.contains(is_kernel_address(target))
        || (filter.returns_only && branch_type != BranchType::Return)
    {
        return None;
    }
    let mut from = ip;
    if data.brn_fuse() && config.cpu.has_cap(Cap::OpBrnFuse) {
        from = find_fused_branch(&writer.read_code(ip), ip, target, data.op_brn_taken());
    }
    Some(BranchEntry {
        from,
        to: target,
        mispredicted: data.op_brn_misp(),
        branch_type,
    })
}

/// Returns the address of the branch in the fused op at `ip`, or `ip` if `code` has no such branch.
///
/// The hardware reports the address of the op's first instruction. Its length is not decoded: the
/// branch is the first conditional one that continues at `target`, which also verifies `code`.
#[inline(never)]
fn find_fused_branch(code: &[u8; FUSED_CODE_LENGTH], ip: u64, target: u64, is_taken: bool) -> u64 {
    for offset in MIN_FUSED_LENGTH..=MAX_INSTRUCTION_LENGTH {
        let (length, displacement) = match code.get(offset..) {
            Some(&[0x70..=0x7f, byte, ..]) => (2, i32::from(byte as i8)),
            Some(&[0x0f, 0x80..=0x8f, a, b, c, d, ..]) => (6, i32::from_le_bytes([a, b, c, d])),
            _ => continue,
        };
        let address = ip.wrapping_add(offset as u64);
        let jump = if is_taken { displacement } else { 0 };
        if address
            .wrapping_add(length)
            .wrapping_add_signed(jump.into())
            == target
        {
            return address;
        }
    }
    ip
}
