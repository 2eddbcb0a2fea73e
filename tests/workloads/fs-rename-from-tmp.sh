#!/bin/sh
# Publishing a temp file into the workspace by rename(2) when both are on one filesystem.
set -eu
command -v perl >/dev/null || exit 77
draft=$(mktemp)
trap 'rm -f "$draft"' EXIT
echo finished >"$draft"
if [ "$(stat -c %d "$draft")" = "$(stat -c %d .)" ]; then
    perl -e 'rename $ARGV[0], "result" or die "rename: $!\n"' "$draft"
else
    mv "$draft" result
fi
[ "$(cat result)" = finished ]
