#!/bin/sh
# Making the workspace itself a repository and committing everything in it.
set -eu
command -v git >/dev/null || exit 77
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME=Test GIT_AUTHOR_EMAIL=test@example.invalid
export GIT_COMMITTER_NAME=Test GIT_COMMITTER_EMAIL=test@example.invalid
git init -q .
echo hello >README
git add -A
git commit -qm first
[ "$(git ls-files)" = README ]
[ -z "$(git status --porcelain)" ]
