# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# Estimates that need billions of instructions: uncorrected totals, and infrequent events.
# long vm: --cpu zen5
# env: AMD_IBS_TIMEOUT=1800

# shellcheck source=tools/testing/vm/estimates.sh
. "$added_directory/vm/estimates.sh"

test_total_of_loads() { check_total_estimate mem-loads stream 400000000; }
test_total_of_stores() { check_total_estimate mem-stores stream 400000000; }
test_total_of_branches() { check_total_estimate ibs_ex_ret_brn branches 100000000; }
test_share_of_taken_branches() { check_corrected_estimate ibs_ex_ret_brn_tkn shares --operation branch --gap 0 150000; }
test_share_of_mispredictions() { check_corrected_estimate ibs_ex_ret_brn_misp shares --operation branch --gap 0 150000; }
