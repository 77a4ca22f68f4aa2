// SPDX-License-Identifier: GPL-2.0

//! Validation of `perf_event_attr::branch_sample_type`.

use super::{
    attr::{EventAttr, PrivilegeLevels},
    error::ConfigError,
};
use crate::{
    hw::{Cap, CpuInfo, Unit},
    uapi::{branch::*, sample},
};

const SUPPORTED_BRANCH_TYPES: u64 =
    USER | KERNEL | HV | ANY | ANY_RETURN | NO_FLAGS | NO_CYCLES | TYPE_SAVE | HW_INDEX | PRIV_SAVE;

/// Selects the branches that get an entry in the branch stack. The default selects none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchFilter {
    /// The privilege levels that both the source and the target must be in.
    pub levels: PrivilegeLevels,
    /// Select only returns.
    pub returns_only: bool,
}

impl BranchFilter {
    pub(super) fn parse(unit: Unit, cpu: &CpuInfo, attr: &EventAttr) -> Result<Self, ConfigError> {
        if attr.sample_type & sample::BRANCH_STACK == 0 {
            return Ok(Self::default());
        }
        // For a forwarded event, this error makes `perf record -b` fall back to the core PMU, whose
        // branch stack has more than one entry.
        if attr.forwarded || unit != Unit::Op || !cpu.has_cap(Cap::BrnTrgt) {
            return Err(ConfigError::BranchStackUnsupported);
        }
        let requested = attr.branch_sample_type;
        match requested & !SUPPORTED_BRANCH_TYPES {
            0 => Ok(Self {
                levels: PrivilegeLevels {
                    user: requested & USER != 0,
                    kernel: requested & KERNEL != 0,
                },
                returns_only: requested & (ANY | ANY_RETURN) == ANY_RETURN,
            }),
            unsupported => Err(ConfigError::UnsupportedBranchTypes(unsupported)),
        }
    }
}
