// SPDX-License-Identifier: GPL-2.0

//! The kernel log, and the panic handler.

use crate::{
    bindings,
    str::{format_into, CStr, CStrExt},
};
use core::fmt;

/// Longer messages are truncated.
const MAX_MESSAGE_SIZE: usize = 512;

/// Logs `args` at `level`, which is an ASCII digit as in `KERN_ERR`.
pub fn print_message(level: u8, prefix: &[u8], args: fmt::Arguments<'_>) {
    const FORMAT: &CStr = c"\x01%c%.*s: %s";
    let mut message = [0; MAX_MESSAGE_SIZE];
    format_into(&mut message, args);
    // SAFETY: The arguments match `FORMAT`. The precision limits the read of `prefix` to its
    // length, and `format_into` terminated `message`.
    unsafe {
        bindings::_printk(
            FORMAT.as_char_ptr(),
            i32::from(level),
            prefix.len() as i32,
            prefix.as_ptr(),
            message.as_ptr(),
        )
    };
}

/// Link-time optimization removes this function if nothing can panic. scripts/check-binary tests
/// for that by looking for a call of `rust_perf_panic`.
#[panic_handler]
fn handle_panic(info: &core::panic::PanicInfo<'_>) -> ! {
    print_message(b'0', b"rust", format_args!("{info}\n"));
    // SAFETY: The helper has no preconditions.
    unsafe { bindings::panic() }
}

#[doc(hidden)]
#[macro_export]
// `__LOG_PREFIX` is that of the calling crate.
#[allow(clippy::crate_in_macro_def)]
macro_rules! print_at_level {
    ($level:literal, $($args:tt)*) => {
        $crate::print::print_message($level, crate::__LOG_PREFIX, format_args!($($args)*))
    };
}

/// Logs a message at `KERN_ERR`.
#[macro_export]
macro_rules! pr_err {
    ($($args:tt)*) => { $crate::print_at_level!(b'3', $($args)*) };
}

/// Logs a message at `KERN_WARNING`.
#[macro_export]
macro_rules! pr_warn {
    ($($args:tt)*) => { $crate::print_at_level!(b'4', $($args)*) };
}

/// Logs a message at `KERN_INFO`.
#[macro_export]
macro_rules! pr_info {
    ($($args:tt)*) => { $crate::print_at_level!(b'6', $($args)*) };
}
