# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016
# Compares the counts that named events estimate with the core PMU's counts for the same run.

# A read-modify-write op is a load and a store to IBS, and has a third umask bit in ls_dispatch.
declare -A core_events=(
	[mem-loads]='cpu/event=0x29,umask=0x05/'
	[mem-stores]='cpu/event=0x29,umask=0x06/'
)

# The operation of `workload shares` that causes each named event.
declare -A event_operations=(
	[mem-loads]=load [mem-stores]=store [ibs_ls_dispatch]=load [ibs_ls_locks]=locked
	[ibs_ls_dc_miss]=miss [ibs_ls_l2_miss]=miss [ibs_ls_l1_d_tlb_miss]=tlb-miss
	[ibs_ex_ret_ops]=branch [ibs_ex_ret_brn]=branch [ibs_ex_ret_brn_misp]=branch
	[ibs_ex_ret_brn_tkn]=branch [ibs_ex_ret_brn_tkn_misp]=branch
	[ibs_ic_miss]=fetch [ibs_ic_l2_miss]=fetch [ibs_ic_l1_tlb_miss]=fetch
)

# get_core_event NAMED_EVENT: prints the core PMU's equivalent.
get_core_event() { echo "${core_events[$1]-${1#ibs_}}"; }

# measure_estimate PERIOD EVENT WORKLOAD_ARG...: sets $estimate to the sum of the event's periods in user
# mode, and the core PMU's $exact_count, $op_count and $tagged_count.
measure_estimate() {
	set_max_sample_rate 10000000
	record_samples -e "$2:u" -c "$1" -m 1024 -- perf stat -x';' -o counts --all-user \
		-e "$(get_core_event "$2")" -e ex_ret_ops -e ex_tagged_ibs_ops.ibs_tagged_ops_ret workload "${@:3}"
	estimate=$(run_perf report --stdio -F period,comm | awk '$2 == "workload" { print $1 }')
	read -r exact_count op_count tagged_count <<<"$(awk -F';' '/^[0-9]/ { printf "%s ", $1 }' counts)"
}

# check_total_estimate EVENT WORKLOAD_ARG...
# The unit also counts the 900 or so ops that follow its restart in each NMI: 2% of this period.
check_total_estimate() {
	measure_estimate 50000 "$@"
	assert_within_percent 5 "$1" "$estimate" "$exact_count"
}

# check_corrected_estimate EVENT WORKLOAD_ARG...: uses a short period, and corrects for those ops
# with the core PMU's count of tagged ops. A flushed tag has no NMI, so the correction is exact only if the
# density of either the event or the mispredictions is the same throughout the workload.
check_corrected_estimate() {
	local period=2400
	measure_estimate $period "$@"
	assert_within_percent 5 "$1" $((estimate * op_count / (tagged_count * period))) "$exact_count"
}

# run_stat RUNNER PERF_STAT_ARG...: RUNNER is run_perf or run_perf_as_user. Sets the array $counts, in the
# order of the events.
run_stat() {
	"$1" stat -x';' -o stat_output "${@:2}"
	grep ';' stat_output
	mapfile -t counts < <(grep ';' stat_output | cut -d';' -f1)
}

# check_event_counts PMU/NAMED_EVENT/: the command with which perftool-testsuite checks each listed event.
check_event_counts() {
	local operation=${event_operations[$(basename "$1")]}
	# Enough for about 20 tagged events, at one tag per 65536 ops.
	local -A iterations=([load]=100 [branch]=16000)
	run_stat run_perf -a -e "$1" -- workload shares --operation "$operation" --gap 0 "${iterations[$operation]-1000}"
	assert_compare "count of $1" "${counts[0]}" -gt 0
}

# check_stat_estimate PERCENT RUNNER EVENT CORE_EVENT WORKLOAD_ARG...: in one perf stat, the count of EVENT is
# within PERCENT of that of CORE_EVENT.
check_stat_estimate() {
	set_sysctl kernel.perf_event_paranoid 2
	run_stat "$2" -e "$3" -e "$4" -- workload "${@:5}"
	assert_within_percent "$1" "$3" "${counts[@]}"
}
