// SPDX-License-Identifier: GPL-2.0

#include <linux/slab.h>

#include "compat.h"

#ifndef HAVE_DEVICE_SHOW_STRING
ssize_t device_show_string(struct device *device, struct device_attribute *attribute, char *buffer)
{
	const char *value = container_of(attribute, struct dev_ext_attribute, attr)->var;

	return sysfs_emit(buffer, "%s\n", value);
}
#endif

void rust_perf_syscore_register(struct syscore_registration *registration,
				int (*suspend)(void *data), void (*resume)(void *data))
{
#ifdef HAVE_STRUCT_SYSCORE
	registration->ops = (struct syscore_ops){ .suspend = suspend, .resume = resume };
	registration->syscore = (struct syscore){ .ops = &registration->ops };
	register_syscore(&registration->syscore);
#else
	/* The callbacks get no argument here, and ignore theirs. kCFI would reject the call. */
	BUILD_BUG_ON(IS_ENABLED(CONFIG_CFI) || IS_ENABLED(CONFIG_CFI_CLANG));
	registration->ops = (struct syscore_ops){ .suspend = (void *)suspend, .resume = (void *)resume };
	register_syscore_ops(&registration->ops);
#endif
}

void rust_perf_syscore_unregister(struct syscore_registration *registration)
{
#ifdef HAVE_STRUCT_SYSCORE
	unregister_syscore(&registration->syscore);
#else
	unregister_syscore_ops(&registration->ops);
#endif
}

u64 rust_perf_attr_config4(const struct perf_event_attr *attr)
{
#ifdef PERF_ATTR_SIZE_VER9
	return attr->config4;
#else
	return 0;
#endif
}

bool rust_perf_can_profile_kernel(struct perf_event *event)
{
#ifdef HAVE_PERF_ALLOW_KERNEL_VOID
	return perf_allow_kernel() == 0;
#else
	return perf_allow_kernel(&event->attr) == 0;
#endif
}

int rust_perf_pmu_set_package_scope(struct pmu *pmu)
{
#ifdef HAVE_PERF_PMU_SCOPE
	pmu->scope = PERF_PMU_SCOPE_PKG;
	return 0;
#else
	return -EOPNOTSUPP;
#endif
}

/* The per-CPU variable is either the context itself or a pointer to it. */
struct perf_cpu_pmu_context *get_cpu_pmu_context(struct pmu *pmu, unsigned int cpu)
{
	void *variable = per_cpu_ptr(pmu->cpu_pmu_context, cpu);

	return sizeof(*pmu->cpu_pmu_context) == sizeof(void *) ? *(void **)variable : variable;
}

#ifndef HAVE_PERF_PMU_REVOKE
/* A device cannot be added twice, and pmu_dev_alloc() is not exported. */
int rust_perf_pmu_recreate_device(struct pmu *pmu)
{
	struct device *old = pmu->dev;
	struct device *new = kzalloc(sizeof(*new), GFP_KERNEL);
	int error;

	if (!new)
		return -ENOMEM;

	device_initialize(new);
	new->groups = old->groups;
	new->bus = old->bus;
	new->parent = old->parent;
	new->release = old->release;
	dev_set_drvdata(new, pmu);

	error = dev_set_name(new, "%s", pmu->name) ?: device_add(new);
	if (error)
		goto put_new;

	error = sysfs_update_groups(&new->kobj, pmu->attr_update);
	if (error)
		goto delete_new;

	pmu->dev = new;
	put_device(old);
	return 0;

delete_new:
	device_del(new);
put_new:
	put_device(new);
	return error;
}
#endif
