#!/usr/bin/env bash
# Rewrites runtime/start.ld with the functions that a warm start runs; runtime/build.rs says why.
# Run it on a release build after large changes or a new compiler, then build again. Needs valgrind and curl.
set -euo pipefail
cd "$(dirname "$0")/.."
binary=${1:-target/release/plugfold}
home=$(mktemp -d)
trap 'rm -r "$home"' EXIT

# The demo, with enough entries for the maps to branch, and with a setup that waits for the host.
cp -r demo "$home/project"
for index in $(seq 200); do cp demo/.opencode/agents/reviewer.md "$home/project/.opencode/agents/$index.md"; done
echo 'export default { id: "waits", setup: (ctx) => ctx.agent.reload() }' >"$home/project/.opencode/plugins/waits.js"
model='{"name": "M", "tool_call": true, "release_date": "2026-01-01", "cost": {"input": 1, "output": 1}, "limit": {"output": 1}, "modalities": {"input": ["text"]}}'
echo '{"p": {"id": "p", "env": ["KEY"], "npm": "sdk", "models": {"m": '"$model"'}}}' >"$home/models.json"
isolated=(env -i PATH="$PATH" HOME="$home" KEY=key OPENCODE_MODELS_PATH="$home/models.json" OPENCODE_SERVER_PASSWORD=start)

"${isolated[@]}" "$binary" --dir "$home/project" check
"${isolated[@]}" valgrind -q --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file="$home/calls" \
  "$binary" --dir "$home/project" serve --port 0 >"$home/log" &
until url=$(grep -o 'http://[0-9.:]*' "$home/log"); do
  kill -0 $! && sleep 0.2 || exit 1
done
for list in agent command model plugin; do
  curl -fsS --noproxy '*' -u opencode:start -o /dev/null "$url/api/$list"
done
kill -INT $!
wait $! || true

{
  echo '/* Written by benches/record-start.sh. */'
  echo 'SECTIONS { .text.start : { *rquickjs*:*(.text .text.*) *(.text.main .text.unlikely.* .text._R*'
  # Without its hash a name outlasts most changes, and stands for every instance of a generic function.
  sed -n 's/^fn=\(_ZN.*\)17h[0-9a-f]\{16\}E.*/.text.\1*/p' "$home/calls" | LC_ALL=C sort -u
  echo ') } } INSERT BEFORE .text;'
} >runtime/start.ld
