#!/usr/bin/env bash
# Install skcours into a fresh environment as a user would, and test it outside the checkout.
#
#     check_install.sh PYTHON git|sdist|wheel [pytest arguments]
#
# `git` installs the last commit; the other two take the working tree, by way of its sdist. The
# compiler and the switches of setup.py come from the environment, and so does OLDEST=1, which
# builds and runs with the oldest versions that pyproject.toml admits.
set -euo pipefail

python=$1 form=$2
shift 2
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH

"$python" -m venv "$scratch/env"
python=$scratch/env/bin/python
pip() { "$python" -m pip --quiet --disable-pip-version-check "$@"; }
"$python" "$checkout/scripts/requirements.py" test ${OLDEST:+--oldest} > "$scratch/requirements.txt"
pip install --no-compile build -r "$scratch/requirements.txt"

# A copy, so that nothing built in the checkout can find its way into the package.
mkdir "$scratch/tree"
git -C "$checkout" ls-files -z --cached --others --exclude-standard \
    | tar -C "$checkout" --null --ignore-failed-read -T - -cf - | tar -C "$scratch/tree" -xf -
cd "$scratch/tree"

if [ "$form" = git ]; then
    pip install "git+file://$checkout"
else
    "$python" -m build --sdist --no-isolation --outdir "$scratch/dist" &> "$scratch/log" \
        || { cat "$scratch/log"; exit 1; }
    if [ "$form" = wheel ]; then
        pip wheel --no-deps --wheel-dir "$scratch/dist" "$scratch"/dist/*.tar.gz
        pip install "$scratch"/dist/*.whl
    else
        pip install ${OLDEST:+--no-build-isolation} "$scratch"/dist/*.tar.gz
    fi
fi
rm -rf skcours skcours.egg-info build

if [ "${SKCOURS_CHECKED:-}" = 1 ]; then
    # The sanitiser must be loaded first, and must find the C++ library's `throw` for SciPy's sake.
    LD_PRELOAD="$(${CC:-gcc} -print-file-name=libasan.so) $(${CC:-gcc} -print-file-name=libstdc++.so.6)"
    # Python frees little at exit, so leaks are looked for by `make check-leaks` instead.
    export LD_PRELOAD ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2
    export UBSAN_OPTIONS=print_stacktrace=1
fi

"$python" - <<'END'
import os, sys
import numpy, scipy, sklearn, skcours

print("Python", sys.version.split()[0], *(f"{m.__name__} {m.__version__}" for m in (numpy, scipy, sklearn)))
print(skcours.__file__, skcours.build_info())
assert skcours.__file__.startswith(sys.prefix), "this is not the installed package"
assert os.environ.get("SKCOURS_OPENMP") != "0" or not skcours.build_info()["openmp"]
END
# A sanitiser writes its report straight to the file descriptor, which must not be captured.
"$python" -m pytest --capture=sys "$@"
