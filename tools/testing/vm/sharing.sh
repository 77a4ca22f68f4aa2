# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# Compares what a CPU-wide and a per-task event record together with what each records alone.
#
# The events have perf's default options, except that cycles:P has -F 1000: emulated NMIs are so slow
# that two events at 4000 Hz would leave the guest no CPU time. cycles:P is also the only one under
# perf's frequency controller, so its sample count is compared per second of run time, which needs an
# idle host, and its shares are weighted by period. The other events' sample counts are compared per
# iteration, and their shares are unweighted. For all, the sum of the periods is compared per iteration.

# shellcheck source=tools/testing/vm/profiles.sh
. "${BASH_SOURCE[0]%/*}/profiles.sh"

declare -A event_options=(
	[cycles]='-e cycles:P -F 1000'
	[mem_loads]='-e mem-loads'
	[ldlat]='-e ibs_op/ldlat=256/'
	[l3missonly]='-e ibs_op/l3missonly=1/'
)
declare -A scope_options=([cpu]=--all-cpus [task]='')

# With 25% more than $min_unweighted_count, a recording that has 80% of these samples still has
# enough. The ratio of two counts then has a standard deviation of 3.2%.
min_solo_count=2000

# record_events PATTERN SCOPE:EVENT... ITERATIONS: nests one perf record per event, each writing SCOPE.data.
record_events() {
	local command=() spec
	for spec in "${@:2:$#-2}"; do
		# shellcheck disable=SC2206
		command+=(perf record -q "${record_options[@]}" -o "${spec%:*}.data"
			${scope_options[${spec%:*}]} ${event_options[${spec#*:}]} --)
	done
	run_without_kallsyms "${command[@]}" workload shares --operation load --pattern "$1" "${@: -1}"
}

# write_profile SCOPE: writes period, sample count and symbol to "profile".
write_profile() { run_perf report -i "$1.data" --stdio -q -F period,sample,sym >profile; }

# record_solo PATTERN SCOPE:EVENT ITERATIONS
record_solo() {
	record_events "$@"
	write_profile "${2%:*}"
}

# compute_sample_rate SCOPE:EVENT ITERATIONS: prints samples per million iterations, or per second for cycles:P.
compute_sample_rate() {
	if [[ $1 == *:cycles ]]; then
		run_perf script -i "${1%:*}.data" -F time --comms workload |
			awk 'NR == 1 { start = $1 } END { printf "%d\n", (NR - 1) / ($1 - start) }'
	else
		echo $(($(count_profile_samples 'reference_|patterned_') * 1000000 / $2))
	fi
}

# compute_period_sum ITERATIONS: prints the sum of the periods per iteration.
compute_period_sum() { echo $(($(sum_profile_column 1 'reference_|patterned_' | cut -d. -f1) / $1)); }

# assert_close_to_solo LABEL ACTUAL SOLO
assert_close_to_solo() {
	echo "$1: $2, which is $((100 * $2 / $3))% of $3 alone"
	((100 * $2 >= 80 * $3 && 100 * $2 <= 125 * $3)) || fail "$1: expected 80% to 125%"
}

# assert_event_share SCOPE:EVENT LABEL
assert_event_share() {
	local column=2
	[[ $1 != *:cycles ]] || column=1
	assert_share "share of patterned_loads in $1 $2" "$(compute_share $column patterned_ reference_)" $patterned_share
}

# measure_solo PATTERN SCOPE:EVENT: sets $solo_iterations, $solo_rate and $solo_period_sum, which are
# cached for the boot.
measure_solo() {
	local cache_file=/tmp/solo-$1-$2 min_count=$min_solo_count rate
	if [[ ! -e $cache_file ]]; then
		[[ $2 != *:cycles ]] || min_count=$min_weighted_count
		scale_until_sample_count "$min_count" 'reference_|patterned_' 300 record_solo "$1" "$2"
		assert_event_share "$2" alone
		rate=$(compute_sample_rate "$2" "$iterations")
		echo "$iterations $rate $(compute_period_sum "$iterations")" >"$cache_file"
	fi
	read -r solo_iterations solo_rate solo_period_sum <"$cache_file"
}

# check_event_pair PATTERN SCOPE:EVENT SCOPE:EVENT [SCOPE:EVENT to check]: by default, checks both.
check_event_pair() {
	local specs=("$3" "$2") spec pair_iterations=0
	(($# == 3)) || specs=("$4")
	for spec in "${specs[@]}"; do
		measure_solo "$1" "$spec"
		pair_iterations=$((solo_iterations > pair_iterations ? solo_iterations : pair_iterations))
	done
	record_events "$1" "$2" "$3" $pair_iterations
	for spec in "${specs[@]}"; do
		measure_solo "$1" "$spec"
		write_profile "${spec%:*}"
		assert_event_share "$spec" "in the pair"
		assert_close_to_solo "period sum of $spec" "$(compute_period_sum $pair_iterations)" "$solo_period_sum"
		assert_close_to_solo "sample rate of $spec" "$(compute_sample_rate "$spec" $pair_iterations)" "$solo_rate"
	done
}
