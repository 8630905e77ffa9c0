#!/bin/sh
# Compiles a BPF source for both architectures, with the pinned clang. For go:generate:
#   sh PATH/bpf2go.sh [-type NAME]... STEM SOURCE.c
set -eu
exec go tool bpf2go -cc clang-14 -strip llvm-strip-14 -target amd64,arm64 "$@" -- \
	-I "$(dirname "$0")/bpf" -O2 -mcpu=v3 -Wall -Werror -Wno-unused-function
