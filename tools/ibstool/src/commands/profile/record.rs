// SPDX-License-Identifier: GPL-2.0

//! Runs `perf record` until it ends or the user interrupts it.

use anyhow::{bail, Context, Result};
use nix::sys::signal::{kill, Signal};
use nix::unistd::Pid;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io::ErrorKind, sync::Arc, thread, time::Duration};

const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub fn run_perf(mut command: Command) -> Result<ExitStatus> {
    let [is_interrupted, has_ended] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        // After the recording, a signal terminates ibstool as usual.
        flag::register_conditional_default(signal, has_ended.clone())?;
        flag::register(signal, is_interrupted.clone())?;
    }
    let mut perf = match command.spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("perf is not in PATH; install linux-perf (Debian), linux-tools (Ubuntu) or perf")
        }
        result => result.context("cannot run perf")?,
    };
    loop {
        if let Some(status) = perf.try_wait()? {
            has_ended.store(true, Relaxed);
            return Ok(status);
        }
        // A terminal signals perf too, but kill(1) does not. Either way perf completes the file.
        if is_interrupted.swap(false, Relaxed) {
            _ = kill(Pid::from_raw(perf.id() as i32), Signal::SIGINT);
        }
        thread::sleep(POLL_INTERVAL);
    }
}
