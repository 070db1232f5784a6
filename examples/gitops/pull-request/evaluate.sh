#!/bin/sh
# Usage: evaluate.sh NAMESPACE IMAGE COMMIT. Exits with 0 only if the gate passes.
set -eu
exec evalops apply "$(dirname "$0")/run.yaml" --namespace "$1" --wait \
  --set "target.container.image=$2" --set "components.gitSha=$3"
