#!/bin/sh
# A linked worktree: commit on a branch there, merge it back and remove it.
set -eu
command -v git >/dev/null || exit 77
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME=Test GIT_AUTHOR_EMAIL=test@example.invalid
export GIT_COMMITTER_NAME=Test GIT_COMMITTER_EMAIL=test@example.invalid
git init -q repo
cd repo
echo base >base
git add base
git commit -qm base
git worktree add -q -b topic ../topic
(cd ../topic && echo extra >extra && git add extra && git commit -qm extra)
git merge -q --ff-only topic
git worktree remove ../topic
[ "$(cat extra)" = extra ]
