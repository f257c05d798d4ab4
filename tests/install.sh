#!/bin/sh
# Installs medcon as a user does, outside the checkout, and runs it with no `medcon setup`:
# first from a built wheel, then from a git URL. Both hold the last commit, not the working tree.
# They share one new venv, since its dependencies take 7 GB.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

git clone --quiet "$checkout" clone
python3 -m build --outdir dist clone > build.log 2>&1 || { cat build.log; exit 1; }
python3 -m venv venv
# A new cache too, so that the first run can lean on nothing.
medcon() { XDG_CACHE_HOME="$scratch/cache" venv/bin/medcon "$@"; }

check_install() {
    name=$1
    shift
    venv/bin/pip install --quiet "$@"
    venv/bin/pip check
    medcon synth --output "$name/data" --patients 300
    medcon run --input "$name/data" --output "$name/out" --set train.dim=16
    medcon similar "$name/out/models/word2vec" DEM_F --top 3
    test -s "$name/out/report.html"
    echo "medcon works when installed from $name"
    venv/bin/pip uninstall --quiet --yes medcon
}

check_install wheel dist/medcon-*.whl
check_install git "git+file://$checkout"
