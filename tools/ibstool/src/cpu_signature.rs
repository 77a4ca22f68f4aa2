// SPDX-License-Identifier: GPL-2.0

//! The CPUID values that determine a CPU's IBS features and errata.

use crate::output::Hex;
use anyhow::{anyhow, bail, ensure, Result};
use ibs::hw::CpuInfo;
use serde::Serialize;
use std::{fmt, str::FromStr};

/// The presets of `scripts/run-vm`. Zen 6's CPUID is unpublished, so its values are an assumption.
pub const PRESETS: [(&str, &str); 6] = [
    ("zen1", "0x17:0x01:0x3ff"),
    ("zen2", "0x17:0x31:0x3ff"),
    ("zen3", "0x19:0x01:0x3ff"),
    ("zen4", "0x19:0x11:0xbff"),
    ("zen5", "0x1a:0x02:0x81bff"),
    ("zen6", "0x1a:0x50:0x9fbff"),
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CpuSignature {
    pub family: u32,
    pub model: u32,
    /// CPUID `0x8000001B`, register EAX.
    pub caps: Hex,
}

impl CpuSignature {
    pub fn cpu(self) -> CpuInfo {
        CpuInfo::new(self.family, self.model, self.caps.0 as u32)
    }

    pub fn ensure_zen(self) -> Result<Self> {
        ensure!(
            self.family >= CpuInfo::FIRST_FAMILY,
            "family {:#x} is older than Zen ({:#x}), which amd_ibs needs",
            self.family,
            CpuInfo::FIRST_FAMILY
        );
        Ok(self)
    }
}

impl FromStr for CpuSignature {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().to_lowercase();
        let preset = PRESETS.iter().find(|(name, _)| *name == text);
        let numbers: Vec<_> = preset.map_or(&*text, |p| p.1).split(':').collect();
        let [family, model, caps] = numbers[..] else {
            bail!("expected zen1 to zen6, or FAMILY:MODEL:CAPS");
        };
        let parse_number = |field, text: &str, max: u64| {
            let value = parse_int::parse::<u64>(text).ok().filter(|n| *n <= max);
            value.ok_or_else(|| anyhow!("{field} must be a number up to {max:#x}, not '{text}'"))
        };
        let signature = Self {
            family: parse_number("the family", family, 0xff)? as u32,
            model: parse_number("the model", model, 0xff)? as u32,
            caps: Hex(parse_number("the caps", caps, u32::MAX.into())?),
        };
        ensure!(signature.caps.0 != 0, "caps of 0 mean a CPU without IBS");
        signature.ensure_zen()
    }
}

impl fmt::Display for CpuSignature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}:{:#04x}:{}", self.family, self.model, self.caps)
    }
}
