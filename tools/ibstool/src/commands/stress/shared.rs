// SPDX-License-Identifier: GPL-2.0

//! The state that all threads of the stress test share.

use super::attributes::AttrGenerator;
use crate::output::write_rows;
use serde::Serialize;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::Mutex;

macro_rules! define_statistics {
    ($($name:ident),*) => {
        #[derive(Default, Serialize)]
        pub struct Statistics {
            $(pub $name: AtomicU64,)*
        }

        impl fmt::Display for Statistics {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                $(write_rows(f, stringify!($name), [self.$name.load(Relaxed)])?;)*
                Ok(())
            }
        }
    };
}

define_statistics!(
    opens,
    accepted,
    samples,
    core_samples,
    lost,
    throttles,
    ioctls,
    forks,
    hotplugs
);

pub struct SharedState {
    pub attributes: AttrGenerator,
    pub cpus: Vec<usize>,
    /// The subset of `cpus` that the test takes offline.
    pub hotplug_cpus: Vec<usize>,
    /// The thread IDs of the workers, which also open events on each other.
    pub threads: Mutex<Vec<u32>>,
    pub statistics: Statistics,
    /// Set while the run has made fewer opens than `--opens` requires by now.
    pub is_behind_schedule: AtomicBool,
    pub stop: AtomicBool,
}
