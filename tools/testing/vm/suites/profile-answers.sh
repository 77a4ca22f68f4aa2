# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# ibstool profile on workloads with known answers. Zen 3 reports no HITM. An ordinary user gets no
# samples of the timer interrupt, whose share in the guest depends on the load of the host.
# long vm: --cpu zen5 --smp 4
# long vm: --cpu zen3 --smp 4
# tags: exclusive

# shellcheck source=tools/testing/vm/analyze.sh
. "$added_directory/vm/analyze.sh"

# A share that rests on 1000 samples has a standard error of under 2 points.
assert_enough_misses() { assert_compare "L1 misses" "$(jq "$1.miss_samples" report.json)" -ge 1000; }

test_false_sharing() {
	profile_json_as_user -- workload false-sharing 5000000
	assert_top_finding false_sharing 'Data: PACKED_COUNTERS' 'Code: .*increment_counter'
	assert_report "writers" '.cache_lines[0].writer_cpus | tojson' '[0,1]'
	local stores='.cache_lines[0].accesses | (map(.store_samples) | add) as $total | .[]' offset
	for offset in 0 8; do
		assert_share "stores at offset $offset" "$stores | select(.offset == $offset).store_samples / \$total" 50
	done
	is_zen_at_least 4 || assert_report "HITM samples" '.cache_lines[0].hitm_samples' 0
}

test_padded_counters() {
	profile_json_as_user -- workload padded 5000000
	assert_no_finding
	assert_report "shared counters" '[.cache_lines[] | select(.object | test("COUNTERS"))] | length' 0
}

test_true_sharing() {
	profile_json_as_user -- workload true-sharing 3000000
	assert_top_finding true_sharing 'Data: PACKED_COUNTERS'
}

# The model's mean latencies are 662 cycles for 75% of the loads, and 468 for the others.
test_remote_numa() {
	# Otherwise the kernel would migrate the pages within seconds.
	set_sysctl kernel.numa_balancing 0
	profile_json_as_user -c 5000 -- workload remote 2000000
	assert_top_finding remote_numa read_arrays
	assert_enough_misses '.functions[0]'
	assert_share "remote DRAM" '.functions[0].levels[] | select(.level == "remote_dram").share' 81
}

if is_zen_at_least 5; then
	test_hash_table_fields() {
		profile_json_as_user --heap -c 5000 -- taskset -c 0 workload fields 2000000
		assert_top_finding dram 'Code: find_value' 'Data: allocated in insert_node'
		assert_enough_misses '.objects[0]'
		assert_share "key" '.objects[0].offsets[] | select(.offset == 0).latency_share' 50
		assert_share "next" '.objects[0].offsets[] | select(.offset == 128).latency_share' 30
		assert_share "value" '.objects[0].offsets[] | select(.offset == 256).latency_share' 20
	}

	test_two_heap_arrays() {
		profile_json_as_user --heap -c 5000 -- taskset -c 0 workload arrays 2000000
		assert_top_finding dram 'Data: allocated in create_hot_array'
		assert_enough_misses .total
		assert_share "hot array" '.objects[] | select(.name | test("create_hot_array")).latency_share' 75
		assert_share "cold array" '.objects[] | select(.name | test("create_cold_array")).latency_share' 25
	}

	test_tlb_misses() {
		profile_json_as_user -- taskset -c 0 workload small-pages
		assert_top_finding tlb 'Code: .*read_pages.*: (9[5-9]|100)\.[0-9]% of it' 'Data: \[anonymous, 32 MiB'
		assert_report "title" '.findings[0].title' 'Accesses miss the TLB on 4K pages'
		profile_json_as_user -- taskset -c 0 workload huge-pages
		assert_report "TLB findings on huge pages" '[.findings[] | select(.kind == "tlb")] | length' 0
	}

	test_mispredictions() {
		profile_json_as_user -- workload branches 3000000
		assert_top_finding mispredictions 'Code: .*branches.rs'
	}

	test_cache_friendly_program() {
		profile_json_as_user -- workload calls 30000000
		assert_no_finding
	}
fi
