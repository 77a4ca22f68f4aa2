# SPDX-License-Identifier: GPL-2.0
#
# Builds the modules on the kernel's own Rust crates. rust/standalone/Kbuild builds without them.
# Each module links several crates, and gets its own build of each under obj/<module>/.

obj-m += amd_ibs.o

include $(src)/rust/bindings/bindings.mk
rustflags-y += $(feature-cfgs)

# $(call crate,MODULE,CRATE,ROOT,DEPENDENCIES) links the crate at rust/ROOT into MODULE.
define crate
$(1)-y += obj/$(1)/$(2).o
RUSTFLAGS_obj/$(1)/$(2).o := --crate-name $(2) --emit=metadata=$(obj)/obj/$(1)/lib$(2).rmeta \
	-L $(obj)/obj/$(1) $(addprefix --extern ,$(4)) \
	$(if $(filter perf_bindings amd_ibs_kunit,$(2)),,$(no-panic-lints))
$(obj)/obj/$(1)/$(2).o: $(src)/rust/$(3) $(4:%=$(obj)/obj/$(1)/%.o) FORCE
	+$$(call if_changed_rule,rustc_o_rs)
	$$(if $$(RUSTDOC_OUTPUT),$$(call cmd,crate_doc))
endef

quiet_cmd_crate_doc = RUSTDOC $<
      cmd_crate_doc = \
	OBJTREE=$(abspath $(objtree)) RUST_MODFILE=$(modfile) $(RUSTDOC) \
		$(filter-out --emit=% --remap-path-%,$(rust_flags)) -Dwarnings -Zunstable-options \
		-Zcrate-attr=no_std -Zcrate-attr='feature($(rust_allowed_features))' \
		--sysroot=/dev/null -L $(objtree)/rust --extern kernel --extern pin_init \
		--output $(RUSTDOC_OUTPUT) $<

# $(call perf,MODULE) links the PMU driver model into MODULE.
define perf
$(call crate,$(1),perf_bindings,bindings/lib.rs)
$(call crate,$(1),kernel_ext,kernel_ext/lib.rs,perf_bindings)
$(call crate,$(1),perf,perf/lib.rs,perf_bindings kernel_ext)
$(obj)/obj/$(1)/perf_bindings.o: $(obj)/perf_bindings_generated.rs
$(1)-y += $(bindings-c-files:%=obj/$(1)/%.o)
$(obj)/obj/$(1)/%.o: $(src)/rust/bindings/%.c FORCE
	$$(call if_changed_rule,cc_o_c)
endef

$(eval $(call perf,amd_ibs))
$(eval $(call crate,amd_ibs,ibs,ibs/lib.rs))
$(eval $(call crate,amd_ibs,amd_ibs,driver/amd_ibs.rs,ibs kernel_ext perf perf_bindings))

ifeq ($(CONFIG_KUNIT)$(KUNIT_TESTS),yy)
obj-m += amd_ibs_kunit.o
$(eval $(call crate,amd_ibs_kunit,ibs,ibs/lib.rs))
$(eval $(call crate,amd_ibs_kunit,amd_ibs_kunit,kunit/amd_ibs_kunit.rs,ibs))
endif

ifdef SAMPLE_PMU
obj-m += clock_pmu.o timer_pmu.o
$(eval $(call perf,clock_pmu))
$(eval $(call crate,clock_pmu,clock_pmu,sample/clock_pmu.rs,kernel_ext perf))
$(eval $(call perf,timer_pmu))
$(eval $(call crate,timer_pmu,timer_pmu,sample/timer_pmu.rs,kernel_ext perf))
endif

$(obj)/perf_bindings_generated.rs: private bindgen-flags = $(shell grep ^-- $(src)/rust/bindings/parameters)
$(obj)/perf_bindings_generated.rs: $(src)/rust/bindings/bindings.h FORCE
	$(call if_changed_dep,perf_bindgen)

targets += perf_bindings_generated.rs
export PERF_BINDINGS := $(abspath $(obj))/perf_bindings_generated.rs
