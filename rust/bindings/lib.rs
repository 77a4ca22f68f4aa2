// SPDX-License-Identifier: GPL-2.0

//! Bindings for perf, NMIs and system suspend, on top of the kernel's own.

#![allow(
    clippy::all,
    clippy::as_underscore,
    clippy::cast_lossless,
    clippy::ptr_as_ptr,
    clippy::ref_as_ptr,
    clippy::undocumented_unsafe_blocks,
    improper_ctypes,
    missing_docs,
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals,
    unreachable_pub,
    unsafe_op_in_unsafe_fn
)]

// The generated items shadow these. The `kernel` crate has only an opaque `perf_event`, for example.
pub use kernel::bindings::*;

include!(env!("PERF_BINDINGS"));

/// Declares structures that the bindings only point to.
macro_rules! incomplete {
    ($($name:ident),*) => {$(
        #[repr(C)]
        pub struct $name([u8; 0]);
    )*};
}

incomplete!(
    perf_addr_filter_range,
    perf_buffer,
    perf_callchain_entry,
    perf_cgroup,
    perf_cpu_pmu_context,
    perf_event_mmap_page,
    perf_event_pmu_context,
    perf_output_handle,
    event_filter,
    trace_event_call
);
