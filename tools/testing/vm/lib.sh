# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# Assertions, perf wrappers and fixtures for all suites.

module_path=/opt/amd_ibs/amd_ibs.ko
pmu_directory=/sys/bus/event_source/devices

# Assertions

fail() {
	printf '%s\n' "$*" >&2
	exit 1
}

# assert_compare LABEL ACTUAL OPERATOR EXPECTED: OPERATOR is a binary operator of test(1).
assert_compare() {
	test "$2" "$3" "$4" || fail "$1: expected $3 $4, got $2"
	echo "$1: $2"
}

# assert_within_percent PERCENT LABEL ACTUAL EXPECTED
assert_within_percent() {
	((${4} > 0 && 100 * ${3} >= (100 - ${1}) * ${4} && 100 * ${3} <= (100 + ${1}) * ${4})) ||
		fail "$2: expected within $1% of $4, got $3"
	echo "$2: $3, expected $4"
}

# assert_matches FILE REGEX: FILE may be - for standard input.
assert_matches() {
	local text
	text=$(cat "$1")
	grep -aqE -- "$2" <<<"$text" || fail "no line matches /$2/ in:"$'\n'"$(head -n 60 <<<"$text")"
}

# assert_no_match FILE REGEX: FILE may be - for standard input.
assert_no_match() {
	local status=0
	grep -aE -m10 -- "$2" "$1" || status=$?
	((status == 1)) || fail "expected no line of $1 to match /$2/"
}

# assert_fails REGEX COMMAND [ARG]...: COMMAND exits with a nonzero status and its output matches
# REGEX. Writes that output to the file "failure_output".
assert_fails() {
	if "${@:2}" >failure_output 2>&1; then fail "expected a nonzero exit status from: ${*:2}"; fi
	assert_matches failure_output "$1"
}

# The guest

# is_zen_at_least GENERATION: tests the suite's --cpu option.
is_zen_at_least() { [[ ${vm_options[cpu]} == zen[$1-9] ]]; }

# Tests for Debian 13's own kernel and perf, which lack IBS features of the newer ones.
is_linux_6_12() { [[ $(uname -r) == 6.12.* ]]; }

# Prints rust, c or none. Only amd_ibs has an events directory.
get_active_driver() {
	if [[ -e $pmu_directory/ibs_op/events ]]; then
		echo rust
	elif [[ -e $pmu_directory/ibs_op ]]; then
		echo c
	else
		echo none
	fi
}

# Prints the kernel log since the start of the current case.
read_kernel_log() { dmesg -t | awk '/^case test_/ { text = ""; next } { text = text $0 "\n" } END { printf "%s", text }'; }

# A command prefix that drops all privileges.
unprivileged=(setpriv --reuid=65534 --regid=65534 --clear-groups env HOME=/tmp/nobody)

# translate_documented_command COMMAND_LINE: prints a command line for root that runs COMMAND_LINE as an
# ordinary user, unless it starts with sudo. The guest has no sudo.
translate_documented_command() {
	if [[ $1 == 'sudo '* ]]; then echo "${1#sudo }"; else echo "${unprivileged[*]} bash -o pipefail -c ${1@Q}"; fi
}

# wait_until COMMAND [ARG]...: polls COMMAND. The timeout is long enough for an overloaded host.
wait_until() {
	local timeout=120 start_time=$SECONDS
	until "$@"; do
		((SECONDS - start_time < timeout)) || fail "timed out after $timeout s waiting for: $*"
		sleep 0.2
	done
}

# register_cleanup COMMAND: runs COMMAND when the case exits, in reverse order of registration.
register_cleanup() {
	cleanup_commands="$1 || true; ${cleanup_commands-}"
	# shellcheck disable=SC2064
	trap "$cleanup_commands" EXIT
}

# set_sysctl NAME VALUE: the previous value is restored when the case exits.
set_sysctl() {
	register_cleanup "sysctl -q $1=$(sysctl -n "$1")"
	sysctl -q "$1=$2"
}

# set_max_sample_rate SAMPLES_PER_SECOND: the kernel rejects the write while perf_cpu_time_max_percent is 0.
set_max_sample_rate() {
	set_sysctl kernel.perf_cpu_time_max_percent 99
	set_sysctl kernel.perf_event_max_sample_rate "$1"
	set_sysctl kernel.perf_cpu_time_max_percent 0
}

# Running perf

# run_without_kallsyms COMMAND [ARG]...: runs COMMAND with a truncated /proc/kallsyms. Parsing that
# file dominates a short perf command under emulation, and only kernel symbol names depend on it.
run_without_kallsyms() {
	[[ -e /tmp/kallsyms ]] || grep -i -m 20 ' t ' /proc/kallsyms >/tmp/kallsyms
	unshare -m --propagation unchanged sh -c 'mount -o bind /tmp/kallsyms /proc/kallsyms && exec "$@"' sh "$@"
}

run_perf() { run_without_kallsyms perf "$@"; }

# These disable perf record's slow metadata collection. To attach to a running process, add --synth=all.
record_options=(--no-buildid --no-bpf-event --synth=no --proc-map-timeout 100000)
record_samples() { run_perf record "${record_options[@]}" "$@"; }
run_perf_as_user() { run_without_kallsyms "${unprivileged[@]}" perf "$@"; }
record_samples_as_user() { run_perf_as_user record "${record_options[@]}" "$@"; }

# start_recording NAME [ARG]...: records to NAME.data in the background, until stop_recording NAME.
start_recording() {
	mkfifo "$1.stop"
	# The case holds the FIFO's only write end, so the recording also ends if the case fails.
	local stop_fd
	exec {stop_fd}<>"$1.stop"
	record_samples -o "$1.data" "${@:2}" -- sh -c 'touch "$0.started"; head -n 1' "$1" <"$1.stop" {stop_fd}>&- &
	echo $! >"$1.pid"
	wait_until test -e "$1.started"
}
stop_recording() {
	echo >"$1.stop"
	wait "$(<"$1.pid")"
}

# run_perf_test NAME: that test of `perf test` passes and skips nothing. Writes the file "test_output".
run_perf_test() {
	run_perf test -vv "$1" 2>&1 | tee test_output
	assert_matches test_output "$1.*: Ok"
	assert_no_match test_output ': (Skip|FAILED)|\[SKIP\]'
}

# The file "samples", which has one line per sample

# dump_samples FIELDS [PERF_SCRIPT_ARG]...: writes those fields of each sample in perf.data.
dump_samples() { run_perf script -F "$@" >samples; }

# dump_register NAME: writes perf's decoding of that register for each raw sample in perf.data.
dump_register() {
	run_perf report -D >dump
	grep -a "^$1:" dump | tr -s ' \t' ' ' >samples
}

# count_samples REGEX: prints the number of matching lines.
count_samples() { grep -acE -- "$1" samples || (($? == 1)); }

# find_column_min COLUMN: prints the minimum value in that column, counted from 1.
find_column_min() { awk -v column="$1" 'NR == 1 || $column < min { min = $column } END { print min + 0 }' samples; }

# assert_some_samples REGEX [MIN_COUNT]: at least MIN_COUNT samples match, by default 10.
assert_some_samples() { assert_compare "samples that match /$1/" "$(count_samples "$1")" -ge "${2:-10}"; }

# assert_all_samples REGEX: there are at least 10 samples, and all of them match.
assert_all_samples() {
	assert_some_samples .
	! grep -avE -m10 -- "$1" samples || fail "the samples above do not match /$1/"
}

# Smoke tests

# check_sampling [OP_EVENT [PERIOD]]: both units sample a workload.
check_sampling() {
	local period=${2:-20000}
	record_samples -e "${1:-ibs_op//}" -e ibs_fetch// -c "$period" -- workload calls $((period * 100))
	dump_samples event,ip,sym
	assert_some_samples "${1:-ibs_op//}.*call_leaf"
	assert_some_samples 'ibs_fetch//.*call_leaf'
}

# check_ldlat_samples [PERF_RECORD_ARG]...: ldlat=256 samples the function that misses the caches.
check_ldlat_samples() {
	record_samples -e ibs_op/ldlat=256/ -c 10000 -d -W "$@" -- workload memory 200000
	dump_samples weight,ip,sym --hide-call-graph
	assert_some_samples cache_missing 100
	assert_compare "minimum weight" "$(find_column_min 1)" -gt 256
}
