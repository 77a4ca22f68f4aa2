// SPDX-License-Identifier: GPL-2.0

//! Deduplicated storage for the arguments of callbacks.

use std::collections::HashSet;
use std::{ffi::c_void, hash::Hash, ptr, sync::Mutex};

/// Stores each distinct value once and never frees it, so that retranslating code does not increase
/// memory use.
pub struct Interner<T: 'static>(Mutex<HashSet<&'static T>>);

impl<T: Eq + Hash> Interner<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn intern(&self, value: T) -> *mut c_void {
        let mut values = self.0.lock().unwrap();
        let interned = values.get(&value).copied().unwrap_or_else(|| {
            let interned = &*Box::leak(Box::new(value));
            values.insert(interned);
            interned
        });
        ptr::from_ref(interned).cast_mut().cast()
    }
}
