# SPDX-License-Identifier: GPL-2.0
#
# The part of the build that Kbuild and rust/standalone/Kbuild share.

bindings-dir := $(dir $(lastword $(MAKEFILE_LIST)))
include $(bindings-dir)features.mk

ccflags-y += $(addprefix -D,$(kernel-features))
feature-cfgs := $(addprefix --cfg ,$(kernel-features))

bindings-c-files := asserts compat helpers pmu_context sample $(if $(filter PERF_CORE_EXPORTED,$(kernel-features)),,unexported)

# Much of a PMU driver runs in NMI context, where a panic kills the machine.
no-panic-lints := $(addprefix -Dclippy::,arithmetic_side_effects expect_used indexing_slicing panic unwrap_used)

# libclang knows few of gcc's options, so it gets only those that shape declarations.
bindgen-c-flags = $(NOSTDINC_FLAGS) $(LINUXINCLUDE) -include $(srctree)/include/linux/compiler_types.h \
	$(filter -D% -U% -std=% -fms-% -funsigned-char -fshort-wchar -m64 -fcf-protection%,$(c_flags)) \
	--target=x86_64-linux-gnu -w -D__BINDGEN__ -DMODULE -Wp,-MMD,$(depfile)

# The target sets bindgen-flags.
quiet_cmd_perf_bindgen = BINDGEN $@
      cmd_perf_bindgen = \
	$(BINDGEN) $< $(bindgen-flags) -o $@ -- $(bindgen-c-flags); \
	sed -Ei -e 's/pub fn rust_exported_/pub fn /' \
		-e 's/pub fn (rust_perf_|__SCT__rust_)(\w+)/$(pound)[link_name = "\1\2"] pub fn \2/' $@
