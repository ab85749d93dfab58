#!/usr/bin/env bash
# Writes the Python stubs of proto/ into jetd/v1, or under the directory given.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${1:-.}
uv run python -m grpc_tools.protoc -Iproto --python_out="$out" --mypy_out="quiet:$out" \
    --grpc_python_out="$out" --mypy_grpc_out="quiet:$out" proto/jetd/v1/jetd.proto
