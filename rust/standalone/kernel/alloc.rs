// SPDX-License-Identifier: GPL-2.0

//! Heap allocation with `kmalloc`.

use crate::{
    bindings,
    error::{code::ENOMEM, Error, Result},
};
use core::{
    mem::ManuallyDrop,
    ops::{Deref, DerefMut},
    pin::Pin,
    ptr::NonNull,
};
use pin_init::PinInit;

/// Allocation flags. [`GFP_KERNEL`] is the only value.
pub struct Flags(());

/// An allocation that may sleep.
pub const GFP_KERNEL: Flags = Flags(());

/// Allocates uninitialized memory for `count` values of `T`. The caller frees it with `kfree`.
pub(crate) fn allocate<T>(count: usize) -> Result<NonNull<T>> {
    let size = size_of::<T>().checked_mul(count).ok_or(ENOMEM)?;
    // SAFETY: An alignment is a power of two.
    let pointer = unsafe { bindings::kmalloc_aligned(size, align_of::<T>()) };
    NonNull::new(pointer.cast()).ok_or(ENOMEM)
}

/// An owned value on the heap. `Option<KBox<T>>` has the layout of a nullable pointer.
///
/// # Invariants
///
/// The pointer is from [`allocate`], and points to a valid `T` that the box owns.
#[repr(transparent)]
pub struct KBox<T>(NonNull<T>);

// SAFETY: The box owns its `T`, and any thread can call `kfree`.
unsafe impl<T: Send> Send for KBox<T> {}
// SAFETY: `&KBox<T>` gives access only to `&T`.
unsafe impl<T: Sync> Sync for KBox<T> {}

impl<T> KBox<T> {
    /// Moves `value` to the heap.
    #[inline]
    pub fn new(value: T, _: Flags) -> Result<Self> {
        let slot = allocate::<T>(1)?;
        // SAFETY: The allocation has the size and alignment of a `T`.
        unsafe { slot.write(value) };
        // INVARIANT: The value was just written.
        Ok(Self(slot))
    }

    /// Runs `init` in a new allocation.
    pub fn pin_init<E>(init: impl PinInit<T, E>, _: Flags) -> Result<Pin<Self>>
    where
        Error: From<E>,
    {
        let slot = allocate::<T>(1)?;
        // SAFETY: The allocation has the size and alignment of a `T`, and is pinned below.
        if let Err(error) = unsafe { init.init_in_place(slot.as_ptr()) } {
            // SAFETY: A failed initializer leaves nothing to drop.
            unsafe { bindings::kfree(slot.as_ptr().cast()) };
            return Err(error.into());
        }
        // INVARIANT: The initializer succeeded.
        // SAFETY: The box never moves its value, and drops it before it frees the memory.
        Ok(unsafe { Pin::new_unchecked(Self(slot)) })
    }

    /// Transfers ownership of the value to the returned pointer.
    pub fn into_raw(this: Self) -> *mut T {
        ManuallyDrop::new(this).0.as_ptr()
    }

    /// Takes ownership back from a pointer.
    ///
    /// # Safety
    ///
    /// `raw` must be from [`KBox::into_raw`], and must not be used afterwards.
    pub unsafe fn from_raw(raw: *mut T) -> Self {
        // INVARIANT: `raw` is from a box, which satisfied the invariant.
        // SAFETY: For the same reason, it is not null.
        Self(unsafe { NonNull::new_unchecked(raw) })
    }
}

impl<T> Deref for KBox<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: By the type invariant.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for KBox<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: By the type invariant, and the box is borrowed exclusively.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for KBox<T> {
    fn drop(&mut self) {
        // SAFETY: By the type invariant, the box owns the value and its allocation.
        unsafe {
            self.0.drop_in_place();
            bindings::kfree(self.0.as_ptr().cast());
        }
    }
}
