from importlib.util import find_spec
from unittest import SkipTest

from torch.utils._triton import has_triton

if find_spec("triton"):
    import triton  # noqa: F401  # has_triton() takes a broken one for none
if not has_triton():
    raise SkipTest("this torch has no Triton for this GPU")
