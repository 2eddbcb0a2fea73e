#!/bin/sh
# Node's built-in fetch against its own HTTP server on a free loopback port.
set -eu
for tool in node timeout; do command -v "$tool" >/dev/null || exit 77; done
# shellcheck disable=SC2016 # a JavaScript template
timeout 8 node -e '
const server = require("http").createServer((request, reply) => reply.end(request.url));
server.listen(0, "127.0.0.1", async () => {
  const reply = await fetch(`http://127.0.0.1:${server.address().port}/health`);
  require("assert").strictEqual(await reply.text(), "/health");
  process.exit(0);
});'
