#!/bin/sh
# Turns the version that Go stamped on a binary into a Debian one of the same order.
# Usage: packaging/version.sh v1.2.4-0.20270102030405-0123456789ab
set -eu

case ${1-} in
v[0-9]*.[0-9]*.[0-9]*) ;;
*)
	echo "dist: Go stamped no version on the binary, only '${1-}': build in a clone, and not in a linked work tree" >&2
	exit 1
	;;
esac
# What comes before a release follows a hyphen in Go, and a tilde in Debian.
echo "${1#v}" | sed 's/-/~/; s/-/./g'
