#!/usr/bin/env bash
# Builds the wheel, installs it outside the checkout, and runs it there under a temporary HOME.
set -euo pipefail
cd "$(dirname "$0")/.."
examples=$PWD/examples
scratch=$(mktemp -d)

jetd() { env -i -C "$scratch" HOME="$scratch/home" PATH=/usr/bin:/bin "${models[@]}" "$scratch/bin/jetd" "$@"; }
trap 'jetd stop >/dev/null || true; rm -rf "$scratch"' EXIT

models=()
while read -r variable; do models+=("$variable"); done < <(env | grep -E '^(HF_|SSL_|HTTPS?_PROXY)')
# The cache is empty, so the model is really downloaded; epoll would reject this timeout if jetd did not bound it.
models+=("HF_HOME=$scratch/hub" HF_HUB_ETAG_TIMEOUT=1500000000)
mkdir "$scratch/home"

uv build --quiet --wheel --out-dir "$scratch/dist"
UV_TOOL_DIR=$scratch/tools UV_TOOL_BIN_DIR=$scratch/bin uv tool install --quiet --python 3.14 "$scratch"/dist/*.whl

if [ -n "$(find "$scratch/dist" -name '*.whl' -size +97656k)" ]; then echo "The wheel is over 100 MB." >&2; exit 1; fi

expect() {
    local expected=$1 output
    shift
    output=$(jetd "$@")
    grep -qF -- "$expected" <<<"$output" || { echo "jetd $* did not print $expected: $output" >&2; exit 1; }
}
expect '"opened":["skill:login-debug"]' route "users cannot sign in" --skills "$examples/skills" --json
expect '"screening":"onboard+local"' filter <"$examples/filter.json"
expect 'Type=notify' install service --dry-run
expect 'hook claude' install claude --dry-run
expect 'plugins/jetd' install opencode --dry-run
echo "The wheel runs outside the checkout."
