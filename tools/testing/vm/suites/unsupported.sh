# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# CPUs on which the module must not load: a Zen 5 with IBS disabled, and a Piledriver.
# vm: --driver c --cpu 0x1a:0x02:0
# vm: --driver c --cpu 0x15:0x10:0xff
# long vm: AMD_IBS_LINUX=6.12 --driver c --cpu 0x1a:0x02:0

if [[ ${vm_options[cpu]} == *:0 ]]; then
	test_missing_ibs_is_logged() {
		assert_fails 'No such device' insmod "$module_path"
		read_kernel_log | assert_matches - '^amd_ibs: .*no IBS.*firmware'
	}
else
	test_pre_zen_cpu_keeps_the_builtin_driver() {
		assert_fails 'No such device' insmod "$module_path"
		read_kernel_log | assert_matches - '^amd_ibs: family 0x15 is older than Zen'
		assert_compare driver "$(get_active_driver)" = c
		check_sampling
	}
fi
