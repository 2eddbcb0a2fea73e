#!/bin/sh
# The workspace holds only what the command put there, and can be emptied again.
set -eu
echo one >only
listing=$(ls -A)
[ "$listing" = only ] || { echo "unexpected entries: $listing" >&2; exit 1; }
rm only
[ -z "$(ls -A)" ]
