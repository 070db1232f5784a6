# Publishes the images and the chart. CONTRIBUTING.md lists the settings that it reads.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    environment: release
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4

      - name: Name the release
        run: |
          : "${REGISTRY:?set the repository variable REGISTRY}"
          version=${GITHUB_REF_NAME#v}
          if ! grep -qxF "__version__ = \"$version\"" operator/evalops/__init__.py ||
            ! grep -qxF "version: $version" charts/evalops/Chart.yaml; then
            echo "set the version to $version in operator/evalops/__init__.py and charts/evalops/Chart.yaml" >&2
            exit 1
          fi
          {
            echo "VERSION=$version"
            echo "OPERATOR_IMAGE=$REGISTRY/evalops-operator:$version"
            echo "RUNNER_IMAGE=$REGISTRY/evalops-runner:$version"
          } >> "$GITHUB_ENV"

      - name: Package the chart
        run: |
          cp -rL charts/evalops "$RUNNER_TEMP/evalops"
          sed -i -e "/^operator:/,/^$/ s|^  image: .*|  image: $OPERATOR_IMAGE|" \
            -e "/^runner:/,/^$/ s|^  image: .*|  image: $RUNNER_IMAGE|" "$RUNNER_TEMP/evalops/values.yaml"
          helm package "$RUNNER_TEMP/evalops" --app-version "$VERSION" --destination "$RUNNER_TEMP"

      - name: Log in
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER }}
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$REGISTRY_TOKEN"
          helm registry login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$REGISTRY_TOKEN"

      - name: Publish the images
        run: |
          docker buildx build --platform linux/amd64,linux/arm64 --push -f operator/Dockerfile -t "$OPERATOR_IMAGE" .
          docker buildx build --platform linux/amd64,linux/arm64 --push -f runner_image/Dockerfile -t "$RUNNER_IMAGE" .

      # Last, so that a published chart never names an image that is not there.
      - name: Publish the chart
        run: helm push "$RUNNER_TEMP/evalops-$VERSION.tgz" "oci://$REGISTRY/charts"
