// SPDX-License-Identifier: GPL-2.0

//! The system-wide actions of the stress test: sysctls and CPU hotplug.

use super::attributes::choose_one;
use super::shared::SharedState;
use anyhow::{Context, Result};
use perf_events::{read_text, sysctl_path, SysctlGuard};
use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{io, thread};

/// Without a `rate`, this only restores the limit, which the kernel lowers if NMIs are slow.
pub fn set_max_sample_rate(rate: Option<u32>) -> io::Result<SysctlGuard> {
    let path = sysctl_path(SysctlGuard::MAX_SAMPLE_RATE);
    match rate {
        Some(rate) => SysctlGuard::set(path, rate),
        None => SysctlGuard::preserve(path),
    }
}

fn is_writable(path: &Path) -> bool {
    OpenOptions::new().write(true).open(path).is_ok()
}

/// How often the kernel has warned since it booted.
pub fn read_warning_count() -> Option<String> {
    read_text("/sys/kernel/warn_count").ok()
}

fn get_online_path(cpu: usize) -> PathBuf {
    format!("/sys/devices/system/cpu/cpu{cpu}/online").into()
}

/// Those of `cpus` that we can take offline. The first always stays.
pub fn list_hotpluggable_cpus(cpus: &[usize]) -> Vec<usize> {
    let others = cpus.iter().copied().skip(1);
    others
        .filter(|cpu| is_writable(&get_online_path(*cpu)))
        .collect()
}

pub fn run_hotplug_loop(shared: &SharedState, mut rng: fastrand::Rng) -> Result<()> {
    let pause = Duration::from_millis(200);
    loop {
        thread::sleep(pause);
        let start = Instant::now();
        // The kernel may refuse, for example if no other CPU has free interrupt vectors.
        let cpu = choose_one(&mut rng, &shared.hotplug_cpus);
        if let Ok(mut offline) = SysctlGuard::set(get_online_path(cpu), 0) {
            thread::sleep(pause);
            offline
                .restore()
                .context("cannot bring a CPU back online")?;
            shared.statistics.hotplugs.fetch_add(1, Relaxed);
        }
        // Hotplug stalls every CPU, so it is limited to a fifth of the time.
        let next = Instant::now() + 4 * start.elapsed();
        while !shared.stop.load(Relaxed) && Instant::now() < next {
            thread::sleep(pause);
        }
        if shared.stop.load(Relaxed) {
            return Ok(());
        }
    }
}
