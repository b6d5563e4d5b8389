#!/bin/sh
# Prints our licence, Go's, and those of the modules on standard input, which
# has "PATH VERSION FOLDER" on each line. Run it from the top of the checkout.
set -eu

# section TITLE FOLDER
section() {
	found=
	for file in "$2"/LICEN[CS]E* "$2"/COPYING* "$2"/NOTICE* "$2"/PATENTS "$2"/edl-v10; do
		[ -f "$file" ] || continue
		found=yes
		printf '\n======== %s: %s\n\n' "$1" "${file##*/}"
		tr -d '\r' <"$file"
	done
	if [ -z "$found" ]; then
		echo "dist: $1 has no licence file in $2, so it cannot be shipped" >&2
		exit 1
	fi
}

echo "edgeclaw is under the first licence below. Its binary also holds the Go"
echo "runtime and the modules that follow, each under its own."
section edgeclaw .

root=$("${GO:-go}" env GOROOT)
release=$("${GO:-go}" env GOVERSION)
if [ -f "$root/LICENSE" ]; then
	section "$release" "$root"
else # Debian's Go keeps it elsewhere
	printf '\n======== %s: copyright\n\n' "$release"
	cat "/usr/share/doc/golang-$(echo "${release#go}" | cut -d. -f1,2)-go/copyright"
fi

sort -u | while read -r path version folder; do
	[ -z "$path" ] || section "$path $version" "$folder"
done
