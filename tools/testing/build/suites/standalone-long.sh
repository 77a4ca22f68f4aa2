# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# The standalone build: its binary check, its cost, and how make arrives at it.
# long vm: none

copy_checkout() {
	cp -r /src/{Kbuild,Makefile,rust,scripts} .
	export AMD_IBS_CACHE=$PWD/cache
}

test_check_binary_finds_a_panic_outside_the_nmi_paths() {
	local kdir
	kdir=$(AMD_IBS_LINUX=6.12 /src/scripts/setup headers)
	copy_checkout
	make KDIR="$kdir" 2>&1 | tee log
	assert_matches log 'Building standalone, because the kernel has no CONFIG_RUST'
	assert_no_match log '[Ww]arning'
	/src/scripts/check-binary "$PWD/build/module/amd_ibs.ko"

	sed -i 's/^fn show_counters(.*{$/& assert!(cpu_info.caps() != 1);/' rust/driver/debugfs.rs
	make KDIR="$kdir"
	assert_fails 'the module can panic' /src/scripts/check-binary "$PWD/build/module/amd_ibs.ko"
}

test_make_uses_the_kernel_crate_and_falls_back_if_that_fails() {
	local kdir
	kdir=$(/src/scripts/setup stock)
	copy_checkout
	make KDIR="$kdir" 2>&1 | tee log
	assert_matches log "Building on the kernel's Rust crates, because the kernel provides"
	nm build/module/amd_ibs.ko | assert_matches - ' U _R.*kernel'

	# Only the stand-in has this item.
	echo 'use kernel::print::print_message as _;' >>rust/driver/amd_ibs.rs
	make KDIR="$kdir" 2>&1 | tee log
	assert_matches log "Building standalone, because the kernel's Rust crates are incompatible"
	nm build/module/amd_ibs.ko | assert_no_match - ' U _R'
}

# Prints "row instructions" for the driver's instructions in the rows that take a single code path.
count_instructions() (
	cd /src || exit
	scripts/bench --cpu zen5 --driver rust --workload awk,switches \
		--only op-plain,op-memory,op-raw,op-swfilt,op-switch,fetch-plain,fetch-raw,fetch-switch,foreign,mem-loads,shared-8 |
		awk '$1 ~ /-(plain|no-access|rejected|switch|8)$|^(fetch-raw|foreign)$/ { print $1, $8 }' | sort
)

test_instruction_counts_are_within_5_percent() {
	local row expected actual
	count_instructions >kernel-crate
	AMD_IBS_STANDALONE=1 count_instructions >standalone
	join kernel-crate standalone | tee rows
	assert_compare "rows" "$(wc -l <rows)" -ge 10
	while read -r row expected actual; do
		assert_compare "$row" $((100 * actual)) -le $((105 * expected))
	done <rows
}
