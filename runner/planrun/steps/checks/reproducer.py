"""Writes a case of a `function` or a `library` as a script that needs only torch, for a vendor's bug report."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from planrun.resources import WORKER_DIR
from planrun.steps.checks.harness import worker_settings
from planrun.worker.search.cases import GRADIENTS, Case

_FUTURE_IMPORTS = re.compile(r"\A(?:.*^from __future__ import *(?:\(.*?\)|[^\n]*))?", re.MULTILINE | re.DOTALL)
_REPEATS = WORKER_DIR / "libraries" / "repeats.py"
_STRIDED = """\
def _strided(values, strides, offset):
    once = tuple(slice(None) if stride else slice(1) for stride in strides)
    view = values.new_zeros({span}).as_strided(values.shape, strides, offset)
    view[once] = values[once]
    return view"""
_BACKWARD = """\
    def _parts(value):
        if isinstance(value, (tuple, list, dict)):
            return [part for item in (value.values() if isinstance(value, dict) else value) for part in _parts(item)]
        return [value] if getattr(value, "requires_grad", False) else []
    _random = dict(device="cpu", generator=torch.Generator().manual_seed({seed}))
    _upstream = [torch.randn(_shape, dtype=torch.float32, **_random).to({dtype}) for _shape in {shapes}]
    _upstream = [{placed} for _g, _p in zip(_upstream, _parts(_result))]
    _upstream = [{arriving} if _g.dim() else _g for _g in _upstream]
    _grads = torch.autograd.grad(_parts(_result), [*_leaves.values()], _upstream, materialize_grads=True)"""


def reproducer(check: Mapping[str, Any], file_text: str, device: str, noted: Mapping[str, Any]) -> str:
    """Return a script that fails as the check did. `noted` holds what the worker saved with `Task.note`.

    The check may have a `reference`, an expression that stands for its `call` in float64.
    """
    code = f"{file_text}\n{check.get('code', '')}".strip()
    case, layouts = Case(*noted["case"]), noted.get("layouts", {})
    arguments: list[dict[str, Any]] = [{"name": name, "value": size} for name, size in case.sizes.items()]
    arguments = list({each["name"]: each for each in arguments + case.specs(worker_settings(check)["args"])}.values())
    _, rest = _FUTURE_IMPORTS.split(code, maxsplit=1)
    names = [argument["name"] for argument in arguments]
    tensors = {argument["name"]: argument for argument in arguments if "shape" in argument}
    floats = [name for name, each in tensors.items() if "float" in each["dtype"]]
    on_cpu = {name: f"{name}.to({'torch.float64, ' if name in floats else ''}copy=True)" for name in tensors}
    on_device = {name: f"{name}.to({device!r})" for name in tensors}
    if repeats := noted.get("repeats"):
        on_device = {name: f"repeated({on_device[name]}, {shape})" for name, shape in repeats["shapes"].items()}
        on_device |= {name: str(size) for name, size in repeats["sizes"].items()}
    for name, (strides, offset, _) in layouts.items():
        on_device[name] = f"_strided({on_device[name]}, {strides}, {offset})"

    lines = ["# To reproduce it without planrun:", code.removesuffix(rest), "import math, torch"]
    lines.append("torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False")
    lines += ['__name__ = "check"' if "__main__" in code else "", rest.strip("\n")]
    if layouts:
        lines.append(_STRIDED.format(span=max(offset + span for _, offset, span in layouts.values())))
    if repeats:
        lines.append(_REPEATS.read_text(encoding="utf-8").partition("import torch")[2].strip())
    inputs = [name for name in floats if "fill" in tensors[name]]
    functions = {"_call": check["call"], **({"_reference": check["reference"]} if check.get("reference") else {})}
    for function, expression in functions.items():
        lines += [f"def {function}({', '.join(names)}):", *_body(expression, inputs, noted)]
    body = [f"torch.manual_seed({case.seed})", *_values(arguments)]
    reference = f"_expected = {list(functions)[-1]}({', '.join(on_cpu.get(name, name) for name in names)})"
    if "compile" in code + check["call"]:
        reference = f'with torch.compiler.set_stance("force_eager"): {reference}'
    body += ["torch.set_default_dtype(torch.float64)", reference, "torch.set_default_dtype(torch.float32)"]
    actual = f"_actual = _call({', '.join(on_device.get(name, name) for name in names)})"
    judging = [f'with torch.device("{device}"): {actual}', *_comparison(noted)]
    calls = noted.get("calls", 1)
    body += [f"for _ in range({calls}):", *(f"    {line}" for line in judging)] if calls > 1 else judging
    return "\n".join(filter(None, [*lines, "def _compare():", *(f"    {line}" for line in body), "_compare()"]))


def _comparison(noted: Mapping[str, Any]) -> Iterator[str]:
    if not (wrong := noted.get("wrong")):
        yield "print(_actual)"
        return
    if "repeats" in noted:  # each repeat must equal the small result
        yield "_actual = torch.stack(extremes(_actual.detach(), list(_expected.shape)))"
    expected = "_expected.expand_as(_actual)" if "repeats" in noted else "_expected"
    yield "_actual, _expected = (torch.as_tensor(each).cpu() for each in (_actual, _expected))"
    tolerance = f"rtol={wrong['rtol']!r}, atol={wrong['atol']!r}"
    yield f"torch.testing.assert_close(_actual, {expected}, {tolerance}, check_dtype=False)"


def _body(expression: str, inputs: list[str], noted: Mapping[str, Any]) -> Iterator[str]:
    """Yield the lines that make the call and return what was wrong, such as `result[1]`, `x` or `x.grad`."""
    judged = re.sub(r"^result\b", "_result", noted.get("wrong", {}).get("name", "result"))
    if "upstream" in noted:
        yield f"    _leaves = dict({', '.join(f'{name}={name}.detach().requires_grad_()' for name in inputs)})"
        yield f"    {', '.join(inputs)}, = (leaf.detach().copy_(leaf) for leaf in _leaves.values())"
    yield f"    _result = (\n        {expression.strip()}\n    )"
    if "upstream" in noted:
        variation = Case(*noted["case"]).variation
        arriving = GRADIENTS[variation].expression.format("_g") if variation in GRADIENTS else "_g"
        seed, dtype, shapes = (noted["upstream"].get(key) for key in ("seed", "dtype", "shapes"))
        placed = "repeated(_g.to(_p), list(_p.shape))" if shapes else "_g.to(_p)"
        shapes = shapes or "[_p.shape for _p in _parts(_result)]"
        yield _BACKWARD.format(seed=seed, dtype=dtype, shapes=shapes, placed=placed, arriving=arriving)
    name = judged.removesuffix(".grad")
    yield f"    return _grads[{inputs.index(name)}]" if name != judged else f"    return {judged}"


def _values(arguments: list[dict[str, Any]]) -> Iterator[str]:
    """Yield the lines that make the arguments, as worker/arguments.py does."""
    for argument in arguments:
        name = argument["name"]
        if "value" in argument:
            value = argument["value"]
            yield f"{name} = " + (f"float('{value}')" if repr(value).endswith(("inf", "nan")) else repr(value))
            continue
        shape, dtype = argument["shape"], argument["dtype"]
        fill = argument.get("fill", "math.nan" if "float" in dtype else "zeros").strip()
        if fill in ("rand", "randn") and "float" not in dtype:
            low = -100 if fill == "randn" and dtype.startswith("int") else 0
            value = f"torch.randint({low}, {2 if dtype == 'bool' else 100}, {shape})"
        elif fill in ("zeros", "ones", "rand", "randn"):
            value = f"torch.{fill}({shape}, dtype=torch.{'float32' if 'float8' in dtype else dtype})"
        elif fill == "arange":
            value = f"torch.arange(math.prod({shape})).reshape({shape})"
        else:
            closing = "\n    " if "#" in fill else ""
            value = f"torch.as_tensor(({fill}{closing}), dtype=torch.{dtype}).expand({shape}).contiguous().clone()"
        yield f"{name} = {value}.to(torch.{dtype})"
        if "then" in argument:
            yield from [f"{name} = {name}.float()"] * ("float8" in dtype)
            yield f"{name} = ({argument['then']}).to(torch.{dtype})"
