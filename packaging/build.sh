#!/bin/sh
# `go build` with the flags of a release. docs/performance.md says what each saves.
# Usage: [TAGS=slim] packaging/build.sh [FLAG...] PACKAGE
set -eu

# A generic function's name would spell out whole structs, with their tags.
names=-d=maxshapelen=64

# No inlining but in the runtime and the arithmetic of TLS, where it counts.
inlined="runtime internal/abi internal/bytealg internal/byteorder internal/chacha8rand internal/goarch
	internal/runtime/... internal/sync sync/... math/bits crypto/internal/fips140deps/..."
for cipher in aes bigmod edwards25519 mlkem nistec sha256 sha3; do
	inlined="$inlined crypto/internal/fips140/$cipher/..."
done
for pattern in $inlined; do
	set -- "-gcflags=$pattern=$names" "$@"
done

# No more padding between functions than the processor needs.
case $("${GO:-go}" env GOARCH) in
amd64) align=1 ;;
*) align=4 ;;
esac

# No client or server of ours speaks HTTP/2.
CGO_ENABLED=0 exec "${GO:-go}" build -trimpath -tags "nethttpomithttp2,${TAGS-}" "-gcflags=all=-l $names" -ldflags "-s -w -funcalign=$align" "$@"
