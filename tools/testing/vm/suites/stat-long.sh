# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# perf stat counts every named event, and its estimates agree with the core PMU on a long run.
# long vm: --cpu zen5
# env: AMD_IBS_TIMEOUT=1800

# shellcheck source=tools/testing/vm/estimates.sh
. "$added_directory/vm/estimates.sh"

for event_path in "$pmu_directory"/ibs_*/events/*; do
	event=${event_path##*/} pmu=$(basename "${event_path%/events/*}")
	eval "test_counts_${event//-/_}() { check_event_counts $pmu/$event/; }"
done

# In the VM the driver tags one op in 65536. If a fraction p of the ops are events and n of those are
# tagged, the estimate's relative standard deviation is sqrt((1 - p) / n). The ops of the NMI's exit add
# a bias of 1.4%, so the iteration counts give a standard deviation of about 1%.
check_named_estimate() { check_stat_estimate 5 "$1" "$2" "$(get_core_event "$2")" shares --operation "$3" --gap 0 "$4"; }
test_loads() { check_named_estimate run_perf mem-loads load 10000; }
test_stores_as_user() { check_named_estimate run_perf_as_user mem-stores store 200000; }

# One event at a time: the core counters also count the branches of each NMI, which IBS does not
# sample. In the VM, the NMIs of four events add more than 5%.
test_branches() { check_named_estimate run_perf ibs_ex_ret_brn branch 2000000; }
test_branches_taken() { check_named_estimate run_perf ibs_ex_ret_brn_tkn branch 3500000; }
test_mispredictions() { check_named_estimate run_perf ibs_ex_ret_brn_misp branch 4000000; }
test_mispredictions_taken() { check_named_estimate run_perf ibs_ex_ret_brn_tkn_misp branch 6000000; }

# A third of the tagged ops are flushed. The standard deviations are 0.2% and 0.4%, and the NMIs' own ops
# lower the counts by about 1.2% and 0.3%.
test_retired_ops() { check_stat_estimate 2 run_perf ibs_ex_ret_ops ex_ret_ops branches 300000000; }
test_counted_ops() { check_stat_estimate 2 run_perf ibs_op/counting,cnt_ctl/ ex_ret_ops branches 300000000; }
