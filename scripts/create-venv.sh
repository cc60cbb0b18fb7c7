#!/bin/sh
# Create .venv with the Python version in .python-version. An existing .venv of another version is replaced.
# Run it in the repository root, with .tools/bin on PATH: uv is installed there if it is missing.
set -eu
version=$(cat .python-version)
tools_directory="$PWD/.tools"

if ! command -v uv >/dev/null; then
    # In the repository, pyenv's python3 follows .python-version, and fails if that version is not installed.
    (cd / && python3 -m pip --version) >/dev/null 2>&1 || sh scripts/system-packages.sh python3-pip
    (cd / && python3 -m pip install --quiet --upgrade --target "$tools_directory" uv) || {
        echo "Could not install uv with pip. Install it (https://docs.astral.sh/uv/), and run make again." >&2
        exit 1
    }
fi

[ -x ".venv/bin/python$version" ] && exit 0

create_venv() {
    uv venv --quiet --clear --seed "$@" .venv
}

# uv's and conda-forge's builds come first: they are optimised and up to date, unlike a default pyenv build.
create_venv --managed-python --python "$version" 2>/dev/null && exit 0

for conda in micromamba mamba conda; do
    if command -v "$conda" >/dev/null; then
        echo "Installing Python $version from conda-forge into $tools_directory/python."
        rm -rf "$tools_directory/python"
        "$conda" create --quiet --yes --prefix "$tools_directory/python" \
            --override-channels --channel conda-forge "python=$version" &&
            create_venv --python "$tools_directory/python/bin/python" && exit 0
    fi
done

create_venv --no-python-downloads --python "$version" && exit 0

echo "Python $version is not installed, and uv could not download it." \
    "Install Python $version, micromamba, mamba or conda, and run make again." >&2
exit 1
