#!/bin/sh
# The user has a passwd entry and owns the files it makes, and system files still belong to root.
set -eu
command -v getent >/dev/null || exit 77
[ "$(getent passwd "$(id -u)" | cut -d: -f1)" = "$(whoami)" ]
: >mine
[ "$(stat -c %u mine)" -eq "$(id -u)" ]
chown "$(id -u):$(id -g)" mine
owner=$(stat -c %u /etc/passwd)
[ "$owner" -eq 0 ] || { echo "/etc/passwd appears to belong to uid $owner" >&2; exit 1; }
