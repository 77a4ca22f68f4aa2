// SPDX-License-Identifier: GPL-2.0

//! Generates bindings for QEMU's plugin API.

use std::{env, path::Path, process::Command};

fn main() {
    println!("cargo::rerun-if-env-changed=QEMU_PLUGIN_INCLUDE");
    let include = env::var("QEMU_PLUGIN_INCLUDE")
        .expect("set QEMU_PLUGIN_INCLUDE to the directory that `scripts/setup qemu-header` prints");
    let glib = Command::new("pkgconf")
        .args(["--cflags", "glib-2.0"])
        .output()
        .expect("cannot run pkgconf");
    let status = Command::new("bindgen")
        .arg(Path::new(&include).join("qemu-plugin.h"))
        .arg("--output")
        .arg(Path::new(&env::var("OUT_DIR").unwrap()).join("qemu.rs"))
        .args(["--allowlist-item", "(qemu_plugin|QEMU_PLUGIN)_.*"])
        .args(["--allowlist-item", "g_free|g_byte_array_(new|set_size)"])
        .args(["--blocklist-item", "qemu_plugin_(install|version)"])
        .args(["--no-prepend-enum-name", "--no-doc-comments", "--"])
        .args(String::from_utf8_lossy(&glib.stdout).split_whitespace())
        .status()
        .expect("cannot run bindgen");
    assert!(status.success(), "bindgen failed");
}
