#!/bin/sh
# Chromium, fonts for the four languages, and npm's archives in $GPUWHY_TESTBEDS/browser. The tests build the page.
set -eu
home="${GPUWHY_TESTBEDS:-.testbeds}/browser"

missing=""
command -v chromium >/dev/null || missing="$missing chromium"
command -v npm >/dev/null || missing="$missing npm"
dpkg -s fonts-noto-cjk >/dev/null 2>&1 || missing="$missing fonts-noto-cjk"
if [ -n "$missing" ]; then
    apt-get -o DPkg::Lock::Timeout=600 update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends $missing
fi

mkdir -p "$home"
for package in pyodide minisearch; do
    version="$(grep -i "^${package}_VERSION = " "$(dirname "$0")/../build_page.py" | cut -d '"' -f 2)"
    [ -e "$home/$package-$version.tgz" ] || (cd "$home" && npm pack --loglevel=error "$package@$version")
done
chromium --version
