# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shared by the scripts: logging, cached setup stages, and queries of a kernel build tree.

source_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${AMD_IBS_CACHE:-${XDG_CACHE_HOME:-${HOME-}/.cache}/amd_ibs}
[[ $cache == /* ]] || cache=$PWD/$cache

log_info() { printf '==> %s\n' "$*" >&2; }

die() {
	printf '%s: %s\n' "${0##*/}" "$*" >&2
	exit 2
}

# Prints the header comment of the running script.
print_help() { sed -n '3,/^[^#]/s/^# \?//p' "$0"; }

# Prints a short hash of standard input, for use as a cache key.
compute_hash() { sha256sum | cut -c1-12; }

# reexec_in_sandbox [ARG]...: re-executes this script in the sandbox, unless it already runs there.
reexec_in_sandbox() {
	[[ -v AMD_IBS_SANDBOX ]] || exec "$source_root/scripts/sandbox" "/src/$(realpath --relative-to="$source_root" "$0")" "$@"
}

# create_disk_image DIRECTORY IMAGE: creates a sparse ext4 image of DIRECTORY.
create_disk_image() {
	local size_kib file_count
	size_kib=$(du -sk --apparent-size "$1" | cut -f1)
	file_count=$(find "$1" -printf . | wc -c)
	rm -f "$2"
	mke2fs -q -t ext4 -b 4096 -O ^has_journal,^metadata_csum,^resize_inode -N $((file_count + 64)) -d "$1" \
		"$2" $((size_kib * 11 / 10 + file_count * 5 + 4096))k >/dev/null
}

# Prints the last line of ./.log every 15 seconds, until end of file on standard input.
show_progress() {
	local start=$SECONDS
	while read -rt 15 || (($? > 128)); do
		printf '    %4ds  %.100s\n' $((SECONDS - start)) "$(tail -n 1 .log)" >&2
	done
}

# run_cached_stage NAME TITLE COMMAND [ARG]...: runs COMMAND once, in $cache/NAME, and prints that path.
# An interrupted stage keeps its files and runs again, so make and apt can resume.
# Never call this in a condition or before || or &&: bash would ignore set -e inside COMMAND.
run_cached_stage() (
	set +e
	local dir=$cache/$1 title=$2
	shift 2
	if [[ ! -e $dir/.done ]]; then
		mkdir -p "$dir" && cd "$dir" && exec 9>.lock || exit
		flock -n 9 || { log_info "$title: waiting for another build" && flock 9; }
	fi
	if [[ ! -e $dir/.done ]]; then
		log_info "$title"
		exec 8> >(show_progress 9>&-)
		(set -e -o pipefail; "$@"; touch "$dir/.done") >.log 2>&1 </dev/null 8>&-
		[[ -e .done ]] || { tail -n 30 .log >&2; die "$title failed; run the same command to resume"; }
	fi
	printf '%s\n' "$dir"
)

# list_packages LIST...: prints the Debian packages in those files of scripts/packages, on one line.
list_packages() { (cd "$source_root/scripts/packages" && grep -hv '^#' "$@" | cut -f1 | xargs -n1 | sort -u | xargs); }

# build_root PACKAGES BACKPORTS: creates a Debian trixie root in ./fs. BACKPORTS may be empty.
# mmdebstrap chooses the mirror, and backports come from the same one.
# shellcheck disable=SC2016 # Hooks expand $1 themselves.
build_root() {
	local packages=$1 backports=$2 hooks=()
	[[ ! $backports ]] || hooks=(
		--setup-hook='sed -n "1{s/ trixie / trixie-backports /p;s/^deb/deb-src/p}" \
			"$1/etc/apt/sources.list" >"$1/etc/apt/sources.list.d/backports.list"'
		--customize-hook="chroot \"\$1\" apt-get install -y --no-install-recommends -t trixie-backports $backports"
	)
	rm -rf fs
	mkdir fs
	mmdebstrap --verbose --variant=apt --include="$packages" \
		--aptopt='Acquire::Check-Valid-Until "false"' --dpkgopt=force-unsafe-io \
		--dpkgopt='path-exclude=/usr/share/locale/*' "${hooks[@]}" \
		trixie | tar -C fs -x --no-same-owner --exclude='./dev/*'
}

# In the following functions, $1 is a kernel build tree or headers directory.
get_kernel_release() { cut -d'"' -f2 "$1/include/generated/utsrelease.h"; }
get_kernel_option() { sed -n "s/^CONFIG_$2=//p" "$1/.config" | tr -d '"'; }
get_kernel_compiler() { get_kernel_option "$1" CC_VERSION_TEXT | sed 's/.*clang.*/clang/; s/ .*//'; }
has_kernel_option() { grep -q "^CONFIG_$2=" "$1/.config"; }
has_rust_metadata() { [[ -e $1/rust/libkernel.rmeta ]]; }

# run_kbuild kernel-crate|standalone TREE OUTPUT_DIRECTORY [MAKE_ARG]...: builds the modules.
run_kbuild() {
	local make_args
	mapfile -t make_args < <(get_toolchain_args "$2")
	mkdir -p "$3"
	if [[ $1 == standalone ]]; then
		ln -sfn "$source_root/rust/standalone/Kbuild" "$3/Kbuild"
		make_args+=(M="$3")
	else
		make_args+=(M="$source_root" MO="$3")
	fi
	make -C "$2" "${make_args[@]}" ${RUSTC:+RUSTC="$RUSTC"} ${BINDGEN:+BINDGEN="$BINDGEN"} "${@:4}" modules
}

# Prints the make arguments that select the kernel's C compiler, one per line.
get_toolchain_args() {
	local compiler
	compiler=$(get_kernel_compiler "$1")
	if [[ $compiler == clang ]]; then
		echo LLVM=1
	else
		printf '%s\n' "CROSS_COMPILE=${compiler%gcc*}" "CC=$compiler"
	fi
}
