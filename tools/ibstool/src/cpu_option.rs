// SPDX-License-Identifier: GPL-2.0

//! The `--cpu` option of the commands that need no IBS hardware.

use crate::{cpu_signature::CpuSignature, host::Processor};
use anyhow::{Context, Result};

#[derive(clap::Args)]
pub struct CpuOption {
    /// Use this CPU instead of the machine's own: zen1 to zen6, or FAMILY:MODEL:CAPS, where CAPS is
    /// EAX of CPUID 0x8000001B
    #[arg(long)]
    cpu: Option<CpuSignature>,
}

impl CpuOption {
    /// Returns the CPU that `--cpu` names, or else this machine's.
    pub fn resolve(&self) -> Result<CpuSignature> {
        match self.cpu {
            Some(signature) => Ok(signature),
            None => {
                (Processor::detect()?.require_zen()).context("name a CPU with --cpu, such as zen5")
            }
        }
    }
}
