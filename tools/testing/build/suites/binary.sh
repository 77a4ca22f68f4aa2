# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# scripts/check-binary rejects a module with each kind of defect that it checks for.
# vm: none

# assert_rejected_after_objcopy REGEX OBJCOPY_ARG...
assert_rejected_after_objcopy() {
	objcopy "${@:2}" "$(/src/scripts/build modules stock | grep '/amd_ibs.ko$')" faulty.ko
	assert_fails "$1" /src/scripts/check-binary faulty.ko
}

# assert_rejected_with_callee REGEX ASSEMBLY: links the module so that the NMI handler calls ASSEMBLY instead of printk.
assert_rejected_with_callee() {
	objcopy --redefine-sym _printk=faulty "$(/src/scripts/build modules stock | grep '/amd_ibs.ko$')" module.o
	as -o faulty.o <<<".globl faulty; faulty: $2; jmp __x86_return_thunk"
	ld -r -z noexecstack -o faulty.ko module.o faulty.o
	assert_fails "amd_ibs_unknown_nmi_handler.*$1" /src/scripts/check-binary faulty.ko
}

test_panic_is_rejected() {
	assert_rejected_after_objcopy 'imports core.*panic_bounds_check' \
		--redefine-sym strcmp=_RNvNtCs0_4core9panicking18panic_bounds_check
	assert_rejected_with_callee 'faulty: can trap' ud2
}

test_allocation_locking_and_sleeping_are_rejected() {
	local function
	for function in __kmalloc_noprof mutex_lock schedule; do
		assert_rejected_with_callee "faulty -> $function: is not known to be safe" "call $function"
	done
	assert_rejected_after_objcopy '::start_callback -> .*msleep' --redefine-sym __x86_return_thunk=msleep
}

test_indirect_call_is_rejected() {
	assert_rejected_with_callee 'faulty: makes an indirect call' 'call *%rax'
	assert_rejected_with_callee '__x86_indirect_thunk_r11: is not known' 'cs call __x86_indirect_thunk_r11'
}

test_unbounded_or_deep_stack_is_rejected() {
	assert_rejected_with_callee 'faulty -> faulty: is recursive' 'call faulty'
	assert_rejected_with_callee 'faulty: has a stack frame of no fixed size' 'sub %rax, %rsp'
	assert_rejected_with_callee 'takes more than' 'sub $3000, %rsp'
	assert_rejected_with_callee 'takes more than' 'add $-3000, %rsp'
}

test_handler_outside_kprobes_text_is_rejected() {
	assert_rejected_after_objcopy 'amd_ibs_nmi_handler: is open to kprobes' --rename-section .kprobes.text=.text.handlers
}
