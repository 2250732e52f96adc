name: Verify the kernels

on:
  push:
    branches: [main]
  pull_request:

permissions:
  actions: read
  contents: read
  security-events: write

jobs:
  verify:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1/2, 2/2]
    steps:
      - uses: actions/checkout@v6
      - run: sudo apt-get update && sudo apt-get install --yes clang-19 lld-19 llvm-19
      - uses: ./
        with:
          arguments: --kernels
          shard: ${{ matrix.shard }}
          upload-sarif: true
