#!/bin/sh
# Stopping its own program at a breakpoint in gdb and reading a variable.
set -eu
for tool in gcc gdb; do command -v "$tool" >/dev/null || exit 77; done
cat >area.c <<'EOF'
static int area(int width, int height) { return width * height; }
int main(void) { return area(6, 7) != 42; }
EOF
gcc -g -O0 -o area area.c
DEBUGINFOD_URLS='' gdb -q -nx -batch -ex 'break area' -ex run -ex 'print height' -ex continue ./area >log 2>&1 || :
# shellcheck disable=SC2016 # $1 is gdb's
grep -q '^\$1 = 7$' log || { cat log >&2; exit 1; }
