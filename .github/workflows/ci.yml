name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        debian: ["12", "13"]
    container: debian:${{ matrix.debian }}
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
