# These jobs have not been run: the project has had no macOS or Windows machine.
name: Verify on other hosts

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  verify:
    strategy:
      fail-fast: false
      matrix:
        host: [macos-latest, windows-latest]
    runs-on: ${{ matrix.host }}
    timeout-minutes: 20
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install .
      - name: Check what the host's own compiler makes
        working-directory: ${{ runner.temp }}
        run: |
          cat > subject.c <<'SOURCE'
          int differ(const unsigned char *a, const unsigned char *b) {
              int bits = 0;
              for (int i = 0; i < 16; i++) bits |= a[i] ^ b[i];
              return bits;
          }
          int look_up(const unsigned char *table, unsigned char i) { return table[i]; }
          SOURCE
          clang -O2 -g -c subject.c -o subject.o
          ctcheck verify subject.o 'differ(secret a[16], secret b[16])'
          status=0
          ctcheck verify subject.o 'look_up(public table[256], secret i)' --output leak.txt || status=$?
          test "$status" = 1
          grep 'confirmed on unicorn' leak.txt
