#!/bin/sh
# Changing modes, times and sizes, symbolic links, and unusual file names.
set -eu
command -v truncate >/dev/null || exit 77
echo abcdef >file
chmod 640 file
truncate -s 3 file
touch -d @1000000000 file
[ "$(stat -c '%a %s %Y' file)" = '640 3 1000000000' ]
mkdir -p real/inner names
ln -s real/inner alias
echo through >alias/note
[ "$(cat real/inner/note)" = through ]
for name in 'two words' '-dash' 'bang!' "$(printf 'line\nbreak')" "$(printf 'caf\303\251')" "$(printf 'raw\377')"; do
    echo "$name" >"names/$name"
    [ "$(cat "names/$name")" = "$name" ]
done
