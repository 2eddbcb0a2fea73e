#!/bin/sh
# One file and one line add a back end. They are added to a copy of the sources and of the objects
# in $BUILD, so only what includes the list of back ends is compiled again.
set -eu
cd "$(dirname "$0")/../.."

built=${BUILD:-build}
unset MAKEFLAGS MAKELEVEL MFLAGS
# No caches can be kept there, so none are in a real home folder.
export XDG_STATE_HOME=/dev/null

work=$(mktemp -d /var/tmp/sbx-toy.XXXXXX)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM

fail() {
	echo "toy: $1"
	exit 1
}

mkdir -p "$work/lib" "$work/build/obj" "$work/workspace"
cp -Rp Makefile include pkgconfig "$work"
for entry in lib/*; do
	[ "$entry" = lib/bindings ] || cp -Rp "$entry" "$work/lib"
done
cp -Rp "$built/gen" "$work/build"
cp -Rp "$built/obj/lib" "$work/build/obj"
find "$work/build" -name '*.d' -exec sed -i.old "s|$built/|build/|g" {} +

mkdir "$work/lib/backend/toy"
cp tests/backend/toy.c "$work/lib/backend/toy/backend.c"
echo 'BACKEND(toy)' >>"$work/lib/backend/list.h"

cd "$work"
"${MAKE:-make}" -s BUILD=build all
[ -z "$(find build/obj/lib/api -name '*.o' -newer lib/backend/list.h)" ] ||
	fail 'the API was compiled again'

# Usage: write_under BACKEND, which prints the name that the command is told
write_under() {
	# shellcheck disable=SC2016 # for the command's shell
	../build/bin/sbx run --set "backend=$1" -- \
		sh -c 'trap "" XFSZ; echo data >"$1" 2>/dev/null; echo "${SANDBOX:-}"' sh "$1" 2>&1
}

cd workspace
output=$(write_under ulimit) || fail "the control failed: $output"
[ -s ulimit ] || fail 'the control wrote nothing'
output=$(write_under toy) || fail "the command failed: $output"
echo "$output" | grep -qx toy || fail "the command was not told its back end: $output"
[ -e toy ] || fail 'the command did not run'
[ ! -s toy ] || fail 'the command was not confined'
DOCKER_HOST=unix:///nonexistent ../build/bin/sbx doctor | grep -qw toy ||
	fail 'sbx doctor does not list it'
echo 'toy: passed'
