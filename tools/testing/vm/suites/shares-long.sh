# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# Without -c, perf mem report gives each function's true share of the cache misses, however they are
# distributed in time. Zen 3 applies ldlat in software, and Zen 5 in hardware.
# long vm: --cpu zen3
# long vm: --cpu zen5
# env: AMD_IBS_TIMEOUT=1800

# shellcheck source=tools/testing/vm/profiles.sh
. "$added_directory/vm/profiles.sh"

terms=(ldlat=256 min_latency=256)
! is_zen_at_least 4 || terms+=(l3missonly=1)

for term in "${terms[@]}"; do
	eval "test_${term%=*}_hash_table() { check_hash_table_share ibs_op/$term/; }"
	for pattern in sparse bursts phases wakeups; do
		eval "test_${term%=*}_$pattern() { check_miss_share ibs_op/$term/ $pattern; }"
	done
done

# mem-loads counts ops, and a batch has about 5000. Without -W, the samples have equal weights.
for pattern in sparse bursts phases wakeups; do
	eval "test_mem_loads_$pattern() {
		check_mem_report_share $min_unweighted_count -e mem-loads -- \
			workload shares --operation load --pattern $pattern --gap 15000
	}"
done

test_mem_loads_weighted_by_latency() {
	check_mem_report_share "$min_weighted_count" -e mem-loads -W -- workload shares --pattern bursts --gap 3000
}
