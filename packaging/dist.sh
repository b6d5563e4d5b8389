#!/bin/sh
# Builds the release files of a git checkout. docs/install.md describes them.
# Usage: packaging/dist.sh FOLDER [ARCH...]
set -eu

all="armv6 armv7 arm64 riscv64 amd64 macos-arm64 macos-amd64"

fail() {
	echo "dist: $*" >&2
	exit 1
}

# go_env prints the variables that make Go build for an ARCH.
go_env() {
	case $1 in
	armv6 | armv7) echo "GOOS=linux GOARCH=arm GOARM=${1#armv}" ;;
	arm64 | riscv64 | amd64) echo "GOOS=linux GOARCH=$1" ;;
	macos-arm64 | macos-amd64) echo "GOOS=darwin GOARCH=${1#macos-}" ;;
	*) fail "there is no architecture '$1': ARCHES takes $all" ;;
	esac
}

# build OUTPUT [VARIABLE=VALUE...]
build() {
	output=$1
	shift
	env "$@" packaging/build.sh -buildvcs=true -o "$output" ./cmd/edgeclaw
	chmod 755 "$output"
}

# host_files makes what all the packages share, by asking a binary that runs here.
host_files() {
	build "$work/edgeclaw"
	stamp=$("$work/edgeclaw" version)
	version=$(packaging/version.sh "${stamp#edgeclaw }")
	for shell in bash zsh fish; do
		"$work/edgeclaw" completion $shell >"$work/completion.$shell"
	done
	"$GO" run -trimpath ./packaging/manpage "$work/edgeclaw" "$version" "$day" >"$work/edgeclaw.1"
}

[ -n "${1-}" ] || fail "usage: packaging/dist.sh FOLDER [ARCH...]"
case $1 in /*) folder=$1 ;; *) folder=$PWD/$1 ;; esac
shift
arches=${*:-$all}
cd "$(dirname "$0")/.."

for arch in $arches; do
	go_env "$arch" >/dev/null
	case $arch in macos-*) ;; *) command -v dpkg-deb >/dev/null || fail "dpkg-deb is missing: install dpkg" ;; esac
done
[ -e .git ] || fail "the version comes from git, and this is no clone: use git clone, or make build"

# Nothing of the builder's may reach the files: no setting, locale, umask or time.
GO=${GO:-go}
unset GOOS GOARCH GOARM GOEXPERIMENT GZIP TAGS
export GO CGO_ENABLED=0 GOFLAGS=-mod=readonly GOWORK=off GOFIPS140=off GOAMD64=v1 GOARM64=v8.0 GORISCV64=rva20u64
export LC_ALL=C TZ=UTC
umask 022
committed() { git log -1 --no-show-signature --format=%cd "--date=$1"; }
SOURCE_DATE_EPOCH=$(committed unix)
export SOURCE_DATE_EPOCH
day=$(committed short-local)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
mkdir "$work/out"
host_files

for arch in $arches; do
	echo "building $version for $arch" >&2
	case $arch in macos-*) binary=edgeclaw-$arch ;; *) binary=edgeclaw-linux-$arch ;; esac
	# shellcheck disable=SC2046 # each word is a variable
	{
		build "$work/out/$binary" $(go_env "$arch")
		env $(go_env "$arch") "$GO" list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/edgeclaw >"$work/modules"
	}
	cat "$work/modules" >>"$work/all-modules"
	case $arch in macos-*) continue ;; esac
	packaging/licences.sh <"$work/modules" >"$work/copyright"
	packaging/deb.sh "$arch" "$version" "$(committed rfc2822-local)" "$work/out/$binary" "$work" "$work/out/edgeclaw_${version}_$arch.deb"
done
packaging/licences.sh <"$work/all-modules" >"$work/out/LICENSES.txt"
(cd "$work/out" && sha256sum -- *) >"$work/SHA256SUMS"

# The last release goes only now that this one is whole.
mkdir -p "$folder"
rm -f "$folder"/edgeclaw_*.deb "$folder"/edgeclaw-linux-* "$folder"/edgeclaw-macos-*
mv "$work"/out/* "$work/SHA256SUMS" "$folder"
cat "$folder/SHA256SUMS"
