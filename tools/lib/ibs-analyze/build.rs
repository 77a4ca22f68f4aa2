// SPDX-License-Identifier: GPL-2.0

//! Builds the preload library that `heap::LIBRARY` embeds.

use std::{env, path::Path};

const SOURCE: &str = "src/heap/preload.c";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let output_directory = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    let compiler = cc::Build::new().opt_level(2).debug(false).get_compiler();
    let status = compiler
        .to_command()
        .args(["-shared", "-Wl,-z,now", SOURCE, "-ldl", "-lgcc_s", "-o"])
        .arg(Path::new(&output_directory).join("preload.so"))
        .status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "cannot compile {SOURCE}"
    );
}
