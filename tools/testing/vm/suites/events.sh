# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# Features that the built-in driver lacks: named events, branch records and a shared unit.
# vm: --cpu zen5
# long vm: AMD_IBS_LINUX=6.12 --cpu zen5

# shellcheck source=tools/testing/vm/estimates.sh
. "$added_directory/vm/estimates.sh"
# shellcheck source=tools/testing/vm/sharing.sh
. "$added_directory/vm/sharing.sh"

test_perf_list_shows_the_named_events() {
	perf list --no-desc pmu >names
	local name
	for name in ibs_op/{mem-loads,mem-stores,ibs_ex_ret_brn_misp,ibs_ls_dc_miss,ibs_ls_locks}/ ibs_fetch/ibs_ic_miss/ \
		ex_ret_brn; do
		assert_matches names "^ +$name( |$)"
	done
}

# perf prints LOAD for a read-modify-write op, so match PERF_MEM_OP_STORE in the last digit of data_src.
store='[4-7c-f] \|OP '

test_mem_loads_and_mem_stores() {
	record_samples -e mem-loads -d -c 10000 -- workload stream
	dump_samples misc,data_src,ip,sym
	assert_all_samples 'OP [^ ]*LOAD'
	assert_some_samples '^ *K'
	record_samples -e mem-stores:u -d -c 10000 -- workload stream
	dump_samples misc,data_src,ip,sym
	assert_all_samples "^ *U.*$store"
	assert_some_samples stream_copy
}

test_mem_loads_and_mem_stores_for_an_ordinary_user() {
	set_sysctl kernel.perf_event_paranoid 2
	record_samples_as_user -e mem-loads -e mem-stores -d -c 10000 -- workload stream
	dump_samples misc,event,data_src,ip,sym -f
	assert_all_samples "^ *U +(mem-loads.*LOAD|mem-stores.*$store)"
	assert_some_samples 'mem-loads.*stream_copy'
	assert_some_samples 'mem-stores.*stream_copy'
	run_perf report -f -D | grep -a PERF_RECORD_SAMPLE >samples
	assert_all_samples 'IP, 0x4002\)'
}

test_mem_loads_and_mem_stores_in_a_group() {
	record_samples -e '{mem-loads,mem-stores}' -d -- workload stream 3000000
	dump_samples event,data_src,ip,sym
	assert_all_samples "^ *(mem-loads.*LOAD|mem-stores.*$store)"
	assert_some_samples 'mem-loads.*stream_copy'
	assert_some_samples 'mem-stores.*stream_copy'
}

test_stat_counts_a_named_event_of_each_unit() {
	check_event_counts ibs_op/mem-loads/
	check_event_counts ibs_fetch/ibs_ic_miss/
}

test_group_member_counts_under_leader_sampling() {
	record_samples -e '{ibs_op//,mem-loads}:S' -c 100000 -- workload stream 3000000
	dump_samples event,period
	assert_some_samples '[1-9][0-9]* +mem-loads'
}

# The op counter alone would lose the periods that end in a flushed op, or in one that the filter drops.
test_cycle_counts_match_the_core_counter() {
	local event
	# perf stat passes on a period only in config. This one is 100000.
	for event in ibs_op/counting/ ibs_op/config=6250/ ibs_op/config=6250,l3missonly/; do
		run_stat run_perf -e $event -e cycles -- workload branches 2000000
		assert_within_percent 2 $event "${counts[@]}"
	done
}

test_ldlat_shares_across_phases() { check_miss_share ibs_op/ldlat=256/ phases; }

count_rate_limited_samples() { ibstool info --json | jq .counters.ibs_op.rejected_rate; }

# The workload retires ops many times faster than the rate from which the driver derives the period.
test_sample_rate_is_at_most_four_times_the_frequency() {
	local frequency=50 initial_count
	initial_count=$(count_rate_limited_samples)
	record_samples -e ibs_ex_ret_ops -F $frequency -- workload nops 12000000
	assert_compare rejected_rate "$(count_rate_limited_samples)" -gt "$initial_count"
	dump_samples time
	assert_some_samples . $frequency
	# The limit is a token bucket that starts empty, so it bounds the mean rate since the first sample.
	# It is measured in jiffies, which lag behind the timestamps while the host preempts the vCPU.
	awk -v limit=$((4 * frequency)) -v lag=0.2 'NR == 1 { start = $1 }
		NR > limit * ($1 - start + lag) { print NR " samples in " $1 - start " s exceed " limit "/s"; exit 1 }' samples
}

test_ldlat_beside_a_system_wide_recording() {
	check_event_pair bursts cpu:cycles task:ldlat task:ldlat
	write_profile cpu
	assert_compare "samples of the system-wide recording" "$(count_profile_samples reference_)" -ge 100
}

test_branch_records() {
	record_samples -b -e ibs_ex_ret_brn -- workload branches 2000000
	dump_samples brstack
	assert_all_samples '^ *0x[0-9a-f]+/0x[0-9a-f]+/[MP][^ ]* *$'
	dump_samples brstacksym
	assert_some_samples 'random_branches[^/]*/random_branches[^/]*/M/'
	assert_compare "mispredicted steady branches" "$(count_samples 'steady_branches[^/]*/M/')" -le 5
	# Each of these branches is fused with the instruction before it.
	dump_samples ip,brstack
	assert_compare "records whose source follows the sample's IP" \
		"$(gawk -F'[ /]+' 'strtonum($3) > strtonum("0x" $2)' samples | wc -l)" -ge 100
	run_perf report -b --stdio -F sample,symbol_from,symbol_to,mispredict |
		assert_matches - 'random_branches +\[\.\] random_branches +Y'
}

# Prints perf output that depends on the driver's error codes and sysfs files.
print_compatibility_output() {
	record_samples -b -o branches.data -- true 2>&1 || echo "status $?"
	perf mem record -v -e list 2>&1
}

test_plain_record_b_and_mem_list_match_the_builtin_driver() {
	print_compatibility_output >amd_ibs
	rmmod amd_ibs
	register_cleanup "insmod $module_path"
	print_compatibility_output >built-in
	diff built-in amd_ibs
	# The emulated core PMU has no LBR, and the event must not be forwarded to IBS instead.
	assert_matches amd_ibs '^status [1-9]'
}

# The iteration counts make 5% more than four standard deviations.
test_estimate_of_loads() { check_corrected_estimate mem-loads stream 10000000; }
test_estimate_of_stores() { check_corrected_estimate mem-stores stream 10000000; }
test_estimate_of_branches() { check_corrected_estimate ibs_ex_ret_brn branches 2500000; }

test_three_recordings_share_the_unit() {
	set_sysctl kernel.perf_event_paranoid 2
	local loop=(workload calls 12000000) name
	local system=(perf record "${record_options[@]}" -o system.data -a -e ibs_op/cnt_ctl=1/ -c 20000 --)
	local task=(perf record "${record_options[@]}" -o task.data -e r0C1:p -c 31408 --)
	local private=("${unprivileged[@]}" perf record "${record_options[@]}" -o private.data -e 'ibs_op/cnt_ctl=1,swfilt=1/u' -c 54368 --)
	declare -A solo_counts
	for name in system task private; do
		declare -n recorder=$name
		run_without_kallsyms "${recorder[@]}" "${loop[@]}"
		dump_samples ip,sym -f -i $name.data
		assert_some_samples call_leaf 500
		solo_counts[$name]=$(count_samples call_leaf)
	done

	nice workload locked 1000000000000 &
	register_cleanup "kill $!"
	run_without_kallsyms "${system[@]}" "${task[@]}" "${private[@]}" "${loop[@]}"
	kill -STOP $!
	register_cleanup "kill -CONT $!"
	for name in system task private; do
		dump_samples pid,misc,ip,sym -f -i $name.data
		assert_some_samples call_leaf $((${solo_counts[$name]} * 95 / 100))
		if [[ $name == system ]]; then assert_some_samples "^ *$! "; else assert_no_match samples "^ *$! "; fi
	done
	assert_all_samples '^ *[0-9]+ +U '
}
