# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# A failure in module init or event_init leaks nothing, and the built-in driver still works.
# env: AMD_IBS_TIMEOUT=3000
# env: AMD_IBS_KERNEL_ARGS=slab_debug=A;-,kmalloc-512
# long vm: --driver c --kernel debug

test_symbol_lookup_failure() { differential fail-lookups; }

test_allocation_failures_in_event_init() { differential fail-opening; }

test_allocation_failures_in_module_init() { differential fail-loading 16; }

test_no_memory_leaked() {
	local kmemleak=/sys/kernel/debug/kmemleak
	# kmemleak reports an object that is five seconds old and unchanged since the scan before.
	echo scan >$kmemleak
	sleep 5
	echo scan >$kmemleak
	assert_no_match $kmemleak .
}
