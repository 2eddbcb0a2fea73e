#!/usr/bin/env bash
# Signals between its own processes: traps, stop and continue, process groups, timeout and SIGPIPE.
set -eu
command -v timeout >/dev/null || exit 77
got=
trap 'got=usr1' USR1
kill -USR1 $$
[ "$got" = usr1 ]
set -m
sleep 8 &
job=$!
set +m
kill -STOP "$job"
kill -CONT "$job"
kill -TERM -- "-$job"
status=0; wait "$job" || status=$?
[ "$status" -eq 143 ]
status=0; timeout 0.1 sleep 8 || status=$?
[ "$status" -eq 124 ]
yes | head -n 1 >/dev/null
[ "${PIPESTATUS[0]}" -eq 141 ]
