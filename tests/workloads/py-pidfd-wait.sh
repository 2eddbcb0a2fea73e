#!/bin/sh
# A child can be collected as soon as its pidfd says that it has ended, as Tokio takes for granted.
set -eu
command -v python3 >/dev/null || exit 77
python3 - <<'PY'
import os, select
for attempt in range(300):
    child = os.fork()
    if child == 0:
        os._exit(0)
    pidfd = os.pidfd_open(child)
    select.select([pidfd], [], [])
    if attempt % 2:
        assert os.waitpid(child, os.WNOHANG)[0] == child, "waitpid() found it running"
    else:
        assert os.waitid(os.P_PIDFD, pidfd, os.WEXITED | os.WNOHANG), "waitid() found it running"
    os.close(pidfd)
PY
