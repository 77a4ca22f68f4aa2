# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# rustdoc and rust-analyzer process the module's crates.
# long vm: none

test_rustdoc() {
	local crate
	make -C /src rustdoc
	for crate in amd_ibs {clock,timer}_pmu ibs kernel_ext perf; do assert_matches "/src/build/rustdoc/$crate/index.html" "Crate.*$crate"; done
	assert_matches /src/build/rustdoc/perf/trait.PmuOps.html event_init
}

test_rust_analyzer() {
	local crate
	(cd /src && scripts/rust-project) >rust-project.json
	RA_LOG=load_cargo=info rust-analyzer unresolved-references . >found 2>&1
	assert_matches found 'Loaded proc-macros .*"pin_data"'
	for crate in amd_ibs{,_kunit} {clock,timer}_pmu ibs kernel_ext perf{,_bindings}; do assert_matches found "processing crate: $crate,"; done
	# rust-analyzer 1.85 reports 14 false positives, such as constants in an array length.
	assert_compare "unresolved names" "$(grep -c '^/src/' found || true)" -le 20
}
