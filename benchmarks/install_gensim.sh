#!/bin/sh
# Installs gensim, the peer of the benchmarks and of the export's test, with the given pip.
# It has no wheel for Python 3.14, and the C files in its source release are too old to compile.
set -eu
pip=$1
release=4.4.0
if "$pip" freeze | grep -qx "gensim==$release"; then exit; fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$pip" download --quiet --no-deps --no-binary=gensim --dest "$scratch" "gensim==$release"
tar -xf "$scratch/gensim-$release.tar.gz" -C "$scratch"
source=$scratch/gensim-$release
# Without them, its build has Cython write them anew.
find "$source" \( -name '*.c' -o -name '*.cpp' \) -delete
# The release lacks the source of its edit distances, which nothing here calls.
echo 'FastSS = editdist = None' > "$source/gensim/similarities/fastss.pyx"
"$pip" install --quiet "$source"
