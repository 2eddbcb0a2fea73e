#!/bin/sh
# A test that meets a refusal fails, unless its lane expects that very refusal.
set -eu

program=${BUILD:-build}/tests/bin/test_mounts
if [ ! -x "$program" ]; then
	echo "SKIP refusals.sh: $program is not built for this system"
	exit 77
fi

# Usage: expect REFUSALS COUNTS
expect() {
	counts=$(CK_RUN_CASE=inputs_appear_in_a_writable_root SBX_TEST_STRIDE=100 \
		SBX_TEST_SET=linux.namespaces=off SBX_TEST_REFUSALS=$1 "$program" | tail -n 1)
	[ "$counts" = "test_mounts: $2" ] && return
	echo "with SBX_TEST_REFUSALS='$1': $counts"
	return 1
}

expect '' '0 passed, 1 failed, 0 skipped'
expect '|cannot guarantee sockets' '0 passed, 1 failed, 0 skipped'
expect 'cannot guarantee sockets|cannot guarantee mounts' '0 passed, 0 failed, 1 skipped'
