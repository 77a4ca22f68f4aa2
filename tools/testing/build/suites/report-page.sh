# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2154
# The page of ibstool analyze --html in headless Chromium. The recording comes from the VM and is
# analyzed outside it, with the binary taken from perf's build ID cache.
# long vm: none

test_page_in_chromium() {
	local programs=$CARGO_TARGET_DIR/release options=(--headless --disable-gpu --disable-quic --no-first-run)
	options+=(--disable-background-networking --disable-component-update --disable-sync "--user-data-dir=$PWD/chromium")
	((EUID != 0)) || options+=(--no-sandbox)
	export HOME=$PWD
	/src/scripts/run-vm --smp 2 -- sh -ec 'name="<img src=x onerror=alert(1)>"; cp /opt/amd_ibs/bin/workload "$name"
		ibstool profile --heap -- sh -c "./\"\$0\" fields 200000; ./\"\$0\" false-sharing 3000000" "$name" >&2
		tar c perf.data perf.data.heap' | tar x
	perf buildid-cache --add "$programs/workload"
	"$programs/ibstool" analyze --html page.html
	assert_no_match page.html '(src|href)="[^#]|url\('

	{ cat page.html && echo '<script>' && cat /src/tools/testing/build/check-page.js && echo '</script>'; } >test.html
	timeout 300 chromium "${options[@]}" --window-size=1280,900 --dump-dom "file://$PWD/test.html" >dom 2>chromium.log
	sed -n 's/.*<title>\(.*\)<.title>.*/\1/p' dom | tee result
	assert_matches result '^passed [0-9]+ checks$'
}
