// SPDX-License-Identifier: GPL-2.0

/*
 * Resolves the functions in unexported.h. A kernel that exports them needs none of this file.
 *
 * A kprobe that is never enabled resolves a name to an address. The functions have no valid target
 * for an indirect call under IBT or kCFI, so each is reached by a static call, which is direct.
 */

#include <linux/kprobes.h>
#include <linux/module.h>

#include "unexported.h"

static void *lookup_symbol(const char *name)
{
	struct kprobe probe = { .symbol_name = name, .flags = KPROBE_FLAG_DISABLED };
	int error = register_kprobe(&probe);
	void *address;

	if (error) {
		pr_err("%s: cannot find %s() (%d); the kernel must export it or allow kprobes\n",
		       THIS_MODULE->name, name, error);
		return NULL;
	}
	address = probe.addr;
	unregister_kprobe(&probe);
	return address;
}

#define DEFINE_UNEXPORTED(name) DEFINE_STATIC_CALL_NULL(rust_##name, name);
FOR_EACH_UNEXPORTED(DEFINE_UNEXPORTED)

#define RESOLVE_UNEXPORTED(name)				\
	if (!static_call_query(rust_##name)) {			\
		typeof(name) *function = lookup_symbol(#name);	\
								\
		if (!function)					\
			return -ENOENT;				\
		static_call_update(rust_##name, function);	\
	}

int rust_perf_resolve_unexported_symbols(void)
{
	FOR_EACH_UNEXPORTED(RESOLVE_UNEXPORTED)
	return 0;
}
