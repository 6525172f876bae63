"""A `function` check as a script that needs only torch, for a vendor's bug report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

# Loose, since the check's own tolerance depends on the values. A library that is wrong is far off.
_TOLERANCE, _TOLERANCE_OF_NARROW_TYPES = {"rtol": 1e-3, "atol": 1e-3}, {"rtol": 0.05, "atol": 0.3}
_BACKWARD = """\
    parts = [part for part in (result if isinstance(result, (tuple, list)) else [result]) if part.requires_grad]
    upstream = [torch.arange(part.numel()).cos().bfloat16().reshape(part.shape).to(part) for part in parts]
    return result, torch.autograd.grad(parts, [{inputs}], upstream, materialize_grads=True)"""


def reproducer(check: Mapping[str, Any], device: str) -> str:
    """Give a script that fails where the call's value on the device is not that on the CPU in float64."""
    arguments = check["args"]
    names = ", ".join(argument["name"] for argument in arguments)
    dtypes = {argument["name"]: argument.get("dtype", "float32") for argument in arguments if "shape" in argument}
    floats = [name for name, dtype in dtypes.items() if "float" in dtype]
    is_narrow = any(dtypes[name] not in ("float32", "float64") for name in floats)
    usual = _TOLERANCE_OF_NARROW_TYPES if is_narrow else _TOLERANCE
    tolerance = ", ".join(f"{key}={check.get(key, default)}" for key, default in usual.items())

    def passed(template: str, changed: list[str]) -> str:
        return ", ".join(
            template.format(each["name"]) if each["name"] in changed else each["name"] for each in arguments
        )

    lines = ["# To reproduce it without planrun:", "import math, torch"]
    lines.append("torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False")
    lines += [check.get("code", "").strip(), f"torch.manual_seed({check['seed']})", *_values(arguments)]
    lines.append(f"def check({names}):")
    if check["backward"]:
        lines += [f"    {name}.requires_grad_()" for name in floats]
        lines += [f"    result = ({check['call'].strip()})", _BACKWARD.format(inputs=", ".join(floats))]
    else:
        lines.append(f"    return ({check['call'].strip()})")
    lines += [
        f"expected = check({passed('{}.to(torch.float64, copy=True)', floats)})",
        f'with torch.device("{device}"):',
        f"    actual = check({passed(f'{{}}.to({device!r})', list(dtypes))})",
        f"torch.testing.assert_close(actual, expected, {tolerance}, check_device=False, check_dtype=False)",
    ]
    return "\n".join(filter(None, lines))


def _values(arguments: list[Mapping[str, Any]]) -> Iterator[str]:
    """Give the lines that make the arguments, as worker/checking/arguments.py does."""
    for argument in arguments:
        name = argument["name"]
        if "value" in argument:
            yield f"{name} = {argument['value']!r}"
            continue
        shape, dtype, fill = argument["shape"], argument.get("dtype", "float32"), argument.get("fill", "zeros").strip()
        if fill in ("rand", "randn") and "float" not in dtype:
            value = f"torch.randint({2 if dtype == 'bool' else 100}, {shape})"
        elif fill in ("zeros", "ones", "rand", "randn"):
            value = f"torch.{fill}({shape})"
        elif fill == "arange":
            value = f"torch.arange(math.prod({shape})).reshape({shape})"
        else:
            value = f"torch.as_tensor({fill}).expand({shape})"
            value += ".contiguous()" if argument.get("contiguous", True) else ""
        yield f"{name} = {value}.to(torch.{dtype})"
