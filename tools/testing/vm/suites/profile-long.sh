# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# The targets of ibstool profile, and ibstool analyze on what perf itself records.
# long vm: --driver rust
# long vm: --driver c

# shellcheck source=tools/testing/vm/analyze.sh
. "$added_directory/vm/analyze.sh"

assert_finds_missing_function() { assert_report "top function" '.functions[0].name' cache_missing; }

test_ordinary_user() {
	profile_json_as_user -- workload memory
	assert_top_finding dram 'memory.rs'
	assert_finds_missing_function
	ibstool analyze | tee report
	assert_compare "columns" "$(wc -L <report)" -le 100
}

test_ordinary_user_finds_the_slow_array() {
	echo first >perf.data
	echo second >perf.data.1
	profile_json_as_user --heap --html page.html -- sh -c 'echo output; workload arrays 300000; exit 3' 2>errors
	assert_matches errors '^output$'
	assert_matches errors 'exit status 3'
	assert_top_finding dram 'Code: .*read_arrays.* \(arrays.rs:[0-9]+\)' 'Data: allocated in create_hot_array'
	assert_report "top function" '.functions[0].name' read_arrays
	assert_matches page.html create_cold_array
	assert_compare "earlier files" "$(cat perf.data.2 perf.data.1 | xargs)" = "first second"
}

test_missing_perf_is_named_and_nothing_is_lost() {
	echo first >perf.data
	assert_fails 'perf is not in PATH' env PATH=/opt/amd_ibs/bin ibstool profile --heap -- /bin/true
	assert_fails 'is the recording' ibstool analyze --html ./perf.data
	assert_compare "files" "$(echo perf.data* "$(<perf.data)")" = "perf.data first"
}

test_all_cpus_with_kernel_symbols() {
	ibstool profile --json -a -- workload syscalls 100000 >report.json
	assert_report "getppid is named" 'any(.functions[]; .binary == "[kernel]" and (.name | test("getppid")))' true
}

has_samples() { (($(stat -c %s perf.data 2>/dev/null || echo 0) > 1500000)); }

# interrupt_profile TARGET_PREFIX [ARG]...: the prefix "-" signals the process group, as Ctrl-C does.
interrupt_profile() {
	set -m
	ibstool profile --json "${@:2}" >report.json &
	set +m
	wait_until has_samples
	kill -INT -- "$1$!"
	wait $!
	assert_finds_missing_function
}

test_ctrl_c_ends_a_command() { interrupt_profile - -- workload memory 100000000000; }

test_sigint_ends_the_recording_of_a_process() {
	workload memory 100000000000 &
	local pid=$!
	register_cleanup "kill $pid"
	interrupt_profile '' -p $pid
	kill -0 $pid
}

test_failed_recording_keeps_the_earlier_file() {
	echo first >perf.data
	assert_fails 'nothing was recorded' run_without_kallsyms ibstool profile -- no-such-command
	assert_matches failure_output 'No such file'
	assert_compare "files" "$(echo perf.data* "$(<perf.data)")" = "perf.data first"
}

test_static_program_has_no_allocation_sites() {
	profile_json --heap -- /usr/bin/busybox true
	jq -r '.notes[]' report.json | assert_matches - 'dynamically linked'
}

if [[ ${vm_options[driver]} == rust ]]; then
	analyze_json() { run_without_kallsyms ibstool analyze --json >report.json; }

	test_beside_another_profiler() {
		start_recording other -a -e ibs_op// -c 200000
		profile_json -- workload memory
		stop_recording other
		assert_top_finding dram 'memory.rs'
	}

	test_compressed_in_frequency_mode() {
		run_perf record -z -e ibs_op// -d -W -- workload memory 3000000
		analyze_json
		assert_finds_missing_function
		dump_samples ip
		assert_report "samples" .total.samples "$(count_samples .)"
	}

	test_pipe_format() {
		run_perf record -e ibs_op// -c 10000 -d -W -o - -- workload memory | cat >perf.data
		analyze_json
		assert_finds_missing_function
	}

	test_perf_mem_record() {
		run_perf mem record -- workload memory 3000000
		analyze_json
		assert_finds_missing_function
	}

	test_raw_samples_only() {
		record_samples -e ibs_op// -c 10000 -R -- workload memory
		analyze_json
		assert_top_finding dram 'memory.rs'
	}

	test_forwarded_and_fetch_events() {
		record_samples -e cycles:P -c 20000 -- workload calls 5000000
		analyze_json
		assert_report "top function" '.functions[0].name' call_leaf
		record_samples -e ibs_fetch// -c 2000 -d -W -- workload frontend
		analyze_json
		assert_report "top function" '"\(.access_kind) \(.functions[0].name)"' 'fetch execute_large_code'
	}

	test_bad_files() {
		record_samples -e cpu-clock -- true
		assert_fails 'no IBS event was recorded, only ."cpu-clock' ibstool analyze
		truncate -s -100 perf.data
		assert_fails 'truncated' ibstool analyze
	}
fi
