# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# Without -c, perf mem report gives each function's true share of every named event, when one function
# runs continuously and the other in bursts.
# long vm: --cpu zen3
# long vm: --cpu zen5
# env: AMD_IBS_TIMEOUT=1800

# shellcheck source=tools/testing/vm/estimates.sh
. "$added_directory/vm/estimates.sh"
# shellcheck source=tools/testing/vm/profiles.sh
. "$added_directory/vm/profiles.sh"

# About twice the ops of a batch. A fetch is about 16 ops of a gap.
declare -A gaps=([load]=10000 [store]=600 [locked]=600 [miss]=2000 [tlb-miss]=2000 [branch]=300 [fetch]=8000)

# check_named_event_share EVENT
check_named_event_share() {
	local operation=${event_operations[$1]?no workload for the event $1}
	check_mem_report_share $min_unweighted_count -e "$1" -- \
		workload shares --pattern bursts --operation "$operation" --gap "${gaps[$operation]}"
}

for event_path in "$pmu_directory"/ibs_*/events/*; do
	event=${event_path##*/}
	eval "test_${event//-/_}() { check_named_event_share $event; }"
done
