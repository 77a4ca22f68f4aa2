# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Thirty minutes of ibstool stress and 100,000 opens, a quarter of each on four generations.
# tags: exclusive
# env: AMD_IBS_TIMEOUT=7200
# long vm: --cpu zen2 --kernel debug --smp 4
# long vm: --cpu zen4 --kernel debug --smp 4
# long vm: --cpu zen5 --kernel debug --smp 4
# long vm: --cpu zen6 --kernel debug --smp 4

# shellcheck source=tools/testing/vm/stress.sh
. "${BASH_SOURCE[0]%/*}/../stress.sh"

test_stress() {
	run_stress --seconds 450 --opens 25000
	local counter_name
	for counter_name in core_samples lost throttles; do assert_compare "$counter_name" "$(jq ".$counter_name" summary)" -gt 0; done
}
