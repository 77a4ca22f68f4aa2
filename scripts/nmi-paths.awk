# SPDX-License-Identifier: GPL-2.0
#
# Reads `objdump -dr` of amd_ibs.ko, and walks the calls from each function that can run in an NMI.

BEGIN {
	# The handlers, and the callbacks that perf makes from them and from other PMUs' NMIs.
	handler = "^amd_ibs_(unknown_)?nmi_handler$"
	callback = "4perf12registration.*Registration.*E(14start|13stop|13read)_callback"
	expected_handlers = 2
	expected_callbacks = 6

	# The kernel's stack for NMIs has 8192 bytes, most of which perf needs.
	most_stack = 1536

	# All that those may call outside the module. The kernel's own NMI handlers call each of them.
	allowed = "^((__SCT__rust_)?(perf_(event_overflow|event_account_interrupt|prepare_sample" \
		"|sample_event_took)|arch_perf_update_userpage)|copy_from_(user_nmi|kernel_nofault)" \
		"|_printk|memcpy|memset|__fentry__|__x86_return_thunk)$"
}

/^Disassembly of section / {
	section = substr($4, 1, length($4) - 1)
	current = ""
}

/^[0-9a-f]+ <.*>:$/ {
	current = substr($2, 2, length($2) - 3)
	begins[section][strtonum("0x" $1)] = current
	home[current] = section
	frame[current] = 8
}

# A relocation gives the true target of the branch before it, four bytes short.
/^\t+[0-9a-f]+: R_X86_64_/ {
	if (branch && match($3, /^(.*)([-+])(0x[0-9a-f]+)$/, part)) {
		base[current][branch] = part[1]
		offset[current][branch] = (part[2] == "-" ? -1 : 1) * strtonum(part[3]) + 4
	} else if (branch) {
		base[current][branch] = $3
		offset[current][branch] = 4
	}
	next
}

/^ *[0-9a-f]+:\t/ {
	branch = 0
	sub(/^ *[0-9a-f]+:\t((cs|ds|notrack|bnd) +)*/, "")
	if ($1 ~ /^(call|j[a-z]+)$/ && $2 ~ /^\*/) {
		flaw[current] = "makes an indirect call or jump"
	} else if ($1 ~ /^(call|j[a-z]+)$/) {
		branch = NR
		is_call[branch] = $1 == "call"
		base[current][branch] = section
		offset[current][branch] = strtonum("0x" $2)
	} else if ($1 ~ /^ud[012]$/) {
		flaw[current] = "can trap"
	} else if ($1 ~ /^push/) {
		frame[current] += 8
	} else if ($2 ~ /,%rsp$/) {
		move_stack_pointer($1, $2)
	}
}

# Whatever lowers the stack pointer is added up, so a frame is never underestimated.
function move_stack_pointer(operation, operands,    constant, negative, part) {
	negative = operands ~ /^\$0xffffffff[0-9a-f]{8},/
	constant = negative ? 2 ^ 32 - strtonum("0x" substr(operands, 12, 8)) : strtonum(substr(operands, 2))
	if (operands ~ /^\$/ && operation ~ /^(add|sub|and)$/) {
		if ((operation == "sub") != negative)
			frame[current] += constant
	} else if (operation == "lea" && match(operands, /^(-?)(0x[0-9a-f]+)\(%rsp\),/, part)) {
		frame[current] += part[1] == "-" ? strtonum(part[2]) : 0
	} else if (operands !~ /%rbp\)?,%rsp$/ || operation !~ /^(lea|mov)$/) {
		flaw[current] = "has a stack frame of no fixed size"
	}
}

function target(caller, site,    place, start, best) {
	place = base[caller][site]
	if (!(place in begins))
		return place
	best = -1
	for (start in begins[place])
		if (start + 0 <= offset[caller][site] && start + 0 > best)
			best = start + 0
	return begins[place][best]
}

function reject(path, reason) {
	printf "%s: %s\n", path, reason
	failed = 1
}

# Returns the most stack that a call of `name` takes in the module.
function walk(name, path,    site, callee, below, deepest) {
	path = path (path == "" ? "" : " -> ") name
	if (name ~ allowed)
		return 0
	if (name in depth)
		return depth[name]
	if (name in on_path || !(name in frame)) {
		reject(path, name in on_path ? "is recursive" : "is not known to be safe in an NMI")
		return 0
	}
	if (name in flaw)
		reject(path, flaw[name])

	on_path[name]
	if (name in base) {
		for (site in base[name]) {
			callee = target(name, site)
			below = callee != name || is_call[site] ? walk(callee, path) : 0
			deepest = below > deepest ? below : deepest
		}
	}
	delete on_path[name]
	return depth[name] = frame[name] + deepest
}

END {
	PROCINFO["sorted_in"] = "@ind_str_asc"
	for (name in frame) {
		if (name ~ /^__pfx_/ || (name !~ handler && name !~ callback))
			continue
		handlers += name ~ handler
		callbacks += name ~ callback
		if (name ~ handler && home[name] != ".kprobes.text")
			reject(name, "is open to kprobes")
		printf "%5d bytes of stack: %s\n", walk(name, ""), name
		if (depth[name] > most_stack)
			reject(name, "takes more than " most_stack " bytes of stack")
	}
	if (handlers != expected_handlers || callbacks != expected_callbacks)
		reject("entries", "found " handlers + 0 " NMI handlers and " callbacks + 0 " callbacks")
	if (!failed)
		printf "%d functions can run in an NMI, and none can panic, allocate, lock or sleep\n", length(depth)
	exit failed
}
