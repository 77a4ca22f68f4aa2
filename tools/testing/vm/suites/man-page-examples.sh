# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# Each example of perf-amd-ibs(1) that a Zen 5 can run, with CPU 1 instead of CPU 10.
# long vm: --cpu zen5 --smp 2

two_cpu_workload=(sh -c 'taskset -c 0 workload calls 3000000; taskset -c 1 workload calls 3000000')

assert_both_cpus_sampled() {
	dump_samples cpu,period,ip,sym
	assert_all_samples '\] +100000 '
	assert_some_samples '\[000\].*call_leaf'
	assert_some_samples '\[001\].*call_leaf'
}

test_op_system_wide() {
	record_samples -e ibs_op// -c 100000 -a -- "${two_cpu_workload[@]}"
	assert_both_cpus_sampled
	run_perf report --stdio --sort symbol | assert_matches - '% +\[\.\] call_leaf'
}

test_op_on_one_cpu_and_user_only() {
	record_samples -e ibs_op// -c 100000 -C 1 -- "${two_cpu_workload[@]}"
	dump_samples cpu,misc
	assert_all_samples '\[001\]'
	assert_some_samples K
	record_samples -e ibs_op/swfilt=1/u -c 100000 -C 1 -- "${two_cpu_workload[@]}"
	dump_samples cpu,misc
	assert_all_samples '\[001\] +U'
}

test_op_at_a_frequency() {
	record_samples -e ibs_op// -F 1000 -C 1 -- "${two_cpu_workload[@]}"
	dump_samples cpu,period
	assert_all_samples '\[001\]'
	assert_compare "different periods" "$(sort -u samples | wc -l)" -ge 3
}

test_op_counting_ops() {
	record_samples -e ibs_op/cnt_ctl=1/ -c 100000 -a -- "${two_cpu_workload[@]}"
	assert_both_cpus_sampled
	record_samples -e ibs_op/cnt_ctl=1/ -c 100000 -a --raw-samples -- workload calls
	dump_register ibs_op_ctl
	assert_all_samples 'En 1 Val 1 CntCtl 1=uOps'
	# amd_ibs randomizes each period by up to 127 ops.
	assert_some_samples 'MaxCnt (99[89]|100[01])[0-9]{2} '
}

test_op_l3_misses() {
	record_samples -e ibs_op/cnt_ctl=1,l3missonly=1/ -c 100000 -a -d -- workload memory 4000000
	dump_samples data_src,ip,sym
	assert_some_samples 'RAM hit.*cache_missing'
	assert_no_match samples 'LVL L[12] hit|OP N/A'
}

test_op_load_latency() {
	record_samples -e ibs_op/ldlat=128/ -c 100000 -a -W -- workload memory 200000
	dump_samples weight,ip,sym
	assert_some_samples cache_missing
	assert_compare "minimum weight" "$(find_column_min 1)" -gt 128
}

test_op_of_a_running_process() {
	workload calls 1000000000000 &
	register_cleanup "kill $!"
	record_samples -e ibs_op/cnt_ctl=1/ -c 100000 --synth=all -p $! -- workload chase
	dump_samples pid,ip,sym
	assert_all_samples "^ *$! "
	assert_some_samples call_leaf
}

test_op_of_a_command() {
	record_samples -e ibs_op/cnt_ctl=1/ -c 100000 -- ls -l /usr/bin >/dev/null
	dump_samples comm
	assert_some_samples '^ *ls '
}

test_fetch_system_wide_and_user_only() {
	record_samples -e ibs_fetch// -c 100000 -a -- "${two_cpu_workload[@]}"
	assert_both_cpus_sampled
	record_samples -e ibs_fetch/swfilt=1/u -c 100000 -a -- "${two_cpu_workload[@]}"
	dump_samples misc
	assert_all_samples '^ *U'
}

test_fetch_with_a_random_period() {
	record_samples -e ibs_fetch/rand_en=1/ -c 100000 -a -R -- "${two_cpu_workload[@]}"
	dump_register ibs_fetch_ctl
	assert_all_samples 'RandEn 1'
}

test_mem_record_and_report() {
	run_perf mem record "${record_options[@]}" -c 100000 -- workload memory 200000
	run_perf mem report --stdio -F overhead,cache,snoop,comm | assert_matches - '%.*% +workload'
	run_perf mem report --stdio -s mem,snoop | tee report
	assert_matches report 'RAM hit'
	assert_matches report 'L1 hit'
}
