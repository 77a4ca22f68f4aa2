// SPDX-License-Identifier: GPL-2.0

//! Wrappers for C structures.

use core::{cell::UnsafeCell, convert::Infallible, marker::PhantomPinned, mem::MaybeUninit};
use pin_init::{pin_init_from_closure, PinInit};

/// A C structure that may be uninitialized, that C code may modify, and that must not move.
#[repr(transparent)]
pub struct Opaque<T>(UnsafeCell<MaybeUninit<T>>, PhantomPinned);

impl<T> Opaque<T> {
    /// Returns an initializer that calls `f` with the structure's final address.
    pub fn ffi_init(f: impl FnOnce(*mut T)) -> impl PinInit<Self> {
        Self::try_ffi_init::<Infallible>(|slot| {
            f(slot);
            Ok(())
        })
    }

    /// Like [`Self::ffi_init`], but `f` can fail.
    pub fn try_ffi_init<E>(f: impl FnOnce(*mut T) -> Result<(), E>) -> impl PinInit<Self, E> {
        // SAFETY: Any bytes are a valid `Opaque`, and it has no destructor.
        unsafe { pin_init_from_closure(|slot: *mut Self| f(slot.cast())) }
    }

    /// Returns a pointer to the structure.
    pub const fn get(&self) -> *mut T {
        self.0.get().cast()
    }

    /// The inverse of [`Self::get`].
    pub const fn cast_from(raw: *const T) -> *const Self {
        raw.cast()
    }
}
