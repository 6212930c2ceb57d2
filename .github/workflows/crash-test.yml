# One sweep, recorded in four shards and checked as a whole. See docs/ci.md.
name: crash test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 2 * * *"

permissions:
  contents: read

jobs:
  record:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    env:
      SHARD: ${{ strategy.job-index }}
      SHARDS: ${{ strategy.job-total }}
      SIZE: ${{ github.event_name == 'schedule' && '--duration=10m' || '--random=952' }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: go run ./cmd/record --swarm "$SIZE" --shard "$SHARD/$SHARDS" -o histories-out
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: histories-out
          retention-days: 1

  check:
    needs: record
    # A skipped job counts as a pass, so check runs even if a shard failed.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          path: shards
      - run: go run ./cmd/check shards --archive failures/archive --html failures/report --junit failures/junit.xml
      - uses: actions/upload-artifact@v4
        if: ${{ failure() }}
        with:
          name: failures
          path: failures
