# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# On a kernel with scripts/patches, the module links to the perf core and needs no symbol lookup.
# long vm: none

test_checkpatch_passes() {
	# The submitter adds the Signed-off-by line.
	"$(/src/scripts/setup linux)/source/scripts/checkpatch.pl" --strict --no-tree --no-signoff - \
		</src/scripts/patches/perf-export-sampling.patch
}

# list_symbols KERNEL FILE
list_symbols() { nm "$(/src/scripts/build modules "$1" | grep /amd_ibs.ko)" >"$2"; }

test_module_has_no_symbol_lookup() {
	local lookup='register_kprobe|static_call_update|__SC[KT]__rust_' name
	list_symbols debug plain
	assert_matches plain "$lookup"
	list_symbols "$(/src/scripts/setup patched)/tree" patched
	assert_no_match patched "$lookup"
	for name in perf_event_{overflow,account_interrupt} perf_prepare_sample perf_sample_event_took arch_perf_update_userpage; do
		assert_matches patched " U $name$"
	done
}

test_module_records_samples() {
	AMD_IBS_KERNEL_TREE=$(/src/scripts/setup patched)/tree /src/scripts/run-vm --add /src/tools/testing/vm -- \
		bash -ec '. vm/lib.sh && check_ldlat_samples -g'
}
