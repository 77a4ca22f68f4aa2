# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# vm: --cpu zen5
# long vm: AMD_IBS_LINUX=6.12 --cpu zen5

test_the_nmi_handlers_are_on_the_kprobe_blacklist() {
	assert_matches /sys/kernel/debug/kprobes/blacklist '\samd_ibs_nmi_handler \[amd_ibs\]'
	assert_matches /sys/kernel/debug/kprobes/blacklist '\samd_ibs_unknown_nmi_handler \[amd_ibs\]'
	assert_no_match /sys/kernel/debug/kprobes/blacklist 'event_init.*\[amd_ibs\]'
}
