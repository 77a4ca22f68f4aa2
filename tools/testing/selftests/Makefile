# SPDX-License-Identifier: GPL-2.0
# Runs or installs ibstool's selftest as a kselftest. ibstool must be in PATH when the test runs.
#
#   make -C tools/testing/selftests KSELFTEST_DIR=LINUX/tools/testing/selftests run_tests
#
# The default of KSELFTEST_DIR is for a copy of this directory in the kernel's selftests directory.

KSELFTEST_DIR ?= ..

TEST_PROGS := ibs_selftest.sh

include $(KSELFTEST_DIR)/lib.mk
