// SPDX-License-Identifier: GPL-2.0

//! NUL-terminated strings.

use crate::{
    alloc::allocate,
    bindings,
    error::{code::EINVAL, Result},
    ffi::c_char,
};
pub use core::ffi::CStr;
use core::{fmt, ptr::NonNull};

/// Extension methods of [`CStr`].
pub trait CStrExt {
    /// Returns the string as a pointer to the kernel's unsigned `char`.
    fn as_char_ptr(&self) -> *const c_char;
}

impl CStrExt for CStr {
    fn as_char_ptr(&self) -> *const c_char {
        self.as_ptr().cast()
    }
}

/// Formats `args` into `buffer` like `snprintf`: the output is truncated to fit and NUL-terminated.
/// Returns the length of the complete output, without the NUL.
pub(crate) fn format_into(buffer: &mut [u8], args: fmt::Arguments<'_>) -> usize {
    struct Writer<'a> {
        buffer: &'a mut [u8],
        length: usize,
    }

    impl fmt::Write for Writer<'_> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let unused = self.buffer.iter_mut().skip(self.length);
            unused.zip(text.bytes()).for_each(|(to, from)| *to = from);
            self.length = self.length.saturating_add(text.len());
            Ok(())
        }
    }

    let mut writer = Writer { buffer, length: 0 };
    // The writer never fails, and the output before an error in a `Display` is still valid.
    let _ = fmt::write(&mut writer, args);
    let length = writer.length;
    if let Some(terminator) = buffer.get_mut(length.min(buffer.len().saturating_sub(1))) {
        *terminator = 0;
    }
    length
}

/// An owned string.
///
/// # Invariants
///
/// The pointer is from [`allocate`], and points to a NUL-terminated string that is never modified.
pub struct CString(NonNull<u8>);

// SAFETY: The string is owned, and any thread can call `kfree`.
unsafe impl Send for CString {}
// SAFETY: The string is never modified.
unsafe impl Sync for CString {}

impl CString {
    /// Formats `args` into a new string.
    pub fn try_from_fmt(args: fmt::Arguments<'_>) -> Result<Self> {
        let size = format_into(&mut [], args).checked_add(1).ok_or(EINVAL)?;
        let pointer = allocate::<u8>(size)?;
        // SAFETY: The allocation has `size` bytes, which are initialized first.
        let buffer = unsafe {
            pointer.write_bytes(0, size);
            NonNull::slice_from_raw_parts(pointer, size).as_mut()
        };
        format_into(buffer, args);
        // INVARIANT: `format_into` terminated the string.
        Ok(Self(pointer))
    }

    /// Returns a pointer to the string, which stays valid when `self` moves.
    pub fn as_char_ptr(&self) -> *const c_char {
        self.0.as_ptr()
    }
}

impl Drop for CString {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { bindings::kfree(self.0.as_ptr().cast()) }
    }
}
