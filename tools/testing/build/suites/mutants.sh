# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# The host tests detect changes of rust/ibs.
# long vm: none
# tags: background

test_host_tests_kill_the_mutants() { /src/scripts/mutants; }
