#!/bin/bash
# usage: make-deb.sh FOLDER VERSION OUTPUT_FOLDER
#
# Makes a Debian package of the tree that `make install` has left in FOLDER/debian/cua.
set -euo pipefail
umask 022

version=$2
output=$(realpath "$3")
cd "$1"
tree=debian/cua
share=$tree/usr/share
mapfile -t binaries < <(find "$tree"/usr/{bin,lib} -type f)

# Debian's own names and places.
mv "$share/zsh/site-functions" "$share/zsh/vendor-completions"
mv "$share/doc/cua/LICENSE" "$share/doc/cua/copyright"
mv "$share/doc/cua/CHANGELOG.md" "$share/doc/cua/changelog"
gzip -9n "$share"/man/man1/* "$share/doc/cua/changelog"
strip --strip-unneeded "${binaries[@]}"

# dpkg-shlibdeps wants to stand in a source package, and to see the binary one's DEBIAN folder.
mkdir "$tree/DEBIAN"
printf 'Source: cua\n\nPackage: cua\nArchitecture: any\n' >debian/control
depends=$(dpkg-shlibdeps -O "${binaries[@]}")

cat >"$tree/DEBIAN/control" <<END
Package: cua
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-cua} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Section: devel
Priority: optional
Description: says where a program's time went
 cua-lt times every call of a library's functions, without headers or a rebuild.
 cua run records a process tree and its waits, and says why it was slow.
END
(cd "$tree" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$tree" "$output"
