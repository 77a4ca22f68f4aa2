# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# The documented limit of Zen 3: a falsely shared line causes misses, but no load is marked HITM.
# long vm: --cpu zen3 --smp 2
# tags: exclusive

# Succeeds if the recording has loads that the other CPU's stores turned into L2 misses.
record_contended_loads() {
	run_perf c2c record -- "${record_options[@]}" -c 5000 -- workload false-sharing 2000000
	dump_samples data_src,ip,sym
	(($(count_samples 'OP LOAD.*Any cache hit.*increment_counter') >= 3))
}

test_contended_loads_are_not_marked_hitm() {
	# A busy host may serialize the two vCPUs.
	wait_until record_contended_loads
	assert_no_match samples HitM
}
