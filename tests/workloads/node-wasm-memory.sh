#!/bin/sh
# WebAssembly memories, each of which reserves gigabytes of address space while using little.
set -eu
command -v node >/dev/null || exit 77
node -e '
const memories = [1, 2, 3].map(() => new WebAssembly.Memory({ initial: 1, maximum: 65536 }));
for (const memory of memories) {
  memory.grow(1);
  const bytes = new Uint8Array(memory.buffer);
  bytes[70000] = 9;
  require("assert").strictEqual(bytes[70000], 9);
}'
