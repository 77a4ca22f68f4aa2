# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2154
# No sample contains data that the event's owner has no permission to read. The built-in driver is the negative control.
# env: AMD_IBS_MODEL=nmi_delay=3000
# long vm: --cpu zen6 --driver c
# vm: --cpu zen5 --driver c
# long vm: AMD_IBS_LINUX=6.12 --cpu zen5 --driver c

test_no_kernel_data_in_samples() {
	local options=()
	# On Zen 6 the built-in driver stops claiming a late NMI after a timeout, which causes an unknown NMI.
	# That of Linux 6.12 has no user-only events.
	if is_zen_at_least 6 || is_linux_6_12; then options+=(--only-ours); fi
	if [[ ${vm_options[kernel]} == debug ]]; then
		options+=(weight-padding)
	else
		options+=(leak-root leak-fetch leak-shared)
	fi
	differential probe "${options[@]}" leak-op leak-branches
}
