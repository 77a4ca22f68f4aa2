// SPDX-License-Identifier: GPL-2.0

//! The CPU of this machine, and whether it can be sampled.

use crate::{cpu_signature::CpuSignature, output::Hex};
use anyhow::{ensure, Context, Result};
use ibs::hw::CpuInfo;
use ibs_testkit::driver::Driver;
use perf_events::read_text;
use serde::Serialize;
use std::arch::x86_64::__cpuid;

#[derive(Clone, Debug, Serialize)]
pub struct Processor {
    pub name: String,
    pub vendor: String,
    #[serde(flatten)]
    pub signature: CpuSignature,
    pub stepping: String,
    pub microcode: String,
    pub has_ibs: bool,
    pub is_virtual: bool,
}

impl Processor {
    pub fn detect() -> Result<Self> {
        // SAFETY: Every x86-64 CPU has CPUID.
        let eax = |leaf| unsafe { __cpuid(leaf) }.eax;
        let has_leaf = eax(0x8000_0000) >= CpuInfo::CAPS_LEAF;
        let caps = if has_leaf { eax(CpuInfo::CAPS_LEAF) } else { 0 };
        Self::parse(&read_text("/proc/cpuinfo")?, caps)
    }

    pub fn parse(cpuinfo: &str, caps: u32) -> Result<Self> {
        let get_value = |key: &str| {
            let mut lines = cpuinfo.lines().filter_map(|line| line.split_once(':'));
            let found = lines.find(|(name, _)| name.trim() == key);
            found.map_or("unknown", |(_, value)| value.trim())
        };
        let parse_number = |key| {
            (get_value(key).parse())
                .with_context(|| format!("/proc/cpuinfo has no numeric '{key}'"))
        };
        let has_flag = |flag| get_value("flags").split(' ').any(|name| name == flag);
        Ok(Self {
            name: get_value("model name").into(),
            vendor: get_value("vendor_id").into(),
            signature: CpuSignature {
                family: parse_number("cpu family")?,
                model: parse_number("model")?,
                caps: Hex(caps.into()),
            },
            stepping: get_value("stepping").into(),
            microcode: get_value("microcode").into(),
            has_ibs: has_flag("ibs"),
            is_virtual: has_flag("hypervisor"),
        })
    }

    /// Returns the signature, or an error if amd_ibs does not support this CPU.
    pub fn require_zen(&self) -> Result<CpuSignature> {
        ensure!(self.has_ibs, "this CPU has no IBS; 'ibstool info' says why");
        self.signature.ensure_zen()
    }
}

/// Fails unless IBS can be sampled here. Before Zen, a raw sample can crash the built-in driver.
pub fn ensure_ready() -> Result<CpuSignature> {
    let signature = Processor::detect()?.require_zen()?;
    ensure!(
        Driver::detect() != Driver::None,
        "no IBS driver is active; run 'modprobe amd_ibs'"
    );
    Ok(signature)
}
