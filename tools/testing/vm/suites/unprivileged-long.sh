# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# perf mem and perf c2c, as an ordinary user at perf_event_paranoid 2 and as root with a privilege filter.
# long vm: --cpu zen2
# long vm: --cpu zen4
# long vm: --cpu zen5
# long vm: AMD_IBS_LINUX=6.12 --cpu zen5

# shellcheck source=tools/testing/vm/unprivileged.sh
. "$added_directory/vm/unprivileged.sh"

test_mem_record() { record_hash_table run_perf_as_user mem; }
test_mem_record_all_user_as_root() { record_hash_table run_perf mem --all-user; }

# perf c2c always requests physical addresses, which the perf core denies to an ordinary user.
test_c2c_record_all_user_as_root() { record_hash_table run_perf c2c -u; }

# perf 6.12 ignores --ldlat.
if ! is_linux_6_12; then
	test_mem_record_ldlat_30() { check_ldlat_option 30 run_perf_as_user mem; }
	test_mem_record_ldlat_256() { check_ldlat_option 256 run_perf_as_user mem; }
	test_c2c_record_ldlat_256_as_root() { check_ldlat_option 256 run_perf c2c -u; }
fi
