#!/usr/bin/env bash
# install_peer.sh NAME: an environment of its own for a peer, outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
. .ci/lib.sh
case "$1" in
  mlflow) python_env mlflow mlflow==3.18.2 ;;
  phoenix) python_env phoenix arize-phoenix==20.26.1 "opentelemetry-sdk<1.45" "opentelemetry-instrumentation>=0.60b0" ;;
esac
