# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# The older supported kernel. With this nmi_delay, many NMIs for user-mode ops arrive in kernel mode.
# long vm: --cpu zen5
# env: AMD_IBS_LINUX=7.2
# env: AMD_IBS_MODEL=nmi_delay=500

test_selftest() {
	uname -r | assert_matches - '^7\.2\.'
	ibstool selftest | tee ktap
	assert_matches ktap '^ok .*ldlat'
}

test_call_chains() { check_ldlat_samples -g; }

# Unlike 7.3, this perf core does not remove kernel registers from an exclude_kernel event's samples.
test_kernel_registers_are_omitted() {
	record_samples -e ibs_op/swfilt=1/u -c 5000 --intr-regs=ip,sp -- workload syscalls
	dump_samples ip,iregs -f
	assert_no_match samples '(IP|SP):0xffff[0-9a-f]{12}'
	assert_some_samples 'IP:0x'
	assert_compare "samples whose NMI arrived in kernel mode" "$(grep -vc IP: samples)" -ge 10
}

test_insmod_fails_with_an_open_event() {
	rmmod amd_ibs
	start_recording open -a -e ibs_op// -c 20000
	assert_fails 'Device or resource busy' insmod "$module_path"
	stop_recording open
	insmod "$module_path"
	check_sampling cycles:p
}
