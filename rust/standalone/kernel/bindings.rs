// SPDX-License-Identifier: GPL-2.0

//! The output of bindgen, for this crate and for `rust/bindings`.

#![allow(clippy::all, clippy::restriction, missing_docs, nonstandard_style)]
#![allow(improper_ctypes, unsafe_op_in_unsafe_fn)]

include!(env!("KERNEL_BINDINGS"));

// The kernel's bindings prefix a constant with the name of its enum.
pub use self::{
    CPUHP_AP_ONLINE_DYN as cpuhp_state_CPUHP_AP_ONLINE_DYN,
    HRTIMER_NORESTART as hrtimer_restart_HRTIMER_NORESTART,
};

// SAFETY: `pt_regs` contains only integers.
unsafe impl pin_init::Zeroable for pt_regs {}
