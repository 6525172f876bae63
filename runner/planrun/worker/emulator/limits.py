"""The names that CUDA and HIP have and the emulator lacks. Any other unknown name is a typo, for the compiler."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection

_LIBRARIES = "blas|dnn|fft|rand|solver|sparse|tensor|file|pti|tt"
# Headers of the vendors' libraries. They may be included, and are empty.
LIBRARY_HEADER = re.compile(
    rf"""(cub|thrust|cuda|cutlass|cute|cooperative_groups|nvtx3|crt|hip|hipcub|roc(prim|wmma|tracer)|ck|ck_tile
        |miopen|rccl|(hip|roc)({_LIBRARIES})(lt)?)/[\w/.-]+
    | ((cu|hip|roc)({_LIBRARIES})(_v2|_api|Lt|lt|Xt|Dn|Sp|_kernel|_frontend)? | cuComplex | cuda(Profiler|E?GL|Typedefs)
        | npp\w* | mma | omp | nccl | nvml | nvrtc | nvToolsExt\w* | nvjpeg | (texture|surface|sm_\d+)_\w+
        | builtin_types | library_types | cuda_(profiler_api|pipeline\w*|awbarrier\w*|occupancy)
        | cuda_(\w+_interop|texture_types|fp4|fp6|device_runtime_api)
    )\.h""",
    re.VERBOSE,
)
_RUNTIME = re.compile(r"(cuda|hip)[A-Z]\w+")
_FEATURES = {
    "tensor cores": r"nvcuda|wmma|rocwmma|cutlass|cute|ck|ck_tile|__builtin_amdgcn_(mfma|wmma|smfmac|swmmac)\w*",
    "CUB": r"(cub|hipcub)::\w+|rocprim|(Block|Warp|Device)(Reduce|Scan|Load|Store|RadixSort|Exchange|Histogram)",
    "Thrust": r"thrust",
    "textures": r"(tex|surf)([123]D|Cubemap)\w*|(cuda|hip)(Texture|Surface)\w+|texture(?=<)",
    "other cooperative groups than blocks and their tiles": (
        r"coalesced_(threads|group)|(labeled|binary)_partition|(this_)?multi_grid\w*|this_cluster|cluster_group"
        r"|experimental(?=::)"
        r"|memcpy_async|wait_prior|invoke_one\w*|match_(any|all)|\w+_(update|store)_async|barrier_(arrive|wait)"
    ),
    "a vendor's library": (
        rf"(cu|hip|roc)({_LIBRARIES})(?!_handle$)[A-Z_]\w*|(CU|HIP|ROC)({_LIBRARIES.upper()})\w+|curand|hiprand|cuda(?=::)"
        r"|(nccl|nvml|nvtx|nvrtc|hiprtc|roctx|miopen|npp[is]?|Npp|cu)[A-Z0-9]\w+|CU[a-z]\w+|(CU|CUDA|HIP)_[A-Z0-9_]+"
        r"|omp_\w+|make_(cu|hip)\w*Complex"
    ),
    # A message calls each of these by its own name.
    "": r"""
        hip_bfloat16 | __(nv|hip|NV)_(?!bfloat1\b)\w+
        | __builtin_(amdgcn|nontemporal|nvvm)_\w+ | __(ockl|ocml|pipeline|mbarrier|cvta|cluster)\w+ | __is[A-Z]\w+
        | __h(2\w+|(add|sub|mul|div|fma|cmadd|neg|abs|max|min|isnan|isinf|b?(eq|ne|[lg][te])u?)2?
            (_(sat|rn|relu|nan|mask))?)
        | h2?(exp|exp2|exp10|log|log2|log10|sqrt|rsqrt|rcp|sin|cos|tanh|tanh_approx|ceil|floor|rint|trunc)
        | __(u?(char|short|int|ll)|floats?2?|double|half2?|halves|bfloat162?|(low|high)s?|lowhigh|hiloint)
            (2|_as_)(u?(char|short|int|ll)|float2?|half2?|bfloat162?|double|(hi|lo)int|highlow)(_r[nzud])?
        | __[fd](add|sub|mul|div|rcp|r?sqrt|f?maf?(_ieee)?)[24]?_r[nzud] | __fma_r[nzud]
        | __(match_(any|all)|reduce_(add|min|max|and|or|xor)|uni)(_sync)? | __v[a-z]+[24] | __vi[a-z0-9]+_[su]\d+\w*
        | __(dp4a|dp2a_(lo|hi)|byte_perm|funnelshift_[lr]c?|u?sad|u?r?hadd|fns\d*|nanosleep
            |prof_trigger|brkpt|pm[0-3]|brevll|u?mul64hi|ballot64|mbcnt_(hi|lo)|barrier(_sync\w*)?
            |threadfence_cluster
            |exp10f|tanhf|bit(extract|insert)_u\d+|lastbit\w+|lanemask_\w+|smid|clock(64)?|cluster_dims__)
        | (wall_)?clock64 | (safe|unsafe)Atomic\w+ | atomic[A-Z]\w+_(block|system) | atomicAddNoRet | (u|u?ll)(min|max)
        | (erf(c?inv|cx)|normcdfinv|r?norm[34]d|rnorm|normf|rhypot|rcbrt|sincospi|cyl_bessel_i[01]|fdivide)f?
        | (u?(char|short|int|long|longlong)|float|double)(1|4_\d+a)
    """,
}
_PATTERNS = {feature: re.compile(rf"(?:{names})(?:<|::)?", re.VERBOSE) for feature, names in _FEATURES.items()}
_LIKE_A_TYPO = 0.94  # a similarity: one letter added or dropped in a name of about ten


def lacking_feature(name: str, emulated: Collection[str]) -> str:
    """Return the feature that a vendor's name belongs to, or "" if the name is `emulated` or no vendor's.

    `name` includes any `<` or `::` after it. For example, `thrust::` gives "Thrust (thrust)". A name of CUB's comes
    with its namespace, since part of that is emulated.
    """
    plain = name.rstrip("<:")
    if plain.rpartition("::")[2] in emulated:
        return ""
    for feature, pattern in _PATTERNS.items():
        if pattern.fullmatch(name):
            return f"{feature} ({plain})" if feature else plain
    if not _RUNTIME.fullmatch(plain):
        return ""
    is_typo = plain.isalpha() and difflib.get_close_matches(plain, emulated, cutoff=_LIKE_A_TYPO)
    return "" if is_typo else plain
