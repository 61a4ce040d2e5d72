"""Tests for deferred imports and for the compilation and caching of numba kernels."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import numba
import pytest


def run_python(code):
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


def test_small_input_imports_neither_numba_nor_scipy():
    run_python("""
import sys
import numpy as np
from stockmap import tsne
tsne.embed(np.random.default_rng(0).normal(size=(tsne.BARNES_HUT_MIN_POINTS - 1, 5)))
assert not {"numba", "scipy"} & set(sys.modules)
""")


def test_warm_up_compiles_all_kernels():
    run_python("""
import numpy as np
from numba.core.event import install_recorder
from stockmap import tsne
tsne.warm_up()
with install_recorder("numba:compiler_lock") as compiling:
    tsne.embed(np.random.default_rng(0).normal(size=(tsne.BARNES_HUT_MIN_POINTS, 5)))
assert not compiling.buffer
""")


@pytest.mark.parametrize("user_cache", [True, False])
def test_kernels_compile_in_read_only_install(tmp_path, monkeypatch, user_cache):
    source, cache = tmp_path / "install" / "sums.py", tmp_path / "cache"
    source.parent.mkdir()
    source.write_text(
        "from stockmap.utils.jit import compile_kernel\n"
        "@compile_kernel\ndef add(a, b): return a + b\n"
    )
    # A regular file at the directory's path prevents writes, even by root.
    (source.parent / "__pycache__").touch()
    if not user_cache:
        cache.touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr("numba.misc.appdirs.user_cache_dir", lambda *_, **__: str(cache))
    spec = importlib.util.spec_from_file_location("sums", source)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert module.add(1, 2) == 3
    assert module.add.targetoptions["nogil"]
    assert any(tmp_path.glob("cache/**/*.nbc")) == user_cache
