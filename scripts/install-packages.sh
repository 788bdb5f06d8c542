#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that building and checking relaxc needs, and any others
# that are named, if one is missing.
set -euo pipefail

packages=(
  build-essential ccache cmake ninja-build pkgconf python3-dev python3-venv
  clang-19 clang-format-19 clang-tidy-19 lld-19 liblld-19-dev llvm-19-dev libzstd-dev zlib1g-dev
  libcli11-dev libdlpack-dev libfmt-dev libgtest-dev libprotozero-dev libxxhash-dev nlohmann-json3-dev
  "$@"
)

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu. Going on as if it had what these provide: ${packages[*]}" >&2
  exit 0
fi

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

echo "Installing missing system packages: ${missing[*]}"
as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
