#!/bin/sh
# Follows a packager and then a user: builds the dist tarball, installs it, compiles examples/
# and runs the README against the installed copy, moves the prefix, and uninstalls. $BUILD is only
# read.
set -eu

source=$(cd "$(dirname "$0")/.." && pwd)

if [ "$(uname -s)" != Linux ]; then
	echo 'SKIP install: it inspects ELF files with GNU tools'
	exit 77
fi
if nm -D "${BUILD:-build}/lib/libsbx.so" 2>/dev/null | grep -q ' __[a-z]*san_'; then
	echo 'SKIP install: it makes its own build, without sanitizers'
	exit 77
fi

# The make that started the tests passes its settings down, and they could name real folders.
unset MAKEFLAGS MAKELEVEL MFLAGS BUILD CFLAGS CPPFLAGS LDFLAGS HELPER_LDFLAGS DESTDIR PREFIX \
	BINDIR LIBDIR LIBEXECDIR INCLUDEDIR MANDIR PKGCONFIGDIR LD_LIBRARY_PATH TMPDIR
export LC_ALL=C
# No caches can be kept there, so none are in a real home folder.
export XDG_STATE_HOME=/dev/null

# Not in /tmp, where the default policy would let the examples write.
scratch=$(mktemp -d /var/tmp/sbx-install-XXXXXX)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
cd "$scratch"
mkdir workspace programs

stage="$scratch/staging area"
prefix=$scratch/prefix
moved=$scratch/moved
lib=lib/some-triplet

fail() {
	echo "install: $*" >&2
	exit 1
}

quietly() {
	"$@" >"$scratch/log" 2>&1 && return
	cat "$scratch/log" >&2
	fail "failed: $*"
}

# With nice, since tests that have deadlines run beside this one.
make_in_tarball() {
	quietly nice make -sC "$scratch"/libsbx-*/ -j"$(nproc)" PREFIX="$prefix" LIBDIR="$prefix/$lib" \
		CFLAGS='-O0 -frecord-gcc-switches' LDFLAGS=-Wl,--build-id=0x5b5b5b5b "$@"
}

check_files() {
	[ ! -e "$prefix" ] || fail 'DESTDIR was ignored'
	for file in bin/sbx libexec/sbx-helper libexec/sbx-proxy include/sbx.h $lib/libsbx.so $lib/libsbx.so.1 \
		$lib/libsbx.a $lib/pkgconfig/libsbx.pc share/man/man1/sbx.1 \
		include/sbx.hpp libexec/linux-sandbox share/man/man1/sbx-linux-sandbox.1 \
		share/man/man3/libsbx.3 share/man/man5/sbx-policy.5 share/man/man7/sbx.7; do
		[ -f "$stage$prefix/$file" ] || fail "$file was not installed"
	done
	! grep -rlF "$stage" "$stage" || fail 'DESTDIR is recorded in those files'
	for file in bin/sbx libexec/sbx-helper $lib/libsbx.so; do
		readelf -p .GCC.command.line "$stage$prefix/$file" | grep -q -e -O0 ||
			fail "CFLAGS did not reach $file"
		readelf -n "$stage$prefix/$file" | grep -q 'Build ID: 5b5b5b5b' ||
			fail "LDFLAGS did not reach $file"
	done
	! readelf -ds "$stage$prefix/libexec/sbx-helper" | grep -E 'libseccomp|seccomp_init' ||
		fail 'the helper links libseccomp'
}

# same_as_header WHAT < NAMES
same_as_header() {
	sort -u | diff -u "$scratch/declared" - >&2 || fail "$1 differ from the header's functions"
}

defined_symbols() {
	nm --defined-only --extern-only "$@" | awk 'NF == 3 && $2 != "A" { print $3 }' | sed 's/@.*//'
}

check_symbols() {
	${CC:-cc} -E -P "$prefix/include/sbx.h" | grep -v '^typedef' | grep -o '\bsbx_[a-z0-9_]*(' |
		tr -d '(' | sort -u >"$scratch/declared"
	grep -qx sbx_run "$scratch/declared" || fail 'found no functions in the header'
	defined_symbols -D "$prefix/$lib/libsbx.so" | same_as_header "the shared library's symbols"
	defined_symbols "$prefix/$lib/libsbx.a" | same_as_header "the static library's symbols"
	sed -n '/^\.Sh SYNOPSIS/,/^\.Sh DESCRIPTION/s/^\.F[no] \([a-z0-9_]*\).*/\1/p' \
		"$prefix"/share/man/man3/* | same_as_header "the man pages' synopses"
	while read -r name; do
		sed '1,/^\.Sh DESCRIPTION/d' "$prefix/share/man/man3/$name.3" | grep -qw "Fn $name" ||
			fail "\`man $name\` does not describe it"
	done <"$scratch/declared"
}

# Leaves programs/EXAMPLE-LANGUAGE-LINKAGE, and approve, which uses sbx.hpp.
# shellcheck disable=SC2086 # compilers and flags are lists of words
compile_examples() {
	export PKG_CONFIG_PATH="$prefix/$lib/pkgconfig"
	shared=$(pkg-config --cflags --libs libsbx)
	static="-static $(pkg-config --static --cflags --libs libsbx)"
	c="${CC:-cc} -x c -std=c11 -pthread -Wall -Wextra -Wpedantic -Werror"
	cxx="${CXX:-c++} -x c++ -std=c++11 -pthread -Wall -Wextra -Wpedantic -Werror"
	for file in "$scratch"/libsbx-*/examples/*.c; do
		out=programs/$(basename "$file" .c)
		quietly $c "$file" -o "$out-c-shared" $shared
		quietly $c "$file" -o "$out-c-static" $static
		quietly $cxx "$file" -o "$out-c++-shared" $shared
		quietly $cxx "$file" -o "$out-c++-static" $static
	done
	quietly ${CXX:-c++} -std=c++17 -Wall -Wextra -Wpedantic -Werror \
		"$scratch"/libsbx-*/examples/approve.cpp -o approve $shared
}

# expect_confined OUTPUT PROGRAM...: the program must run a command that cannot write outside.
expect_confined() {
	expected=$1
	shift
	# shellcheck disable=SC2016 # expanded inside the sandbox
	output=$(cd workspace && "$@" sh -c 'true 2>&- >../outside; echo "$SANDBOX"' 2>../log) ||
		fail "$*: exit status $?: $output $(cat log)"
	[ "$output" = "$expected" ] || fail "$* printed '$output', not '$expected'"
	[ ! -e outside ] || fail "$* let the command write outside its workspace"
}

# expect_built WORKER...: it must run an action on an input. Mounts need user namespaces.
expect_built() (
	mkdir -p project && cd project
	echo text >input
	printf '%s\n' 'copy: input' 'cp input copy' >manifest
	unshare --user --mount true 2>/dev/null && enabled=true || enabled=false
	echo "sandbox: {enabled: $enabled}" >config
	quietly "$@" config manifest
	cmp input out/copy || fail "$* did not copy its input"
)

# run_examples PREFIX: from its bin, which is where a static program can find a moved helper.
run_examples() {
	expect_confined seccomp "$1/bin/sbx" run --
	expect_confined "${SANDBOX:-}" "$1/libexec/linux-sandbox" --
	expect_confined seccomp env "LD_LIBRARY_PATH=$1/$lib" "$scratch/approve"
	cp programs/* "$1/bin"
	for variant in c-shared c-static c++-shared c++-static; do
		path=LD_LIBRARY_PATH=$1/$lib
		expect_confined seccomp env "$path" "$1/bin/run-$variant"
		expect_confined seccomp env "$path" "$1/bin/spawn-$variant"
		expect_confined '1: seccomp' env "$path" "$1/bin/stream-$variant"
		quietly env "$path" "$1/bin/demo-$variant"
		expect_built env "$path" "$1/bin/worker-$variant"
		rm "$1"/bin/*-"$variant"
	done
}

quietly make -C "$source" dist BUILD="$scratch/dist"
tar -xzf dist/libsbx-*.tar.gz
make_in_tarball install DESTDIR="$stage"
check_files

mv "$stage$prefix" "$prefix"
# Nothing installed may lean on the build folder.
make_in_tarball clean
check_symbols
compile_examples
run_examples "$prefix"
# Outside the prefix, a static program has only the path that was compiled in.
expect_confined seccomp ../programs/run-c-static
PATH=$prefix/bin:$PATH LD_LIBRARY_PATH=$prefix/$lib "$source/tests/readme" "$scratch"/libsbx-*/

mv "$prefix" "$moved"
run_examples "$moved"
PKG_CONFIG_PATH=$moved/$lib/pkgconfig pkg-config --define-variable=prefix="$moved" --libs libsbx |
	grep -qF -e "-L$moved/$lib" || fail 'libsbx.pc does not follow its prefix'

mv "$moved" "$stage$prefix"
make_in_tarball uninstall DESTDIR="$stage"
left=$(find "$stage" ! -type d)
[ -z "$left" ] || fail "uninstall left $left"
echo 'install: passed'
