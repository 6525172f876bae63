"""The rules that put faults into a kernel. Each is a list of patterns, matched within a line, with their replacements.

None changes the step of a loop or turns its test round, since the mutant could then run forever.
"""

from __future__ import annotations

import re
from collections.abc import Callable

Edit = tuple[str, str | Callable[[re.Match[str]], str]]


def _one_percent_more(number: re.Match[str]) -> str:
    return f"{float(number[0]) * 1.01:.6g}"


def _other_axis(axis: re.Match[str]) -> str:
    return axis[0].translate(str.maketrans("xy01", "yx10"))


_BOTH: dict[str, list[Edit]] = {
    "relation": [(" < ", " <= "), (" >= ", " > "), (" == ", " != ")],
    "arithmetic": [(r" \+ ", " - "), (" - ", " + "), (r" \* ", " + "), (" / ", " * ")],
    "bound": [(r" < \w+", r"\g<0> - 1"), (r" >= \w+(?=\)| \?| \|| &)", r"\g<0> + 1")],
    "epsilon": [(r" \+ eps\b", "")],
    "maximum": [(r" - (row|new)_max\b(\[:, None\])?", ""), (r"\b(row|new)_max = ", r"\g<0>0 * ")],
    "constant": [(r"(?<![\w.])(?!0\.0(?!\d))\d+\.\d+", _one_percent_more)],
}
_CUDA: dict[str, list[Edit]] = {
    "relation": [(" && ", " || "), (r" \|\| ", " && ")],
    "arithmetic": [(" % ", " / "), (r" \+= (?=[^;]*;$)(?![\w.]+\) )", " = ")],
    "bound": [(" > 0;", " > 1;"), (r"(?<=for \()(int \w+) = 0;", r"\1 = 1;")],
    "guard": [
        (r"if \(.*\) return;", ""),
        (r"if \([^()]*\) (?!return)", ""),
        (r"\w+ (<|>=) \w+(?= \?)", "true"),
        (r"(?<=[(=&] )\w+ (<|>=) \w+ && |(?<=\()[\w +]+ (<|>=) \w+ && ", ""),
    ],
    "initial": [(r"(?<=[=:] )0\.0f;", "1.0f;"), ("NEG_INF;", "0.0f;"), (r"\] = 0;", "] = 1;")],
    "barrier": [(r"__syncthreads\(\);", "")],
    "atomic": [(r"atomicAdd\(&(.*), (.*)\);", r"\1 += \2;")],
    "narrow": [
        (r"(?<=const float )(\w+) = (.*);", r"\1 = __half2float(__float2half(\2));"),
        (r"(\w+) \+= (?![\w.]+\) )([^;]*);$", r"\1 = __half2float(__float2half(\1 + \2));"),
    ],
    "floor": [(r"\((\w+) \+ (\w+) - 1\) / \2", r"\1 / \2")],
    "swap": [(r"(?:(?<=threadIdx\.)|(?<=blockIdx\.))[xy]", _other_axis), (r"\[([a-z]+)\]\[([a-z]+)\]", r"[\2][\1]")],
    "min-max": [(r"\b(f?)max(f?)\(", r"\1min\2("), (r"\b(f?)min(f?)\(", r"\1max\2(")],
    "truncation": [("__float2int_rn", "__float2int_rz")],
}
_TRITON: dict[str, list[Edit]] = {
    "relation": [(r"(?<=\)) & (?=\()", " | ")],
    "arithmetic": [(" // ", " % "), (" % ", " // ")],
    "bound": [(r" range\(", " range(1, ")],
    "guard": [(r", mask=[\w <]+(, other=(0\.0|-float\(\"inf\"\)))?", ""), (r"tl\.where\(mask, (.*), 0\.0\)", r"\1")],
    "initial": [
        (r"-float\(\"inf\"\)", "0.0"),
        (r"(?:(?<=other=)|(?<= = ))0\.0", "1.0"),
        (r"tl\.zeros", "1 + tl.zeros"),
        (r"torch\.zeros", "torch.empty"),
    ],
    "atomic": [(r"tl\.atomic_add\((.*), (.*), (mask=.*)\)", r"tl.store(\1, tl.load(\1, \3) + \2, \3)")],
    "narrow": [
        (r"(?<= = ).*tl\.(sum|dot|exp|sigmoid|r?sqrt)\(.*", r"(\g<0>).to(tl.float16).to(tl.float32)"),
        (r"\.to\(tl\.float32\)", ""),
        (r"torch\.float32", "torch.float16"),
    ],
    "floor": [
        (r"\w+\.cdiv\((\w+), ([^()]+)\)", r"\1 // \2"),
        (r"triton\.next_power_of_2\(\w+\)", r"\g<0> // 2"),
    ],
    "swap": [
        (r"(?<=program_id\()[01]", _other_axis),
        (r"(\w+\.stride\(0\)), (\w+\.stride\(1\))", r"\2, \1"),
    ],
    "contiguous": [(r"\.contiguous\(\)", "")],
    "min-max": [(r"tl\.max", "tl.min")],
}
# By the kind of the check.
RULES = {
    kind: {name: _BOTH.get(name, []) + own.get(name, []) for name in _BOTH | own}
    for kind, own in (("kernel", _CUDA), ("function", _TRITON))
}
