# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016
# Tests of scripts/run-vm, on which all other suites depend.
# long vm: none

run_vm() { /src/scripts/run-vm --driver c "$@"; }

test_arguments_and_streams_are_passed_verbatim() {
	local name=$'a b,\'$(c)\n' status=0
	echo added >"$name"
	head -c 300000 /dev/urandom >input
	run_vm --add "$name" -- sh -c 'cat; cat "$1"; printf "[%s]" "$@" >/dev/stderr; sleep 999 & exit 7' \
		sh "$name" '' '*' <input >out 2>err || status=$?
	assert_compare status "$status" -eq 7
	cat input "$name" | cmp - out
	printf '[%s]' "$name" '' '*' | cmp - <(sed '/^==> /d' err)
}

test_kernel_warning_fails_the_run() {
	local status=0
	run_vm -- sh -c 'echo "<4>WARNING: at the request of a test" >/dev/kmsg; dmesg -C' 2>err || status=$?
	assert_compare status "$status" -eq 125
	assert_matches err 'kernel reported: .*WARNING: at the request'
}

test_kernel_report_is_printed_despite_later_messages() {
	assert_fails 'second line of the report' run_vm -- sh -c '
		for line in "BUG: at the request of a test" "second line of the report" $(seq 200); do
			echo "<4>$line" >/dev/kmsg
		done'
}

test_timeout_fails_the_run() {
	AMD_IBS_TIMEOUT=1 assert_fails 'still running after 1 seconds' run_vm -- sleep 999
}

test_invalid_options_are_reported() {
	assert_fails "zen1 to zen6 .*'zen7'" run_vm --cpu zen7
	assert_fails "model must be .*'0x100'" run_vm --cpu 0x1a:0x100:0
	assert_fails "caps must be .*'1\+1'" run_vm --cpu 26:2:1+1
	assert_fails "rust, c or none, not 'go'" run_vm --driver go
	assert_fails "stock or debug, not ''" run_vm --kernel ''
	assert_fails "from 1 to 32, not '0'" run_vm --smp 0
	assert_fails 'needs a value' run_vm --smp
	assert_fails "cannot read 'missing'" run_vm --add missing
	assert_fails 'is a directory' run_vm --replay .
	assert_fails 'two files named' run_vm --add /etc/passwd --add /etc/passwd
	assert_fails 'put -- before' run_vm ls
}
