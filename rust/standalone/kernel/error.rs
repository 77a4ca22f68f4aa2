// SPDX-License-Identifier: GPL-2.0

//! Error codes.
//!
//! C header: `include/linux/err.h`

use crate::{bindings, ffi::c_int};
use core::{convert::Infallible, num::NonZeroI32};

const MIN_ERRNO: c_int = -(bindings::MAX_ERRNO as c_int);

/// A negative errno.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Error(NonZeroI32);

/// A `Result` whose error type is [`Error`] by default.
pub type Result<T = (), E = Error> = core::result::Result<T, E>;

/// The error codes that the driver returns or tests for.
pub mod code {
    use super::*;

    macro_rules! declare_errors {
        ($($name:ident),*) => {$(
            #[doc = concat!("`-", stringify!($name), "`")]
            pub const $name: Error = match NonZeroI32::new(-(bindings::$name as c_int)) {
                Some(errno) => Error(errno),
                None => unreachable!(),
            };
        )*};
    }

    declare_errors!(EACCES, EBUSY, EEXIST, EINVAL, ENODEV, ENOENT, ENOMEM, ENOSPC);
}

impl Error {
    /// Converts a negative `errno`. A value that is out of range gives `EINVAL`.
    #[inline]
    pub fn from_errno(errno: c_int) -> Self {
        NonZeroI32::new(errno)
            .filter(|_| (MIN_ERRNO..0).contains(&errno))
            .map_or(code::EINVAL, Self)
    }

    /// Returns the negative errno.
    #[inline]
    pub fn to_errno(self) -> c_int {
        self.0.get()
    }
}

impl From<Infallible> for Error {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}

/// Converts the return value of a C function, which is an error if it is negative.
pub fn to_result(value: c_int) -> Result {
    if value < 0 {
        Err(Error::from_errno(value))
    } else {
        Ok(())
    }
}

/// Calls `f`, and converts its result into the return value of a C callback.
pub fn from_result(f: impl FnOnce() -> Result<c_int>) -> c_int {
    f().unwrap_or_else(Error::to_errno)
}

/// Converts a pointer that may be an `ERR_PTR()`.
pub fn from_err_ptr<T>(pointer: *mut T) -> Result<*mut T> {
    match c_int::try_from(pointer.addr() as isize) {
        Ok(errno @ MIN_ERRNO..0) => Err(Error::from_errno(errno)),
        _ => Ok(pointer),
    }
}
