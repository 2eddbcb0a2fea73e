#!/bin/sh
# Checks the includes in lib/ against the table of folders in lib/README.md.
set -eu
cd "$(dirname "$0")/../lib"

# shellcheck disable=SC2016 # Markdown's backticks
order=$(sed -n 's/^| `\([a-z]*\)\/` .*/\1/p' README.md | tr '\n' ' ')
# Each line is a file and a header that it includes. Generated headers have no folder.
includes=$(grep -rE --include='*.[ch]' '^# *include "[^"]*/' -- * | sed 's/:[^"]*"/ /; s/".*//')
[ -n "$includes" ]

unlisted_folders() {
	for folder in */; do
		case " $order" in
		*" ${folder%/} "*) ;;
		*) echo "lib/README.md does not list $folder" ;;
		esac
	done
}

missing_paths() {
	# shellcheck disable=SC2016 # Markdown's backticks
	grep -oE '`[a-z]+/[a-z_/]*(\.[a-z]+)?`' README.md | tr -d '`' | while read -r path; do
		[ -e "$path" ] || [ -e "../$path" ] || echo "lib/README.md names $path, which is not there"
	done
}

forbidden_includes() {
	echo "$includes" | awk -v order="$order" '
		function refuse(reason) { print $1 " includes " $2 ", but " reason }
		BEGIN { for (i = split(order, folders); i; i--) rank[folders[i]] = i }
		{
			depth = split($1, from, "/")
			to_backend = split($2, to, "/") > 2 && to[1] == "backend"
			if (from[1] == "cli" || from[1] == "bindings") {
				if (to[1] != from[1])
					refuse("may use only sbx.h")
			} else if (!(to[1] in rank) || rank[to[1]] > rank[from[1]]) {
				refuse("may use only the folders above its own in lib/README.md")
			} else if (to_backend && !(depth > 2 && from[1] == "backend" && from[2] == to[2])) {
				# The container gets the same table of system calls as the Linux back end.
				if (from[2] != "docker" || $2 !~ /^backend\/linux\/seccomp\//)
					refuse("only a back end may use its own files")
			}
		}'
}

# X.c and X.h count as one. tsort names the members of each cycle on its standard error.
cycles() {
	{ echo "$includes" | sed 's/\.[ch] / /; s/\.h$//' | tsort >/dev/null; } 2>&1 || :
}

faults=$(unlisted_folders && missing_paths && forbidden_includes && cycles)
if [ -n "$faults" ]; then
	echo "$faults" | sed 's/^/layers: /'
	exit 1
fi
echo 'layers: passed'
