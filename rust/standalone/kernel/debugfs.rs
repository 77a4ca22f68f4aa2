// SPDX-License-Identifier: GPL-2.0

//! A debugfs directory with one read-only file.

use crate::{
    bindings,
    str::{CStr, CStrExt},
    types::Opaque,
};
use core::fmt::{self, Write};
use pin_init::{pin_init, PinInit};

type ShowFn<T> = dyn Fn(&T, &mut fmt::Formatter<'_>) -> fmt::Result + Sync;

/// The name of a top-level directory, which exists for as long as its [`File`].
pub struct Dir(&'static CStr);

impl Dir {
    /// Names the directory.
    pub fn new(name: &'static CStr) -> Self {
        Self(name)
    }

    /// Returns an initializer that creates the directory and the file `name` in it. Reading the
    /// file calls `show` with `data`. As in C, a failure of debugfs is not reported.
    pub fn read_callback_file<T: Sync + 'static>(
        &self,
        name: &'static CStr,
        data: T,
        show: &'static ShowFn<T>,
    ) -> impl PinInit<File<T>> {
        let directory_name = self.0;
        pin_init!(File {
            data,
            show,
            // INVARIANT: The helper initializes the structure.
            // SAFETY: The structure is pinned, and `drop` removes the file. The fields that the
            // callback reads are already initialized.
            raw <- Opaque::ffi_init(|raw| unsafe {
                bindings::debugfs_file_create(
                    raw,
                    directory_name.as_char_ptr(),
                    name.as_char_ptr(),
                    Some(File::<T>::show_callback),
                )
            }),
        })
    }
}

/// A file, which is removed with its directory on drop.
///
/// # Invariants
///
/// `raw` was initialized by `debugfs_file_create`.
pub struct File<T: 'static> {
    data: T,
    show: &'static ShowFn<T>,
    raw: Opaque<bindings::debugfs_file>,
}

// SAFETY: Any thread can remove the file, and `T` is `Send`.
unsafe impl<T: Send> Send for File<T> {}
// SAFETY: `&File` gives access only to `&T`.
unsafe impl<T: Sync> Sync for File<T> {}

impl<T> File<T> {
    /// # Safety
    ///
    /// `raw` must be the field of a live `File<T>`, and `seq_file` must be in its `show` call.
    unsafe extern "C" fn show_callback(
        raw: *mut bindings::debugfs_file,
        seq_file: *mut bindings::seq_file,
    ) {
        // SAFETY: The caller guarantees that `raw` is that field.
        let this = unsafe { &*crate::container_of!(raw, Self, raw) };
        // The writer never fails: seq_file detects an overflow, and retries with a larger buffer.
        // INVARIANT: The caller guarantees that `seq_file` is in its `show` call.
        let _ = write!(SeqFileWriter(seq_file), "{this}");
    }
}

impl<T> fmt::Display for File<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.show)(&self.data, f)
    }
}

impl<T> Drop for File<T> {
    fn drop(&mut self) {
        // SAFETY: By the type invariant. debugfs waits for readers before this returns, and no
        // field is moved.
        unsafe { bindings::debugfs_file_remove(self.raw.get()) }
    }
}

/// # Invariants
///
/// The `seq_file` is in its `show` call.
struct SeqFileWriter(*mut bindings::seq_file);

impl Write for SeqFileWriter {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: By the type invariant, and `text` is valid for its length.
        unsafe { bindings::seq_write(self.0, text.as_ptr().cast(), text.len()) };
        Ok(())
    }
}
