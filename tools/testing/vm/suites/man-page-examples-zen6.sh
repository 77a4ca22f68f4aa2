# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The examples of perf-amd-ibs(1) that need a Zen 6, with CPU 1 instead of CPU 10.
# long vm: --cpu zen6 --smp 2

test_op_user_only_in_hardware() {
	record_samples -e ibs_op//u -c 100000 -C 1 -- taskset -c 1 workload calls
	dump_samples cpu,misc
	assert_all_samples '\[001\] +U'
}

test_fetch_user_only_in_hardware() {
	record_samples -e ibs_fetch//u -c 100000 -a -- workload calls 6000000
	dump_samples misc
	assert_all_samples '^ *U'
}

test_op_streaming_stores() {
	record_samples -e ibs_op/strmst=1/ -c 100000 -a -d -- \
		sh -c 'workload stream; workload non-temporal 8000000'
	dump_samples data_src,ip,sym
	assert_all_samples 'OP STORE'
	assert_some_samples stream_stores
	assert_no_match samples stream_copy
}

test_fetch_latency() {
	record_samples -e ibs_fetch/fetchlat=128/ -c 10000 -a -R -- workload frontend
	dump_register ibs_fetch_ctl
	sed -i 's/.* Lat //' samples
	assert_some_samples .
	assert_compare "minimum latency" "$(find_column_min 1)" -ge 128
}
