/* SPDX-License-Identifier: GPL-2.0 */
/* What bindgen reads. See the file "parameters" for what it takes from it. */

#include <linux/perf_event.h>
#include <asm/apic.h>
#include <asm/extable_fixup_types.h>
#include <asm/nmi.h>
#include <asm/tsc.h>

#include "helpers.h"
#include "unexported.h"
