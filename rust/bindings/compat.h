/* SPDX-License-Identifier: GPL-2.0 */
/* One interface to everything that differs between the supported kernels. See features.mk. */

#ifndef AMD_IBS_COMPAT_H
#define AMD_IBS_COMPAT_H

#include <linux/device.h>
#include <linux/hrtimer.h>
#include <linux/perf_event.h>
#include <linux/syscore_ops.h>
#include <asm/hardirq.h>

#if __has_include(<linux/hrtimer_bases.h>) && !defined(__BINDGEN__)
#include <linux/hrtimer_bases.h>
#endif

/* An 8-byte slot with the selector in its low 16 bits. Since FRED support, it is a union. */
enum { PT_REGS_CS_OFFSET = offsetof(struct pt_regs, cs) };

#ifndef inc_perf_irq_stat
#define inc_perf_irq_stat() inc_irq_stat(apic_perf_irqs)
#endif

#ifndef PERF_EV_CAP_READ_SCOPE
#define PERF_EV_CAP_READ_SCOPE 0
#endif

#ifndef HAVE_HRTIMER_SETUP
#define hrtimer_setup(timer, callback, clock, mode)	\
	do {						\
		hrtimer_init(timer, clock, mode);	\
		(timer)->function = (callback);		\
	} while (0)
#endif

#ifndef HAVE_DEVICE_SHOW_STRING
#define device_show_string compat_device_show_string
ssize_t device_show_string(struct device *device, struct device_attribute *attribute, char *buffer);
#endif

struct syscore_registration {
	struct syscore_ops ops;
#ifdef HAVE_STRUCT_SYSCORE
	struct syscore syscore;
#endif
};

void rust_perf_syscore_register(struct syscore_registration *registration,
				int (*suspend)(void *data), void (*resume)(void *data));
void rust_perf_syscore_unregister(struct syscore_registration *registration);

/* Returns 0 if perf_event_attr has no such field. */
u64 rust_perf_attr_config4(const struct perf_event_attr *attr);

/* Returns whether perf_allow_kernel() succeeds. */
bool rust_perf_can_profile_kernel(struct perf_event *event);

/* Returns -EOPNOTSUPP if the perf core cannot manage a PMU's cpumask. */
int rust_perf_pmu_set_package_scope(struct pmu *pmu);

struct perf_cpu_pmu_context *get_cpu_pmu_context(struct pmu *pmu, unsigned int cpu);

#ifndef HAVE_PERF_PMU_REVOKE
/* Replaces pmu->dev, on which device_del() was called, with a new device in sysfs. */
int rust_perf_pmu_recreate_device(struct pmu *pmu);
#endif

#endif
