#!/bin/sh
# Clones of each kind, a submodule, a rebase and a gc, all in new repositories.
set -eu
command -v git >/dev/null || exit 77
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME=Test GIT_AUTHOR_EMAIL=test@example.invalid
export GIT_COMMITTER_NAME=Test GIT_COMMITTER_EMAIL=test@example.invalid
git() { command git -c protocol.file.allow=always -c maintenance.auto=false "$@"; }
commit() { echo "$1" >"$1" && git add "$1" && git commit -qm "$1"; }
git init -q library
(cd library && commit code)
git init -q --separate-git-dir store project
cd project
commit base
git submodule -q add ../library library
git commit -qm library
git checkout -qb topic
commit extra
git checkout -q -
commit other
git rebase -q HEAD topic
git gc -q
cd ..
git clone -q --bare project project.git
git clone -q --depth 1 --sparse "file://$PWD/project.git" shallow
git clone -q --recurse-submodules project copy
[ "$(cat copy/library/code copy/extra copy/other | xargs)" = 'code extra other' ]
git -C copy mv library moved
git -C copy/moved fsck
