#!/bin/sh
# A recursive parallel make that builds a shared library and a program that loads it.
set -eu
for tool in gcc make; do command -v "$tool" >/dev/null || exit 77; done
mkdir lib
echo 'int triple(int n) { return 3 * n; }' >lib/triple.c
printf 'libtriple.so: triple.c\n\tgcc -shared -fPIC -o $@ $<\n' >lib/Makefile
cat >main.c <<'EOF'
#include <dlfcn.h>
#include <stdio.h>
int main(void) {
    void *lib = dlopen("./lib/libtriple.so", RTLD_NOW);
    if (!lib) { puts(dlerror()); return 1; }
    int (*triple)(int) = (int (*)(int))dlsym(lib, "triple");
    printf("%d\n", triple(14));
    return 0;
}
EOF
# shellcheck disable=SC2016 # make expands these
printf 'all: app sub\napp: main.c\n\tgcc -o $@ $< -ldl\nsub:\n\t$(MAKE) -C lib\n' >Makefile
make -s -j2
[ "$(./app)" = 42 ]
