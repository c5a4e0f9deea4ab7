name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    # This image has no nvcc, so the CUDA kernels are tested only on the emulated driver.
    container:
      image: debian:12
      # ThreadSanitizer's stage turns address randomisation off, which the default profile forbids.
      options: --security-opt seccomp=unconfined
    timeout-minutes: 90
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
