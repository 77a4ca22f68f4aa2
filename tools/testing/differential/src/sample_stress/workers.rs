// SPDX-License-Identifier: GPL-2.0

//! The sampled processes. Each tree of them loads from an address of its own.

use anyhow::{ensure, Result};
use ibs_testkit::process::Child;
use nix::sys::signal::{raise, Signal};
use nix::sys::wait::WaitStatus;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicU8, Ordering::Relaxed};

pub const WORKER_COUNT: usize = 2;

const LOAD_COUNT: u32 = 20_000;

/// `PID_MAX_LIMIT`. Only the pages that are used take memory.
const PID_COUNT: usize = 1 << 22;

/// What the processes share. All zeroes is its initial value.
struct SharedMemory {
    markers: [AtomicU64; WORKER_COUNT],
    is_stopping: AtomicBool,
    fork_count: AtomicU64,
    /// For each PID, its worker's index plus one, or 0.
    owners: [AtomicU8; PID_COUNT],
}

impl SharedMemory {
    /// Registers the calling process, and loads from the marker of `worker`.
    fn run_loads(&self, worker: usize) {
        self.owners[std::process::id() as usize].store(worker as u8 + 1, Relaxed);
        for _ in 0..LOAD_COUNT {
            std::hint::black_box(self.markers[worker].load(Relaxed));
        }
    }

    fn run_worker(&self, worker: usize) {
        raise(Signal::SIGSTOP).expect("a valid signal");
        while !self.is_stopping.load(Relaxed) {
            let child = Child::fork(|| self.run_loads(worker)).expect("fork");
            self.run_loads(worker);
            child.wait().expect("waitid");
            self.fork_count.fetch_add(1, Relaxed);
        }
    }
}

pub struct Workers {
    processes: Vec<Child>,
    shared: *const SharedMemory,
}

impl Workers {
    /// Starts the workers, which wait for [`Self::resume`].
    pub fn start() -> Result<Self> {
        let (protection, flags) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_SHARED | libc::MAP_ANONYMOUS,
        );
        // SAFETY: The kernel chooses the address, so no other mapping is replaced.
        let address = unsafe {
            libc::mmap(
                ptr::null_mut(),
                size_of::<SharedMemory>(),
                protection,
                flags,
                -1,
                0,
            )
        };
        ensure!(address != libc::MAP_FAILED, "cannot map the shared memory");
        let mut workers = Self {
            processes: Vec::new(),
            shared: address.cast(),
        };
        for worker in 0..WORKER_COUNT {
            let process = Child::fork(|| workers.shared().run_worker(worker))?;
            process.wait()?;
            workers.processes.push(process);
        }
        Ok(workers)
    }

    fn shared(&self) -> &SharedMemory {
        // SAFETY: The mapping lives as long as `self`, and has only atomics, for which 0 is valid.
        unsafe { &*self.shared }
    }

    pub fn get_pid(&self, worker: usize) -> u32 {
        self.processes[worker].id()
    }

    pub fn resume(&self) -> Result<()> {
        Ok(self.processes.iter().try_for_each(Child::resume)?)
    }

    /// Waits until all processes have exited, and returns the number of their forks.
    pub fn stop(&self) -> Result<u64> {
        self.shared().is_stopping.store(true, Relaxed);
        for process in &self.processes {
            let status = process.wait()?;
            ensure!(
                matches!(status, WaitStatus::Exited(_, 0)),
                "a worker ended with {status:?}"
            );
        }
        Ok(self.shared().fork_count.load(Relaxed))
    }

    /// Returns the worker whose tree loads from `address`.
    pub fn find_by_marker(&self, address: u64) -> Option<usize> {
        self.shared()
            .markers
            .iter()
            .position(|marker| marker.as_ptr() as u64 == address)
    }

    /// Returns the worker in whose tree `pid` is, once that process has reached its loads.
    pub fn find_by_pid(&self, pid: u32) -> Option<usize> {
        let owner = self.shared().owners.get(pid as usize)?.load(Relaxed);
        usize::from(owner).checked_sub(1)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // SAFETY: This is our mapping, and no reference to it remains.
        unsafe { libc::munmap(self.shared.cast_mut().cast(), size_of::<SharedMemory>()) };
    }
}
