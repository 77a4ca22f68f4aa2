# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# The standalone module passes the takeover suite and the selftest, on each kernel and with each compiler.
# vm: AMD_IBS_LINUX=6.12 --driver c --smp 2
# long vm: AMD_IBS_LINUX=6.12-generic --driver c --smp 2
# long vm: AMD_IBS_LINUX=6.12-rt --driver c --smp 2
# long vm: AMD_IBS_LINUX=6.12 AMD_IBS_STANDALONE=newest-rustc --driver c --smp 2
# long vm: AMD_IBS_LINUX=7.2 AMD_IBS_STANDALONE=1 --driver c --smp 2
# long vm: AMD_IBS_LINUX=7.3 AMD_IBS_STANDALONE=1 --driver c --smp 2

# shellcheck source=tools/testing/vm/suites/takeover.sh
. "$(dirname "${BASH_SOURCE[0]}")/takeover.sh"

load_module() {
	insmod "$module_path"
	register_cleanup 'rmmod amd_ibs'
}

test_selftest() {
	load_module
	assert_matches /proc/kallsyms ' rust_module_init\s+\[amd_ibs\]'
	ibstool selftest | tee ktap
	assert_matches ktap '^ok .*ldlat'
}

# perf 6.12 sets exclude_guest by default, and drops these features if the driver rejects that.
test_perf_keeps_its_features() {
	load_module
	check_ldlat_samples --data-page-size
	run_perf evlist -v >attributes
	assert_matches attributes 'sample_type: \S*DATA_PAGE_SIZE\S*WEIGHT_STRUCT'
	assert_matches attributes 'mmap2: 1'
	read_kernel_log | assert_no_match - '^amd_ibs: ibs_op:'
}
