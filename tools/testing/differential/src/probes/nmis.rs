// SPDX-License-Identifier: GPL-2.0

//! Lost NMIs, and NMIs without a sample.

use anyhow::{bail, ensure, Context, Result};
use ibs_testkit::{
    attrs::build_attr, cpu::Unit, kernel_log::KernelLog, recording::Recording, workload::spin,
};
use perf_events::{SysctlGuard, Target};
use std::{fs::File, os::unix::fs::FileExt, process::Command, thread::sleep, time::Duration};

const UNKNOWN_NMI: &str = "NMI received for unknown reason";

/// The samples in 100 periods, of an event that ran while the machine was suspended.
pub fn count_samples_after_resume() -> Result<i64> {
    const PERIOD: u64 = 200_000;
    let mut recording =
        Recording::open_large(build_attr(Unit::Op, &[], PERIOD, 0)?, Target::Cpu(0))?;
    recording.event.enable()?;
    let output = Command::new("rtcwake")
        .args(["-m", "mem", "-s", "10"])
        .output()?;
    ensure!(output.status.success(), "rtcwake: {output:?}");
    ensure!(
        !recording.ring.read_samples()?.is_empty(),
        "no samples before the suspend"
    );
    Ok(recording.record_spin(100 * PERIOD)?.len() as i64)
}

/// How often the kernel reports the one NMI that is sent a second after a recording has ended.
pub fn count_unknown_nmi_reports() -> Result<i64> {
    const X2APIC_COMMAND: u64 = 0x830;
    const NMI_TO_CPU_0: u64 = 0x400;
    // The core PMU claims any NMI that soon follows one of its own.
    let _watchdog = SysctlGuard::set_kernel("nmi_watchdog", 0)?;
    let msrs = File::options()
        .write(true)
        .open("/dev/cpu/0/msr")
        .context("/dev/cpu/0/msr")?;
    Recording::open_large(build_attr(Unit::Op, &[], 100_000_000, 0)?, Target::Cpu(0))?
        .record_spin(1000)?;
    sleep(Duration::from_secs(1));
    let mut log = KernelLog::follow()?;
    msrs.write_all_at(&NMI_TO_CPU_0.to_le_bytes(), X2APIC_COMMAND)?;
    sleep(Duration::from_secs(1));
    Ok(log.count_lines(UNKNOWN_NMI) as i64)
}

/// How often the log names erratum 1215, by the time a sample has followed an overflow that lost
/// its `Val`. The model must lose some.
pub fn count_erratum_1215_reports() -> Result<i64> {
    const PERIOD: u64 = 10_000_000;
    let _watchdog = SysctlGuard::set_kernel("nmi_watchdog", 0)?;
    let mut log = KernelLog::follow()?;
    let mut recording =
        Recording::open_large(build_attr(Unit::Op, &[], PERIOD, 0)?, Target::Cpu(0))?;
    recording.event.enable()?;
    let mut report_count = 0;
    for _ in 0..30 {
        // The driver attributes at most one NMI per second to the erratum.
        spin(PERIOD * 3 / 4);
        sleep(Duration::from_millis(1100));
        let has_samples = !recording.ring.read_samples()?.is_empty();
        if has_samples && report_count != 0 {
            return Ok(report_count as i64);
        }
        report_count += log.count_lines("erratum 1215");
    }
    bail!("no sample followed the erratum, which was logged {report_count} times")
}
