# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# Behaviour that depends on the Zen generation.
# vm: --cpu zen1
# long vm: --cpu zen4
# vm: --cpu zen5
# vm: --cpu zen6
# long vm: --cpu zen2
# long vm: --cpu zen3
# long vm: AMD_IBS_LINUX=6.12 --cpu zen3

# shellcheck source=tools/testing/vm/unprivileged.sh
. "$added_directory/vm/unprivileged.sh"

# assert_sysfs_file_from_zen FILE GENERATION: the file is in sysfs from that generation on.
assert_sysfs_file_from_zen() {
	if is_zen_at_least "$2"; then assert_matches "$pmu_directory/$1" .; else assert_compare "$1" "$(compgen -G "$pmu_directory/$1" || true)" = ''; fi
}

test_sysfs_follows_cpuid() {
	assert_sysfs_file_from_zen ibs_op/format/cnt_ctl 1
	assert_sysfs_file_from_zen ibs_fetch/format/rand_en 1
	assert_sysfs_file_from_zen ibs_op/format/l3missonly 4
	assert_sysfs_file_from_zen ibs_op/caps/zen4_ibs_extensions 4
	assert_sysfs_file_from_zen ibs_op/format/ldlat 1
	assert_sysfs_file_from_zen ibs_op/caps/ldlat 1
	assert_sysfs_file_from_zen ibs_op/caps/ldlat_hw 5
	assert_sysfs_file_from_zen ibs_op/format/strmst 6
	assert_sysfs_file_from_zen ibs_fetch/format/fetchlat 6
}

if ! is_zen_at_least 6; then
	test_unsupported_term_is_logged_once() {
		# This generation has no format/strmst, so set its bit directly.
		assert_fails 'sys_perf_event_open failed, error -22' record_samples -vv -e ibs_op/config1=0x1000/ -- true
		read_kernel_log >log
		assert_compare "log lines" "$(grep -c '^amd_ibs: .*strmst.*this CPU lacks' log)" -eq 1
	}
fi

# perf 6.12 ignores --ldlat.
is_linux_6_12 || test_mem_record_ldlat_as_an_ordinary_user() { check_ldlat_option 30 run_perf_as_user mem; }

test_min_latency_finds_slow_loads() {
	record_samples -e ibs_op/min_latency=300/ -c 100000 -d -W -- workload memory 100000
	dump_samples data_src,weight,ip,sym
	assert_some_samples 'RAM hit.*cache_missing'
	dump_samples weight
	assert_compare "minimum weight" "$(find_column_min 1)" -ge 300
}

test_selftest() {
	ibstool selftest >ktap || { grep -v '^ok ' ktap && false; }
	assert_matches ktap '^# Totals: pass:[1-9][0-9]* fail:0 '
	# A Zen 6 has every feature.
	! is_zen_at_least 6 || assert_matches ktap '^# Totals: .* skip:0'
}
