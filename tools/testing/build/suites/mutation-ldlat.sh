# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# KUnit and ibstool selftest both fail on a copy of the tree in which LdLatThrsh is shifted down by one bit.
# long vm: none

# build_mutated_module KERNEL NAME
build_mutated_module() {
	mkdir tree
	cp -r /src/{Kbuild,rust,scripts} tree
	sed -i 's/62:59 ld_lat_thrsh/61:58 ld_lat_thrsh/' tree/rust/ibs/hw/regs.rs
	assert_fails differ cmp tree/rust/ibs/hw/regs.rs /src/rust/ibs/hw/regs.rs
	cp "$(tree/scripts/build modules "$1" | grep "/$2$")" .
}

test_kunit_detects_the_mutation() {
	build_mutated_module debug amd_ibs_kunit.ko
	assert_fails '\[FAILED\] .*(ldlat|thresh)' /src/scripts/kunit amd_ibs_kunit.ko
}

test_selftest_detects_the_mutation() {
	build_mutated_module stock amd_ibs.ko
	assert_fails 'not ok .*ldlat' /src/scripts/run-vm --driver c --add amd_ibs.ko -- \
		sh -c 'insmod amd_ibs.ko && ibstool selftest'
}
