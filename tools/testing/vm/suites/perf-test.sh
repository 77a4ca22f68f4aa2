# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# perf's own tests of IBS. perf-long has those that Debian's build of perf cannot run.
# vm: --cpu zen5

test_ibs_via_core_pmu() { run_perf_test 'AMD IBS via core pmu'; }

test_software_filter() { run_perf_test 'AMD IBS software filtering'; }
