#!/bin/sh
# Unpacking a release tarball whose entries were owned by some other user id.
set -eu
command -v tar >/dev/null || exit 77
mkdir release unpacked
echo 1.0 >release/VERSION
tar --owner=4321 --group=4321 --numeric-owner -cf release.tar release
tar -xf release.tar -C unpacked
[ "$(cat unpacked/release/VERSION)" = 1.0 ]
