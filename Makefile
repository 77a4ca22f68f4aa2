# SPDX-License-Identifier: GPL-2.0
# A comment that starts with ## is the help for its target.

export KDIR ?= /lib/modules/$(shell uname -r)/build

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: $(shell sed -n 's/^\([a-z-]*\):.*\#\# .*/\1/p' Makefile)

modules: ## build build/module/amd_ibs.ko for the running kernel, or for KDIR= (the default)
	@scripts/module build "$$KDIR"

ibstool: ## build build/bin/ibstool with this machine's cargo
	@command -v cargo >/dev/null || { echo "ibstool needs cargo: $$(scripts/install-command cargo)" >&2; exit 2; }
	cargo install --locked --no-track --force --root build --path tools/ibstool

install: ## install the module, and ibstool if it is built; neither builds nor loads anything
	@scripts/module install "$$KDIR"

uninstall: ## undo install
	@scripts/module uninstall "$$KDIR"

deb: ## build the packages amd-ibs-dkms and ibstool in build/deb
rpm: ## build the same packages in build/rpm
deb rpm:
	@scripts/sandbox --long scripts/package $@ "$$(git config user.name)" "$$(git config user.email)"

demo: ## run the README's commands on an emulated Zen 5
	@scripts/run-vm --driver c --add tools/testing/vm --add README.md -- vm/demo README.md </dev/null

test: setup lint docs test-host kunit check-binary bench-check test-vm ## run setup, lint, docs, test-host, kunit, check-binary, bench-check and test-vm

setup: ## fill the cache that the tests need, two stages in parallel
	@echo debug stock image | scripts/sandbox xargs -P2 -n1 scripts/setup >/dev/null
	@AMD_IBS_LINUX=6.12 scripts/setup stock >/dev/null

lint: ## run rustfmt, shellcheck and clippy
	@scripts/lint

test-host: ## run the tests that need no VM
	@scripts/cargo test --quiet --workspace

kunit: ## run the KUnit tests in QEMU
	@scripts/kunit

check-binary: ## check that both builds of amd_ibs.ko cannot panic, and what their NMI paths call
	@scripts/check-binary
	@AMD_IBS_LINUX=6.12 scripts/check-binary

test-vm: ## run the tests in the VM; TESTS='SUITE SUITE:CASE' selects a subset
	@set -f; tools/testing/vm/run $(TESTS)

test-long: ## run the slow tests, which make test omits
	@set -f; scripts/sandbox --long tools/testing/vm/run --long $(TESTS)

test-install: deb rpm ## install from the packages, with DKMS and from a clone in a clean root, and boot each
	@tools/testing/build/install/run

bench: ## count instructions and MSR accesses of both drivers; see scripts/bench --help
	@scripts/bench
	@scripts/bench-analyze

bench-check: ## fail if amd_ibs costs more than its recorded baseline
	@scripts/bench check

docs: ## build the manual in build/docs
	@scripts/sandbox sphinx-build -q -C -W -D project=amd_ibs -D highlight_language=none Documentation build/docs

rustdoc: ## build the API documentation of the module's crates in build/rustdoc
	@scripts/build modules debug RUSTDOC_OUTPUT=/src/build/rustdoc -j1 >/dev/null

rust-analyzer: ## write rust-project.json, which describes the module's crates to an editor
	@scripts/rust-project >rust-project.json

clean: ## remove build/; the cache of toolchain and kernels stays
	rm -rf build

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 16
