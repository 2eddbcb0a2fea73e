#!/bin/sh
# Copying, packing, moving and removing repositories with tools that know nothing of git.
set -eu
command -v git >/dev/null || exit 77
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME=Test GIT_AUTHOR_EMAIL=test@example.invalid
export GIT_COMMITTER_NAME=Test GIT_COMMITTER_EMAIL=test@example.invalid
mkdir copies
cd copies
mkdir first second
git init -q first/repo
git -C first/repo commit -q --allow-empty -m one
git -C first/repo config user.name Kept
git clone -q --bare -c user.name=Kept first/repo first/bare
cp -R first copied
tar -cf - first | tar -xf - -C second
away=$(mktemp -d)
cp -Rp first "$away"
mv "$away/first" returned
rmdir "$away"
mv first moved
for top in copied second/first returned moved; do
	for repository in repo bare; do
		[ "$(git -C "$top/$repository" config user.name)" = Kept ]
		[ "$(git -C "$top/$repository" log --format=%s)" = one ]
	done
done
rm -rf copied second returned moved
[ -z "$(ls -A)" ]
