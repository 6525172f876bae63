"""No GPU: kernels are compiled for the host, and their threads are emulated."""

from planrun.backends.base import Backend, Survey, Wheels

BACKEND = Backend(
    name="cpu",
    title="CPU",
    survey=lambda env: Survey(),
    torch_device="cpu",
    emulated=True,
    fork_safe=True,
    kernel_launcher="host",
    wheels=Wheels("https://download.pytorch.org/whl/cpu", label="cpu"),
)
