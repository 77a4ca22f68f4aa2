// SPDX-License-Identifier: GPL-2.0

//! A stand-in for the `kernel` crate, for kernels whose own crate is missing or unusable.
//!
//! It has only what `amd_ibs.ko` imports, under the same paths and with compatible signatures.

pub mod alloc;
pub mod bindings;
pub mod cpu;
pub mod debugfs;
pub mod error;
pub mod ffi;
#[doc(hidden)]
pub mod module;
pub mod prelude;
#[doc(hidden)]
pub mod print;
pub mod str;
pub mod sync;
pub mod task;
pub mod time;
pub mod types;

pub use module::{InPlaceModule, ThisModule};

/// Returns the task that is running.
#[macro_export]
macro_rules! current {
    () => {
        $crate::task::CurrentTask
    };
}

/// [`pin_init::pin_init!`] with [`error::Error`] as the error type.
#[macro_export]
macro_rules! try_pin_init {
    ($($body:tt)*) => {
        ::pin_init::pin_init!($($body)* ? $crate::error::Error)
    };
}

/// Converts a pointer to a field into a pointer to the `$type` that contains it.
///
/// # Safety
///
/// `$field_pointer` must point to that field of a `$type`.
#[macro_export]
macro_rules! container_of {
    ($field_pointer:expr, $type:ty, $($field:tt)*) => {
        $field_pointer.byte_sub(::core::mem::offset_of!($type, $($field)*)).cast::<$type>()
    };
}
