# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Bugs of the built-in driver whose tests need KVM, suspend or a long run.
# add: cd "$(scripts/setup linux)/modules" && echo "$PWD"/{virt/lib/irqbypass,arch/x86/kvm/kvm{,-amd}}.ko.xz
# long vm: --cpu zen5 --driver c
# long vm: --cpu zen6 --driver c

# Zen 6 filters by privilege in hardware.
test_frequency() {
	if is_zen_at_least 6; then differential probe zen6-frequency; else differential probe filtered-frequency; fi
}

test_cpu_time_limit() { differential probe governor; }

test_guest_samples() {
	local name
	for name in irqbypass kvm kvm-amd; do insmod "${added_directory:?}/$name.ko.xz"; done
	differential probe guest-ip guest-host-ip
	rmmod kvm_amd kvm irqbypass
}

test_suspend() { differential probe suspend; }
