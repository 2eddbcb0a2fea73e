#!/bin/sh
# cargo new, which makes its repository with libgit2 and not with git.
set -eu
command -v git >/dev/null && cargo --version >/dev/null 2>&1 || exit 77
cargo new --quiet --offline --vcs git app
[ "$(git -C app rev-parse --git-dir)" = .git ]
[ "$(git -C app config core.bare)" = false ]
git -C app add .
