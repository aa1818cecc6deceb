#!/bin/sh
# usage: need-packages.sh GROUP...
#
# On Debian, installs the packages of these groups of packages.txt that are missing. On any other
# system it only names them, since they may go by other names there, and lets the build try.
set -eu

table=$(dirname "$0")/packages.txt
os_release=${OS_RELEASE:-/etc/os-release}

on_path() {
    command -v "$1" >/dev/null
}

installed() {
    dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

release=$(sed -n 's/^VERSION_ID="\(.*\)"$/\1/p' "$os_release" 2>/dev/null) || true

missing_from() {
    while read -r group package program; do
        case " $* " in
        *" ${group%"@$release"} "*) on_path "$program" || installed "$package" || echo "$package" ;;
        esac
    done <"$table" | sort -u | xargs
}

missing=$(missing_from "$@")
[ -n "$missing" ] || exit 0

if ! grep -qsx 'ID=debian' "$os_release"; then
    echo "This is not Debian, so nothing is installed for you." >&2
    echo "If what follows fails, install your system's form of: $missing" >&2
    exit 0
fi

sudo=
if [ "$(id -u)" != 0 ]; then
    sudo=sudo
    if ! on_path sudo; then
        echo "Packages are missing, and there is no sudo. As root, run:" >&2
        echo "apt-get update && apt-get install $missing" >&2
        exit 1
    fi
fi

echo "Installing: $missing"
apt_get() {
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@" </dev/null
}
# One unreachable source fails the update, but the others may have all that is needed.
apt_get update || echo "apt-get update failed; trying with the lists at hand" >&2
# shellcheck disable=SC2086 # one word a package
apt_get install --no-install-recommends $missing >/dev/null
