# SPDX-License-Identifier: GPL-2.0
#
# Probes for the differences between kernels. Stable and vendor kernels backport these changes, so a
# version number does not identify them. Each name in $(kernel-features) is a macro in C, where only
# compat.h and compat.c test it, and a cfg in Rust.

# $(call probe,NAME,HEADER,REGEX) adds NAME if a line of HEADER matches REGEX.
probe = $(eval kernel-features += $(if $(shell grep -E '$(3)' $(srctree)/$(2)),$(1)))

kernel-features :=
$(call probe,HAVE_DEVICE_SHOW_STRING,include/linux/device.h,\bdevice_show_string\b)
$(call probe,HAVE_HRTIMER_SETUP,include/linux/hrtimer.h,void hrtimer_setup\b)
$(call probe,HAVE_PERF_ALLOW_KERNEL_VOID,include/linux/perf_event.h,perf_allow_kernel.void)
$(call probe,HAVE_PERF_PMU_REVOKE,include/linux/perf_event.h,int perf_pmu_unregister\b)
$(call probe,HAVE_PERF_PMU_SCOPE,include/linux/perf_event.h,PERF_PMU_SCOPE_PKG)
$(call probe,HAVE_STRUCT_SYSCORE,include/linux/syscore_ops.h,^struct syscore \{)

# Set if the kernel exports the functions in unexported.h, as scripts/patches makes it do.
kernel-features += $(if $(shell grep -w arch_perf_update_userpage $(objtree)/Module.symvers),PERF_CORE_EXPORTED)
