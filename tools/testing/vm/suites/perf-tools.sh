# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# perf's subcommands and options, and the perf core's features, on top of IBS.
# vm: --smp 2
# long vm: AMD_IBS_LINUX=6.12 --smp 2

# perf 6.12 ignores --ldlat.
is_linux_6_12 || test_mem_record_with_a_latency() {
	run_perf mem record "${record_options[@]}" --ldlat 400 -c 100000 -- workload memory 300000
	dump_samples weight,ip,sym
	assert_some_samples cache_missing
	assert_compare "minimum weight" "$(find_column_min 1)" -gt 400
}

test_mem_record_gives_addresses_and_locks() {
	run_perf mem record "${record_options[@]}" --phys-data --data-page-size -c 20000 -- workload locked
	dump_samples addr,data_src,phys_addr,data_page_size,ip,sym
	assert_some_samples 'LCK Yes.*locked_adds +[0-9a-f]{4,} 4K'
	run_perf mem report --stdio -s symbol_daddr,locked | assert_matches - 'LOCKED_COUNTER.* Yes'
}

# The task outside the namespace has no number in it.
test_pids_are_those_of_the_recorder_s_namespace() {
	workload locked 1000000000000 &
	register_cleanup "kill $!"
	run_without_kallsyms unshare --pid --fork --mount-proc \
		perf record "${record_options[@]}" -a -e ibs_op// -c 100000 -- sh -c 'echo $$ >pid; exec workload calls 5000000'
	dump_samples pid,tid,ip,sym
	assert_compare "the workload's PID" "$(<pid)" -le 5
	assert_some_samples "^ *$(<pid)/$(<pid) .*call_leaf"
	assert_some_samples '^ *0/0 +[0-9a-f]{12} '
	assert_no_match samples "^ *$!/"
}

test_top() {
	workload calls 1000000000000 &
	register_cleanup "kill $!"
	mkfifo keys
	exec 3<>keys
	run_perf top --stdio -e ibs_op// -c 100000 -d 1 --proc-map-timeout 100000 -p $! <keys >screen &
	wait_until grep -aq '%.*call_leaf' screen
	echo q >&3
	wait $!
}

test_annotate() {
	record_samples -e ibs_op/ldlat=256/ -c 100000 -- workload memory 200000
	run_perf annotate --stdio --no-source -s cache_missing | grep -E '^ +[0-9]+\.[0-9]+ +:' |
		grep -vE '^ +0\.00 ' | tee lines
	# Without skid, only instructions with a memory operand have samples.
	assert_matches lines '\(%'
	assert_no_match lines '^[^(]*$'
}

# check_call_chains MODE
check_call_chains() {
	record_samples -e ibs_op/cnt_ctl=1/ -c 100000 --call-graph "$1" -- workload calls 2000000
	dump_samples ip,sym --no-inline
	awk -v RS= '{ chain = ""; for (i = 2; i <= NF; i += 2) chain = chain " " $i; print chain }' samples >chains
	mv chains samples
	assert_some_samples '^ call_leaf( call_nested){16} call_outer'
}
test_call_graph_from_frame_pointers() { check_call_chains fp; }
test_call_graph_from_dwarf() { check_call_chains dwarf; }

test_call_graph_through_the_kernel() {
	record_samples -e ibs_op// -c 50000 -g -- workload syscalls
	perf script -F ip,sym | awk -v RS= '{ $1 = $1; print }' >samples
	assert_some_samples 'do_syscall_64 .*entry_SYSCALL_64.* getppid'
}

# check_forwarded_event EVENT
check_forwarded_event() {
	record_samples -e "$1" -c 50000 -- workload calls
	run_perf report -D >dump
	# Bit 14 of misc marks an exact IP, which the core PMU never gives. IBS has none for some microcode.
	grep -a 'PERF_RECORD_SAMPLE' dump >samples
	assert_some_samples 'IP, 0x400[12]\)' $(($(count_samples .) * 9 / 10 + 1))
}
test_precise_cycles_are_forwarded() {
	local event
	for event in cycles:p cycles:P r076:p; do check_forwarded_event $event; done
}

test_precise_ops_are_forwarded() {
	check_forwarded_event r0C1:p
	# The two functions retire the same number of ops, although their cycle counts differ greatly.
	record_samples -e r0C1:p -c 20000 -- workload memory
	dump_samples ip,sym
	assert_within_percent 20 "samples in cache_missing" "$(count_samples cache_missing)" "$(count_samples cache_friendly)"
}

test_cgroups() {
	mkdir /sys/fs/cgroup/profiled
	register_cleanup 'rmdir /sys/fs/cgroup/profiled'
	record_samples -a -e ibs_op// -G profiled -c 50000 -- \
		sh -c 'workload locked; echo $$ >/sys/fs/cgroup/profiled/cgroup.procs; exec workload calls'
	dump_samples ip,sym
	assert_some_samples call_leaf
	assert_no_match samples locked_adds
}

test_groups() {
	record_samples -e '{ibs_op/cnt_ctl=1/,page-faults}:S' -c 20000 -- workload stream
	dump_samples event
	assert_some_samples ibs_op
	assert_some_samples page-faults 1
}

test_inheritance() {
	record_samples -e ibs_op// -c 20000 -- sh -c 'workload calls; (workload padded); true'
	dump_samples tid,ip,sym
	assert_some_samples call_leaf
	assert_compare threads "$(awk '/increment_counter/ { print $1 }' samples | sort -u | wc -l)" -eq 2
	record_samples -e ibs_op// -c 20000 --no-inherit -- sh -c 'workload calls; true'
	dump_samples comm
	assert_some_samples sh 1
	assert_no_match samples workload
}

test_throttling() {
	set_max_sample_rate 250
	record_samples -e ibs_op/cnt_ctl=1/ -c 2000 -- workload calls 20000000
	run_perf report --stats | tee stats
	assert_compare unthrottles "$(awk '/UNTHROTTLE/ { print $3 }' stats)" -ge 2
	# A maximum rate of 250 allows one sample per tick.
	assert_within_percent 10 "samples, against throttle records" "$(awk '$1 == "SAMPLE" { print $3; exit }' stats)" \
		"$(awk '$1 == "THROTTLE" { print $3 }' stats)"
}

# read_stat_count FILE: prints the count in the output of perf stat -x,.
read_stat_count() { awk -F, '/^[0-9]/ { print $1 }' "$1"; }

test_stat_counts_while_ibs_samples() {
	record_samples -e ibs_op// -c 50000 -- perf stat -x, -o counts -e ex_ret_brn:u workload locked 2000000
	dump_samples ip,sym
	assert_some_samples locked_adds
	run_perf stat -x, -o alone -e ex_ret_brn:u workload locked 2000000
	assert_within_percent 1 branches "$(read_stat_count counts)" "$(read_stat_count alone)"
}

test_both_units_and_the_core_pmu_share_the_nmi() {
	record_samples -e ibs_op// -e ibs_fetch// -e instructions -c 50000 -- workload calls 4000000
	dump_samples event,ip,sym
	assert_some_samples 'ibs_op.*call_leaf'
	assert_some_samples 'ibs_fetch.*call_leaf'
	assert_some_samples 'instructions.*call_leaf'
}
