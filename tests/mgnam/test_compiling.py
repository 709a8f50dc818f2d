import pytest
from numba import config, njit

from mgnam.compiling import compiled


@pytest.mark.slow
def test_a_loop_that_cannot_be_cached_still_compiles():
    homeless = eval("lambda x: x + 1")  # with no source file, no folder will take its cache
    with pytest.raises(RuntimeError, match="cannot cache"):
        njit(homeless, cache=True)
    assert compiled(homeless)(1) == 2


@pytest.mark.slow
@pytest.mark.parametrize(("suffix", "kept"), [("nbi", 0), ("nbi", 40), ("nbc", 0), ("nbc", 900)])
def test_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch, suffix, kept):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))

    def doubled(x):
        return 2 * x

    assert compiled(doubled)(1) == 2
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:kept])
    assert compiled(doubled)(2) == 4
    again = compiled(doubled)
    assert again(3) == 6
    assert again.stats.cache_hits
