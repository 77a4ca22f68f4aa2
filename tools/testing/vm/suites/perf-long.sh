# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# Tests that need a perf built from source. Debian's has no BPF skeletons and no symbols, and one of its tests
# runs for hours under emulation. scripts/setup shortens that test's busy loops, and changes none of its cases.
# long vm: --cpu zen5
# long vm: --cpu zen6
# add: echo "$(scripts/setup perf)/perf"
# env: AMD_IBS_TIMEOUT=1800

export PATH=$added_directory:$PATH PERF_EXEC_PATH=/usr/lib/perf-core

test_mem_record_with_a_bpf_filter() {
	perf mem record -a --filter 'mem_op == load || mem_op == store' -c 20000 -- workload stream
	dump_samples data_src,ip,sym
	assert_all_samples 'OP (LOAD|STORE)'
	assert_some_samples 'LOAD.*stream_copy'
	assert_some_samples 'STORE.*stream_copy'
}

test_software_filter() { run_perf_test 'AMD IBS software filtering'; }

test_data_symbol() { run_perf_test 'Test data symbol'; }

test_sample_period() {
	# At the minimum periods, the guest makes progress only while the event is throttled.
	set_max_sample_rate 5000
	run_perf_test 'AMD IBS sample period'
	assert_matches test_output 'Ok +\(nr samples: [1-9]'
}
