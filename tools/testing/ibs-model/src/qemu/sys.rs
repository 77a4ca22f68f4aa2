// SPDX-License-Identifier: GPL-2.0

//! The bindings that bindgen generates from qemu-plugin.h.

#![allow(dead_code, non_camel_case_types, clippy::all)]

include!(concat!(env!("OUT_DIR"), "/qemu.rs"));
