# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# perf c2c on false sharing, which occurs only while the host runs two vCPUs in parallel.
# vm: --smp 4
# long vm: AMD_IBS_LINUX=6.12 --smp 4
# tags: exclusive

# record_hitm_loads WORKLOAD CPUS: writes the HITM loads of increment_counter to "samples".
record_hitm_loads() {
	run_perf c2c record -- "${record_options[@]}" -c 5000 -- taskset -c "$2" workload "$1" 2000000
	dump_samples addr,data_src,ip,sym
	assert_some_samples 'OP LOAD.*increment_counter'
	sed -i '/SNP HitM.*increment_counter/!d' samples
}

# record_false_sharing CPUS: retries, because a busy host may serialize the two vCPUs.
record_false_sharing() {
	local deadline=$((SECONDS + 240))
	record_hitm_loads false-sharing "$1"
	while (($(count_samples .) < 3 && SECONDS < deadline)); do record_hitm_loads false-sharing "$1"; done
	assert_some_samples . 3
}

test_report_shows_the_falsely_shared_line() {
	record_false_sharing 0,1
	local line
	line=$(printf '%#x' $((0x$(awk '{ print $1; exit }' samples) & ~63)))
	run_perf mem report --stdio -s dcacheline,snoop | assert_matches - 'PACKED_COUNTERS.* HitM'
	run_perf c2c report --stdio --full-symbols >table
	assert_matches table "^ +[0-9]+ +$line "
	assert_matches table ' 0x0 .*increment_counter'
	assert_matches table ' 0x8 .*increment_counter'
}

test_hitm_across_nodes_is_remote() {
	record_false_sharing 0,2
	assert_compare "remote HITM loads" "$(count_samples 'Remote.*HitM')" -eq "$(count_samples .)"
}

test_padded_counters_have_no_hitm() {
	record_hitm_loads padded 0,1
	assert_compare "HITM loads" "$(count_samples .)" -eq 0
	run_perf c2c report --stdio --full-symbols >table
	assert_matches table 'Shared Data Cache Line Table'
	assert_no_match table increment_counter
}
