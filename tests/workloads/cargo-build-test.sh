#!/bin/sh
# An offline cargo test of a crate with a path dependency, which renames and links across directories.
set -eu
command -v cargo >/dev/null || exit 77
cargo --version >/dev/null 2>&1 || exit 77
mkdir -p app/src dep/src
printf '[package]\nname = "dep"\nversion = "0.1.0"\nedition = "2021"\n' >dep/Cargo.toml
echo 'pub fn answer() -> u8 { 42 }' >dep/src/lib.rs
printf '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\ndep = { path = "../dep" }\n[workspace]\n' >app/Cargo.toml
echo '#[test] fn answers() { assert_eq!(dep::answer(), 42); }' >app/src/lib.rs
cd app
CARGO_TARGET_DIR=target cargo test --offline --quiet --lib -j2 >../log
grep -q '1 passed' ../log
