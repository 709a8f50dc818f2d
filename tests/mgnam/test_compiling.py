import pytest
from numba import njit

from mgnam.compiling import compiled


@pytest.mark.slow
def test_a_loop_that_cannot_be_cached_still_compiles():
    homeless = eval("lambda x: x + 1")  # with no source file, no folder will take its cache
    with pytest.raises(RuntimeError, match="cannot cache"):
        njit(homeless, cache=True)
    assert compiled(homeless)(1) == 2
