#!/usr/bin/env bash
# Runs the demo, outside the checkout, from both things that a user installs: this machine's binary in dist/,
# and `go install` of the last commit by its git URL.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
module=$(cd "$checkout" && go list -m)
commit=$(git -C "$checkout" rev-parse HEAD)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

(cd "$checkout/dist" && $(command -v sha256sum || echo shasum -a 256) -c SHA256SUMS)
cp "$checkout/dist/spillway-$(go env GOHOSTOS)-$(go env GOHOSTARCH)" downloaded

GOBIN=$scratch GOPRIVATE=$module CGO_ENABLED=0 GIT_CONFIG_COUNT=1 \
  GIT_CONFIG_KEY_0="url.file://$checkout.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
  go install "$module/cmd/spillway@$commit"

for binary in downloaded spillway; do
  "./$binary" version
  "./$binary" demo
done
