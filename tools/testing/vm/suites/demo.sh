# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# make demo, which runs the README's commands, gives an ordinary user the correct profile.
# add: echo README.md
# vm: --driver c --cpu zen5
# long vm: --driver c --cpu zen2
# long vm: --driver c --cpu zen4
# long vm: AMD_IBS_LINUX=6.12 --driver c --cpu zen5

test_readme_commands() {
	set_sysctl kernel.perf_event_paranoid 3
	run_without_kallsyms "$added_directory/vm/demo" "$added_directory/README.md" >output
	cat output
	assert_compare "driver after the last command" "$(get_active_driver)" = c
	assert_compare "owner of perf.data" "$(stat -c %u perf.data)" -ne 0
	grep -m1 -E '^ +[0-9.]+%' output | assert_matches - '\[\.\] lookup_keys'
	assert_matches output '^  1\. Loads wait on DRAM'
	grep -A3 'Load latency by function' output | assert_matches - ' lookup_keys \(workload\)'
	# ibstool profile has renamed the recording of perf record.
	dump_samples weight -f -i perf.data.1
	assert_some_samples . 100
	assert_compare "minimum weight" "$(find_column_min 1)" -gt 256
}

if is_zen_at_least 5 && ! is_linux_6_12; then
	# Validates the model's latency filter independently of amd_ibs.
	test_builtin_driver_ldlat() { check_ldlat_samples; }

	test_raw_samples_show_the_threshold() {
		insmod "$module_path"
		register_cleanup 'rmmod amd_ibs'
		record_samples -e ibs_op/ldlat=256/ -c 100000 -R -- workload shares 200
		dump_register ibs_op_ctl
		assert_all_samples 'LdLatThrsh 1 LdLatEn 1'
	}
fi
