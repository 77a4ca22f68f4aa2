// SPDX-License-Identifier: GPL-2.0

//! Child processes in the guest: commands, and the workloads.

use crate::scenario::Workload;
use anyhow::{ensure, Result};
use nix::sys::signal::{killpg, Signal};
use nix::unistd::Pid;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

const TIMEOUT: Duration = Duration::from_secs(120);

pub fn wait_until(what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !condition()? {
        ensure!(
            start.elapsed() < TIMEOUT,
            "timed out after {TIMEOUT:?} waiting for {what}"
        );
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

pub fn run_command(command: &[&str]) -> Result<()> {
    let status = Command::new(command[0]).args(&command[1..]).status()?;
    ensure!(status.success(), "{} failed", command.join(" "));
    Ok(())
}

/// A workload that is pinned to one CPU. It is killed on drop.
pub struct WorkloadProcess(Child);

impl WorkloadProcess {
    pub fn start(workload: &Workload, cpu: usize) -> Result<Self> {
        // SCHED_IDLE keeps it from starving kernel threads, which would delay the RCU grace period
        // that closing an event waits for.
        let mut command = Command::new("chrt");
        command.args(["--idle", "0", "taskset"]);
        command
            .args(["-c", &cpu.to_string()])
            .args(workload.command);
        Ok(Self(
            command.stdout(Stdio::null()).process_group(0).spawn()?,
        ))
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// Waits until the workload has run for 8 clock ticks without a minor page fault, or has reaped
    /// a child process, as a workload that keeps executing programs does.
    pub fn wait_until_steady(&self) -> Result<()> {
        let (mut faults, mut last_fault_ticks) = (0, 0);
        wait_until("the workload's main loop", || {
            let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid()))?;
            let fields: Vec<_> = stat.split(' ').collect();
            ensure!(fields[2] != "Z", "workload {} has exited", fields[1]);
            let field = |number: usize| fields[number - 1].parse::<u64>();
            let ticks = field(14)? + field(15)?;
            if faults != field(10)? {
                (faults, last_fault_ticks) = (field(10)?, ticks);
            }
            Ok(ticks >= last_fault_ticks + 8 || field(11)? > 0)
        })
    }

    pub fn count_context_switches(&self) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid()))?;
        let counts = status
            .lines()
            .filter_map(|line| line.split_once("ctxt_switches:"));
        counts
            .map(|(_, count)| Ok(count.trim().parse::<u64>()?))
            .sum()
    }
}

impl Drop for WorkloadProcess {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.pid() as i32), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}
