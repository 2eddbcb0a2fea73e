#!/bin/sh
# A folder of lib/ may include headers only from itself and from those below it in lib/README.md.
set -eu
cd "$(dirname "$0")/../lib"

# shellcheck disable=SC2016 # Markdown's backticks
order=$(sed -n 's/^| `\([a-z]*\)\/` .*/\1/p' README.md | tr '\n' ' ')
status=0
for folder in */; do
	folder=${folder%/}
	case " $order" in
	*" cli"*" $folder "*) allowed="$folder ${order#*"$folder "}" ;;
	*" $folder "*) allowed=$folder ;; # written against sbx.h alone
	*) allowed='' status=1 && echo "layers: lib/README.md does not list $folder/" ;;
	esac
	pattern=$(echo "${allowed% }" | tr ' ' '|')
	if grep -rnE --include='*.[ch]' '^#include "[^"]*/' "$folder" | grep -vE "\"($pattern)/"; then
		echo "layers: $folder/ may include only from: $allowed"
		status=1
	fi
done
[ $status -eq 0 ] && echo 'layers: passed'
