// SPDX-License-Identifier: GPL-2.0

//! Mutexes and RCU.

use crate::{bindings, types::Opaque};
use core::{
    cell::UnsafeCell,
    marker::PhantomData,
    ops::{Deref, DerefMut},
};
use pin_init::{pin_init, PinInit};

/// A `struct mutex` and the data that it protects. All instances share one lockdep class.
pub struct Mutex<T> {
    mutex: Opaque<bindings::mutex>,
    data: UnsafeCell<T>,
}

// SAFETY: An unlocked `struct mutex` is not tied to a thread, and `T` is `Send`.
unsafe impl<T: Send> Send for Mutex<T> {}
// SAFETY: The mutex gives one thread at a time access to the `T`.
unsafe impl<T: Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    /// Returns an initializer for an unlocked mutex.
    pub fn new(data: T) -> impl PinInit<Self> {
        pin_init!(Self {
            // SAFETY: `mutex` is valid for writes, and pinned.
            mutex <- Opaque::ffi_init(|mutex| unsafe { bindings::init_mutex(mutex) }),
            data: UnsafeCell::new(data),
        })
    }

    /// Sleeps until the mutex is acquired.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        // SAFETY: `new` initialized the mutex.
        unsafe { bindings::lock_mutex(self.mutex.get()) };
        // INVARIANT: This thread just acquired it.
        MutexGuard(self, PhantomData)
    }
}

/// Releases the mutex when it is dropped.
///
/// # Invariants
///
/// The current thread holds the mutex. The raw pointer makes the guard `!Send`.
pub struct MutexGuard<'a, T>(&'a Mutex<T>, PhantomData<*mut ()>);

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: By the type invariant, no other thread accesses the data.
        unsafe { &*self.0.data.get() }
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: As in `deref`, and the guard is borrowed exclusively.
        unsafe { &mut *self.0.data.get() }
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        // SAFETY: By the type invariant.
        unsafe { bindings::mutex_unlock(self.0.mutex.get()) }
    }
}

/// Returns an initializer for a [`Mutex`] that protects `$data`.
#[macro_export]
macro_rules! new_mutex {
    ($data:expr) => {
        $crate::sync::Mutex::new($data)
    };
}

/// RCU read-side critical sections.
pub mod rcu {
    use crate::bindings;
    use core::marker::PhantomData;

    /// Ends the critical section when it is dropped. The raw pointer makes it `!Send`.
    pub struct Guard(PhantomData<*mut ()>);

    /// Begins a critical section.
    pub fn read_lock() -> Guard {
        // SAFETY: The function has no preconditions.
        unsafe { bindings::rcu_read_lock() };
        Guard(PhantomData)
    }

    impl Drop for Guard {
        fn drop(&mut self) {
            // SAFETY: This thread began a critical section when it created the guard.
            unsafe { bindings::rcu_read_unlock() }
        }
    }
}
