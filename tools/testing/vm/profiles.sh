# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# Compares profiles that were recorded without -c with known shares. A share is in basis points
# (units of 0.01%), and is relative to the two functions that a workload has.
#
# A share estimated from n samples of equal weight has a standard deviation of at most 0.5 / sqrt(n),
# so the tolerance of 5 points is four standard deviations at n = 1600. Weighting by the model's DRAM
# latency multiplies the variance by up to 1.8.
share_tolerance=500
min_unweighted_count=1600
min_weighted_count=2900

# By construction of `workload shares`.
patterned_share=4000

# sum_profile_column COLUMN SYMBOL_REGEX: sums that column of the file "profile" over the matching symbols.
sum_profile_column() {
	awk -v column="$1" -v symbol="^($2)" '$NF ~ symbol { sum += $column } END { printf "%.2f\n", sum }' profile
}

# compute_share COLUMN SYMBOL_REGEX OTHER_SYMBOL_REGEX
compute_share() {
	awk -v part="$(sum_profile_column "$1" "$2")" -v total="$(sum_profile_column "$1" "$2|$3")" \
		'BEGIN { printf "%d\n", total ? 10000 * part / total : -1 }'
}

# count_profile_samples SYMBOL_REGEX: the sample count is the second column of "profile".
count_profile_samples() { sum_profile_column 2 "$1" | cut -d. -f1; }

# assert_share LABEL ACTUAL EXPECTED
assert_share() {
	(($2 >= $3 - share_tolerance && $2 <= $3 + share_tolerance)) ||
		fail "$1: expected $3 +/- $share_tolerance basis points, got $2"
	echo "$1: $2 basis points, expected $3"
}

# scale_until_sample_count MIN_COUNT SYMBOL_REGEX ITERATIONS COMMAND [ARG]...
# Runs COMMAND, which writes the file "profile", with a growing iteration count as its last argument
# until the matching symbols have MIN_COUNT samples. Sets $iterations to the final count. No fixed
# count would do, because the period that the driver derives from -F depends on the host's speed.
scale_until_sample_count() {
	local min_count=$1 symbols=$2 sample_count attempt
	iterations=$3
	for attempt in 1 2 3 4 5; do
		"${@:4}" "$iterations"
		sample_count=$(count_profile_samples "$symbols")
		echo "$iterations iterations: $sample_count samples in $symbols after $SECONDS s"
		((sample_count < min_count)) || return 0
		if ((sample_count >= 16)); then
			iterations=$((iterations * min_count * 5 / 4 / sample_count + 1))
		else
			# Too few samples to extrapolate from. The first run of an infrequent event can have none.
			((attempt <= 2)) || break
			iterations=$((iterations * 16))
		fi
	done
	fail "expected $min_count samples in $symbols, got $sample_count"
}

# record_mem_report PERF_RECORD_ARG...: writes overhead, sample count and symbol to "profile".
record_mem_report() {
	record_samples -q -d "$@"
	run_perf mem report --stdio -q -s sym >profile
}

# check_mem_report_share MIN_COUNT PERF_RECORD_ARG... -- workload shares [OPTION]...
check_mem_report_share() {
	scale_until_sample_count "$1" 'reference_|patterned_' 500 record_mem_report "${@:2}"
	assert_share "share of patterned_*" "$(compute_share 1 patterned_ reference_)" $patterned_share
}

# check_miss_share EVENT PATTERN: for an event that counts cycles. A batch of misses takes about 30,000
# cycles, so the gaps lower the density of misses to a quarter.
check_miss_share() {
	local gap=90000
	[[ $2 != wakeups ]] || gap=3000
	check_mem_report_share $min_weighted_count -e "$1" -W -- workload shares --pattern "$2" --gap $gap
}

# check_hash_table_share EVENT: the expected share is that of the core PMU's cache fills from DRAM.
check_hash_table_share() {
	scale_until_sample_count $min_weighted_count '(insert|lookup)_keys' 1 \
		record_mem_report -e "$1" -W -- workload hash-table
	local actual_share
	actual_share=$(compute_share 1 lookup_keys insert_keys)
	# With a fixed period and four long phases, the error is at most two samples per function.
	record_samples -q -e cpu/event=0x43,umask=0x48/u -c 500 -- workload hash-table 2
	run_perf report --stdio -q -n -s sym >profile
	assert_compare "core PMU samples" "$(count_profile_samples '(insert|lookup)_keys')" -ge 400
	assert_share "share of lookup_keys" "$actual_share" "$(compute_share 2 lookup_keys insert_keys)"
}
