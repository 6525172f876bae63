"""Also Dynamo, which torch.compile and every optimiser import."""

import os

import for_racks  # noqa: F401
import torch._dynamo  # noqa: F401

os.environ.pop("TORCHINDUCTOR_CACHE_DIR", None)  # the import names a folder that outlasts the run
