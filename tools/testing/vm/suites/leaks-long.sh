# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The suite "leaks" on the debug kernel, where CONFIG_INIT_STACK_ALL_PATTERN exposes uninitialised bytes.
# env: AMD_IBS_MODEL=nmi_delay=3000
# long vm: --cpu zen5 --driver c --kernel debug

# shellcheck source=tools/testing/vm/suites/leaks.sh
. "${BASH_SOURCE[0]%/*}/leaks.sh"
