#!/bin/sh
# Packs one Debian package, for dist.sh. MADE is the folder of the files that it generated.
# Usage: packaging/deb.sh ARCH VERSION DATE BINARY MADE OUTPUT
set -eu
arch=$1 version=$2 date=$3 binary=$4 made=$5 output=$6
root=$made/root-$arch
doc=usr/share/doc/edgeclaw

# put MODE SOURCE PATH
put() {
	mkdir -p "$(dirname "$root/$3")"
	cp "$2" "$root/$3"
	chmod "$1" "$root/$3"
}

put 755 "$binary" usr/bin/edgeclaw
put 600 packaging/debian/default etc/default/edgeclaw
# Debian 12's tools look in /lib, which later releases link to /usr/lib.
put 644 packaging/systemd/edgeclaw.service lib/systemd/system/edgeclaw.service
put 644 packaging/udev/60-edgeclaw.rules lib/udev/rules.d/60-edgeclaw.rules
put 644 packaging/systemd/setuid.conf usr/share/edgeclaw/setuid.conf
put 644 "$made/completion.bash" usr/share/bash-completion/completions/edgeclaw
put 644 "$made/completion.zsh" usr/share/zsh/vendor-completions/_edgeclaw
put 644 "$made/completion.fish" usr/share/fish/vendor_completions.d/edgeclaw.fish
put 644 "$made/edgeclaw.1" usr/share/man/man1/edgeclaw.1
put 644 "$made/copyright" $doc/copyright
put 644 config.toml.example $doc/config.toml.example
put 644 packaging/debian/lintian-overrides usr/share/lintian/overrides/edgeclaw
for page in docs/*.md docs/guides/*.md; do
	put 644 "$page" "$doc/manual/${page#docs/}"
done
for example in packaging/brokers/*; do
	[ ! -f "$example" ] || put 644 "$example" "$doc/examples/brokers/${example##*/}"
done
printf 'edgeclaw (%s) unstable; urgency=medium\n\n  * The git log lists the changes.\n\n -- %s  %s\n' \
	"$version" "$(sed -n 's/^Maintainer: //p' packaging/debian/control)" "$date" >"$root/$doc/changelog"
gzip -9n "$root/$doc/changelog" "$root/usr/share/man/man1/edgeclaw.1"

# du would count the builder's blocks.
size=$(($(find "$root" -type f -exec cat {} + | wc -c) / 1024 + 1))
sums=$(cd "$root" && find lib usr -type f | sort | xargs md5sum)
mkdir "$root/DEBIAN"
echo "$sums" >"$root/DEBIAN/md5sums"
echo /etc/default/edgeclaw >"$root/DEBIAN/conffiles"
case $arch in armv*) debian_arch=armhf ;; *) debian_arch=$arch ;; esac
for file in control preinst postinst prerm postrm; do
	sed "s/@VERSION@/$version/; s/@ARCH@/$arch/; s/@DEBIAN_ARCH@/$debian_arch/; s/@SIZE@/$size/" \
		packaging/debian/$file >"$root/DEBIAN/$file"
done
chmod 755 "$root"/DEBIAN/p*

# dpkg-deb only lowers times to SOURCE_DATE_EPOCH, which a slow clock would defeat.
find "$root" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
find "$root" -type d -exec chmod u=rwx,go=rx,g-s {} +
# xz's bytes can depend on its threads. Higher levels take minutes to save little.
DPKG_DEB_THREADS_MAX=1 dpkg-deb --root-owner-group -Zxz -z2 --build "$root" "$output" >/dev/null
