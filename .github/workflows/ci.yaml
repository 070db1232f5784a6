name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Lint and test, on kind
        # The public data sets are not in the repository.
        run: sudo env "PATH=$PATH" "PYTEST_ADDOPTS=-m 'not public_data'" .ci/run
