#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that building and checking relaxc needs, and any others that are named, if one
# is missing. With --runtime, only those that building the runtime needs.
set -euo pipefail

packages=(build-essential cmake ninja-build pkgconf libdlpack-dev libfmt-dev libprotozero-dev libxxhash-dev)
[[ ${1:-} == --runtime ]] || packages+=(
  ccache python3-dev python3-venv libcli11-dev libgtest-dev nlohmann-json3-dev
  clang-19 clang-format-19 clang-tidy-19 lld-19 liblld-19-dev llvm-19-dev libzstd-dev zlib1g-dev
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
