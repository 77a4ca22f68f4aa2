# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# ibstool profile on Debian's programs, which are stripped, and its agreement with perf mem report.
# long vm: --cpu zen5
# long vm: AMD_IBS_LINUX=6.12 --cpu zen5

# shellcheck source=tools/testing/vm/analyze.sh
. "$added_directory/vm/analyze.sh"

# assert_latency_in REGEX: at least 80% of the latency is in binaries that match.
assert_latency_in() {
	local filter='[.functions[] | select(.binary | test($regex)).latency_share] | add * 100 | round'
	assert_compare "latency in $1" "$(jq --arg regex "$1" "$filter" report.json)" -ge 80
}

test_sqlite3() {
	profile_json_as_user --heap -- sqlite3 :memory: \
		'create table t as select random() as key, randomblob(200) as value from generate_series(1, 40000);
		 create index i on t(key); select sum(unicode(hex(value))) from t indexed by i where key > 0'
	ibstool analyze
	assert_latency_in '^(libsqlite3|libc)\.so'
	assert_report "kind of the top object" '.objects[0].kind' allocation
	assert_report "SQLite's functions are named" 'any(.functions[:10][]; .name | test("^sqlite3"))' true
}

test_python3() {
	profile_json_as_user -- python3 -c 'import random
d = {i * 7919: str(i) for i in range(200000)}; keys = list(d); random.shuffle(keys)
for _ in range(3): sum(map(len, map(d.get, keys)))'
	ibstool analyze
	assert_top_finding dram python3
	assert_latency_in '^python3'
	jq -r '.notes[]' report.json | assert_matches - 'python3[.0-9]*, without symbols: it is stripped'
}

test_shares_agree_with_perf_mem_report() {
	record_samples -e ibs_op/ldlat=256/ -c 5000 -d -W -- workload hash-table
	assert_agrees_with_perf
}
