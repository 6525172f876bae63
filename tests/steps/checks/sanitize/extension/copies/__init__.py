import ctypes
from pathlib import Path

import torch


def copy(x, ahead):
    y = torch.empty_like(x)
    library = ctypes.CDLL(str(next(Path(__file__).parent.glob("native*.so"))))
    library.launch(ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(y.data_ptr()), len(x), ahead)
    return y
