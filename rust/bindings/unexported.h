/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The functions that a sampling PMU needs and that Linux does not export. Rust sees each under its
 * own name and with the type of the kernel's declaration, so a changed signature fails the build.
 */

#include <linux/perf_event.h>
#include <linux/static_call.h>

#define FOR_EACH_UNEXPORTED(X)			\
	X(arch_perf_update_userpage)		\
	X(perf_event_overflow)			\
	X(perf_event_account_interrupt)		\
	X(perf_prepare_sample)			\
	X(perf_sample_event_took)

#ifdef PERF_CORE_EXPORTED

#define DECLARE_UNEXPORTED(name) extern typeof(name) rust_exported_##name;
#define call_unexported(name) name

#else

#define DECLARE_UNEXPORTED(name) DECLARE_STATIC_CALL(rust_##name, name);
#define call_unexported(name) static_call(rust_##name)

/* Points the static calls at their functions. Logs and returns -ENOENT if one is missing. */
int rust_perf_resolve_unexported_symbols(void);

#endif

FOR_EACH_UNEXPORTED(DECLARE_UNEXPORTED)
