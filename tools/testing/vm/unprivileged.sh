# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# Checks of perf mem record and perf c2c record without -c or swfilt.

# record_hash_table RUNNER SUBCOMMAND [OPTION]...: RUNNER is run_perf or run_perf_as_user, and
# SUBCOMMAND is mem or c2c. All samples must be in user mode.
record_hash_table() {
	set_sysctl kernel.perf_event_paranoid 2
	"$1" "$2" record "${@:3}" "${record_options[@]}" -- workload hash-table 4
	dump_samples weight,misc,ip,sym -f
	assert_some_samples lookup_keys 50
	assert_all_samples '^ *U '
}

# check_ldlat_option THRESHOLD RUNNER SUBCOMMAND [OPTION]...: no sample is at or below THRESHOLD. Some
# sample is less than 64 cycles above it, so the driver has not applied a higher threshold. In the model,
# an L2 hit takes at most 14 cycles, an L3 hit 35 to 60, and DRAM 250 or more.
check_ldlat_option() {
	record_hash_table "${@:2}" --ldlat "$1"
	assert_compare "minimum weight" "$(find_column_min 2)" -gt "$1"
	assert_compare "samples below $(($1 + 64))" "$(awk -v limit=$(($1 + 64)) '$2 < limit' samples | wc -l)" -ge 1
}
