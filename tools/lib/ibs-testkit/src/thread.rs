// SPDX-License-Identifier: GPL-2.0

//! The ID and the CPU affinity of the calling thread.

use anyhow::{Context, Result};

pub fn get_thread_id() -> u32 {
    nix::unistd::gettid().as_raw() as u32
}

pub fn list_allowed_cpus() -> Result<Vec<usize>> {
    let cores = core_affinity::get_core_ids().context("cannot read the CPU affinity")?;
    Ok(cores.iter().map(|core| core.id).collect())
}

/// Sets the affinity to `cpu`, and returns `true` on success.
pub fn migrate_to_cpu(cpu: usize) -> bool {
    core_affinity::set_for_current(core_affinity::CoreId { id: cpu })
}

/// Sets the affinity to one allowed CPU, and returns its number.
pub fn pin_to_one_cpu() -> Result<usize> {
    let mut cpus = list_allowed_cpus()?.into_iter().rev();
    cpus.find(|cpu| migrate_to_cpu(*cpu))
        .context("cannot set the CPU affinity")
}
