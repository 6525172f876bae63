import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from planrun.worker.libraries.repeats import extremes, repeated

pytestmark = pytest.mark.slow


@settings(max_examples=100, derandomize=True, deadline=None)
@given(data=st.data(), shape=st.lists(st.integers(1, 30), min_size=1, max_size=3), off=st.sampled_from([-1.0, 1.0]))
def test_any_wrong_element_shows_at_its_place_in_the_small_tensor(data, shape, off):
    small = torch.randn([min(size, 7) for size in shape])
    large = repeated(small, shape).clone()
    assert all(torch.equal(each, small) for each in extremes(large, list(small.shape)))
    place = tuple(data.draw(st.integers(0, size - 1)) for size in shape)
    large[place] += off
    wrong = extremes(large, list(small.shape))[off > 0] != small
    assert wrong.nonzero().tolist() == [[index % 7 for index in place]]
