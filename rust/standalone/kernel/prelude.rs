// SPDX-License-Identifier: GPL-2.0

//! The items that most files import.

pub use crate::{
    alloc::{KBox, GFP_KERNEL},
    current,
    error::{code::*, Error, Result},
    ffi::*,
    module, pr_err, pr_info, pr_warn,
    str::{CStr, CStrExt},
    try_pin_init, ThisModule,
};
pub use core::pin::Pin;
pub use pin_init::{pin_data, pin_init, pinned_drop, PinInit, PinnedDrop};
