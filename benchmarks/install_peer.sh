#!/usr/bin/env bash
# install_peer.sh NAME: an environment of its own for a peer, outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
. .ci/lib.sh
case "$1" in
  mlflow) python_env mlflow mlflow==3.18.2 ;;
  phoenix) python_env phoenix arize-phoenix==20.26.1 "opentelemetry-sdk<1.45" "opentelemetry-instrumentation>=0.60b0" ;;
  jaeger)
    release=v1.75.0
    target="$CI_CACHE/jaeger-$release"
    [ ! -x "$target/jaeger" ] || exit 0
    command -v go >/dev/null || { echo "Jaeger is built from its Go module, and there is no go on the path" >&2; exit 1; }
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    go mod init peer
    go get -tool "github.com/jaegertracing/jaeger/cmd/jaeger@$release"
    mkdir -p "$target"
    go build -o "$target/partial" github.com/jaegertracing/jaeger/cmd/jaeger
    mv "$target/partial" "$target/jaeger"
    ;;
esac
