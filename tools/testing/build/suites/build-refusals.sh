# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# make selects how to build. If a prerequisite is missing, it fails before compiling, with the cause and the fix.
# vm: none

linux=$(/src/scripts/setup linux)
release=$(<"$linux/release")

# Creates a checkout, and the kernel header files that the checks read.
create_fixture() {
	cp -r /src/{Makefile,scripts} .
	mkdir kdir
	(cd "$linux/headers" && cp --parents .config Module.symvers include/generated/utsrelease.h "$OLDPWD/kdir")
	export KDIR=$PWD/kdir AMD_IBS_CACHE=$PWD/cache
}

set_release() { echo "#define UTS_RELEASE \"$1\"" >kdir/include/generated/utsrelease.h; }

# create_fake_rustc VERSION: ./rustc is the real compiler, except for its version.
create_fake_rustc() {
	printf '#!/bin/sh\n[ "$1" = --version ] && echo rustc %s || /usr/bin/rustc "$@"\n' "$1" >rustc
	chmod +x rustc
}

# assert_make_fails CAUSE_REGEX FIX_REGEX [MAKE_ARG]...
assert_make_fails() {
	assert_fails "$1" make "${@:3}"
	assert_matches failure_output "To fix it: .*$2"
	[[ ! -e build && ! -e cache ]] || fail "make created build/ or cache/ before it failed"
}

# assert_selects REGEX [NAME=VALUE]...
assert_selects() { env "${@:2}" scripts/check-kernel kdir | assert_matches - "$1"; }

test_method_selection() {
	create_fixture
	assert_selects '^standalone .*no Rust metadata'
	assert_selects '^kernel-crate KSRC' KSRC="$linux/source"
	mkdir kdir/rust
	touch kdir/rust/libkernel.rmeta
	assert_selects '^kernel-crate '
	assert_selects '^standalone AMD_IBS_STANDALONE' AMD_IBS_STANDALONE=1
	create_fake_rustc 1.100.1
	assert_selects "^standalone .*is not the kernel's rustc" RUSTC=./rustc
	sed -i /^CONFIG_RUST=/d kdir/.config
	assert_selects '^standalone .*no CONFIG_RUST'
}

test_series_that_are_not_booted_are_announced() {
	create_fixture
	for other in 6.8.0-51-generic 6.17.2 7.4.0 7.20.1 10.0; do
		set_release "$other"
		scripts/check-kernel kdir 2>&1 | assert_matches - 'Linux [0-9]+\.[0-9]+ has not been booted'
	done
	set_release 6.12.0-55.el10.x86_64
	scripts/check-kernel kdir 2>&1 | assert_no_match - booted
}

test_unsupported_kernels() {
	create_fixture
	assert_make_fails 'no kernel build tree at /none' 'apt install linux-headers-' KDIR=/none
	for option in KMSAN RANDSTRUCT CFI_CLANG CFI; do
		echo "CONFIG_$option=y" >>kdir/.config
		assert_make_fails "cannot match CONFIG_$option: ." KSRC=
	done
	sed -i /^CONFIG_RUST=/d kdir/.config
	assert_make_fails 'without CONFIG_RUST$' 'omit KSRC=' KSRC="$linux/source"
	sed -i /^CONFIG_KPROBES=/d kdir/.config
	assert_make_fails 'without CONFIG_KPROBES' 'a kernel that has it'
	rm kdir/Module.symvers
	assert_make_fails 'has not been built' 'make -C'
	for other in 5.14.0-503.el9.x86_64 6.1.0-40-amd64 6.7.12; do
		set_release "$other"
		assert_make_fails 'is not supported.* 6.8 or later' 'newer kernel'
	done
}

# assert_hint OS_RELEASE_LINES FIX_REGEX: make names the missing tools in that distribution's terms.
assert_hint() {
	printf '%b\n' "$1" >os-release
	assert_fails "To fix it: $2$" unshare --map-root-user --mount \
		sh -c 'busybox mount -o bind os-release /etc/os-release && PATH=$PWD/bin exec make'
}

test_missing_tools() {
	create_fixture
	assert_make_fails 'needs rust-src$' 'apt install rust-src$' RUST_LIB_SRC=/none
	mkdir bin
	ln -s /usr/bin/* bin
	rm bin/{bindgen,pahole,x86_64-linux-gnu-gcc-14}
	PATH=$PWD/bin assert_make_fails 'needs gcc-14 bindgen pahole$' 'apt install gcc-14 bindgen pahole$'
	assert_hint 'ID=ubuntu\nID_LIKE=debian' 'sudo apt install gcc-14 bindgen pahole'
	assert_hint 'ID=fedora' 'sudo dnf install gcc bindgen-cli dwarves'
	assert_hint 'ID="almalinux"\nID_LIKE="rhel centos fedora"' 'sudo dnf install gcc bindgen-cli dwarves'
	assert_hint 'ID="sles"\nID_LIKE="suse"' 'sudo zypper install gcc rust-bindgen dwarves'
	assert_hint 'ID=arch' 'sudo pacman -S gcc rust-bindgen pahole'
	assert_hint 'ID=nixos' "install this distribution's packages for gcc-14 bindgen pahole"
}

test_unusable_rustc() {
	create_fixture
	create_fake_rustc 1.75.0
	assert_make_fails 'is version 1.75.0, and the driver needs 1.85' RUSTC= RUSTC=./rustc
	create_fake_rustc 1.90.0
	assert_make_fails "but ./rustc is 'rustc 1.90.0'" 'omit KSRC=' RUSTC=./rustc KSRC="$linux/source"
}

test_missing_or_mismatched_source() {
	create_fixture
	assert_make_fails 'no kernel source at /none' KSRC= KSRC=/none
	sed -i 's/^\(# Linux.x86 7\..\)\..* Kernel/\1.999 Kernel/' kdir/.config
	assert_make_fails 'but the kernel is 7...999' KSRC= KSRC="$linux/source"
}

test_space_in_kdir() {
	create_fixture
	assert_fails 'path with a blank' make KDIR='/usr/src/my kernel'
}

test_install_does_not_build() {
	create_fixture
	assert_fails 'run make first' make install DESTDIR="$PWD/root"
	mkdir -p build/module rust
	echo "$release" >build/module/release
	touch -d tomorrow Kbuild
	assert_fails 'source has changed' make install DESTDIR="$PWD/root"
}
