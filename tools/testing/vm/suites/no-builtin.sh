# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# The module on a kernel whose built-in driver was not initialized, and so did not set up the APIC LVT entry.
# vm: --driver none --smp 2
# long vm: AMD_IBS_LINUX=6.12 --driver none --smp 2

test_module_samples_without_the_builtin_driver() {
	assert_compare driver "$(get_active_driver)" = none
	insmod "$module_path"
	check_sampling
	record_samples -e ibs_op// -c 20000 -- sh -c 'taskset -c 0 workload calls; taskset -c 1 workload locked'
	dump_samples ip,sym
	assert_some_samples call_leaf
	assert_some_samples locked_adds
	rmmod amd_ibs
	assert_compare driver "$(get_active_driver)" = none
}
