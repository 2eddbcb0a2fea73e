#!/bin/sh
# Temp files: mktemp, running a program from the temp dir, and an unnamed temp file.
set -eu
command -v python3 >/dev/null || exit 77
dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
printf '#!/bin/sh\necho ran\n' >"$dir/step"
chmod +x "$dir/step"
[ "$("$dir/step")" = ran ]
python3 - "$dir" <<'EOF'
import sys, tempfile
with tempfile.TemporaryFile(dir=sys.argv[1]) as f:
    f.write(b"scratch")
    f.seek(0)
    assert f.read() == b"scratch"
EOF
