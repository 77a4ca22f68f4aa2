// SPDX-License-Identifier: GPL-2.0

//! Which IBS driver is active.

use crate::{cpu::Unit, module, skip::skip_case};
use anyhow::Result;
use perf_events::Pmu;
use serde::Serialize;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Driver {
    AmdIbs,
    BuiltIn,
    None,
}

impl Driver {
    pub fn detect() -> Self {
        let has_pmu = |unit: Unit| Pmu::from_name(unit.pmu_name()).is_ok();
        if module::is_loaded() {
            Self::AmdIbs
        } else if has_pmu(Unit::Op) || has_pmu(Unit::Fetch) {
            Self::BuiltIn
        } else {
            Self::None
        }
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AmdIbs => "amd_ibs",
            Self::BuiltIn => "built-in",
            Self::None => "none",
        })
    }
}

/// Skips the test case unless amd_ibs is the active driver.
pub fn require_amd_ibs() -> Result<()> {
    match module::is_loaded() {
        true => Ok(()),
        false => skip_case("the built-in driver lacks this"),
    }
}
