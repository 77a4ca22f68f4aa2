// SPDX-License-Identifier: GPL-2.0

//! Tasks.

/// A process ID in the initial namespace.
pub type Pid = i32;

/// The task that is running, as returned by [`current!`](crate::current).
pub struct CurrentTask;

impl CurrentTask {
    /// Returns the task's ID.
    pub fn pid(&self) -> Pid {
        // SAFETY: `current` is valid in every context.
        unsafe { crate::bindings::get_current_pid() }
    }
}
