// SPDX-License-Identifier: GPL-2.0

//! Selects the decoder of a unit.

use super::{
    fetch, op,
    sample::{DropReason, FilteredRegisters, SampleWriter},
};
use crate::{
    config::EventConfig,
    hw::{
        regs::{FetchCtl, OpCtl},
        ReadMsr, Unit,
    },
};

/// Applies the software filters of `config` to the op or fetch that `unit` has tagged.
///
/// `ctl` is the unit's control register. `is_kernel_mode` tells whether the NMI interrupted the
/// kernel.
#[inline(always)]
pub fn filter_sample(
    unit: Unit,
    config: &EventConfig,
    msrs: &impl ReadMsr,
    ctl: u64,
    is_kernel_mode: impl Fn() -> bool,
) -> Result<FilteredRegisters, DropReason> {
    match unit {
        Unit::Fetch => fetch::filter_sample(config, msrs, FetchCtl(ctl)),
        Unit::Op => op::filter_sample(config, msrs, is_kernel_mode),
    }
}

/// Writes the fields of a sample that has passed [`filter_sample`].
///
/// It fails if a field would expose a kernel address despite `exclude_kernel`. The caller must then
/// discard what `writer` has received.
#[inline(always)]
pub fn decode_sample(
    unit: Unit,
    config: &EventConfig,
    msrs: &impl ReadMsr,
    ctl: u64,
    registers: FilteredRegisters,
    writer: &mut impl SampleWriter,
) -> Result<(), DropReason> {
    match unit {
        Unit::Fetch => {
            fetch::decode_sample(config, msrs, FetchCtl(ctl), registers.ip, writer);
            Ok(())
        }
        Unit::Op => op::decode_sample(config, msrs, OpCtl(ctl), registers, writer),
    }
}
