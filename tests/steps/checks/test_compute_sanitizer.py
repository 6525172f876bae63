"""Reading compute-sanitizer's reports. The findings are those that it gave for sanitize/ on an H100."""

import pytest

from planrun.steps.checks.compute_sanitizer import complaint, first_finding, has_a_line, without_marks

FINDINGS = {
    "a stray read at faults.cu:16: thread (61,0,0) of block (1,0,0) reads 4 bytes after an allocation of 512 bytes": """
Invalid __global__ read of size 4 bytes
    at load(const float4 *)+0xd0 in faults.cu:16
    by thread (61,0,0) in block (1,0,0)
    Access to 0x7fa19e800200 is out of bounds
    and is 1 bytes after the nearest allocation at 0x7fa19e800000 of size 512 bytes
        Device Frame: vector_read_in_a_function(const float *, float *)+0xd0 in faults.cu:19""",
    "a stray write in shared memory at k.cu:1: thread (16,0,0) of block (0,0,0) writes 4 bytes out of bounds": """
Invalid __shared__ write of size 4 bytes
    at k(const float *, float *)+0xf0 in k.cu:1
    by thread (16,0,0) in block (0,0,0)
    Access to 0x440 is out of bounds""",
    "a misaligned access at faults.cu:123: thread (2,0,0) of block (0,0,0) reads 16 bytes": """
Invalid __global__ read of size 16 bytes
    at misaligned_vector(const float *, float *)+0xa0 in faults.cu:123
    by thread (2,0,0) in block (0,0,0)
    Access to 0x7fcfc0800004 is misaligned
    and is inside the nearest allocation at 0x7fcfc0800000 of size 512 bytes""",
    "a race in shared memory at faults.cu:38 and faults.cu:39, within a warp: a write and a read": """
Warning: Race reported between Write access at race_within_a_warp(const float *, float *)+0x100 in faults.cu:38
    and Read access at race_within_a_warp(const float *, float *)+0x110 in faults.cu:39 [512 hazards]

RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)""",
    "a read of unwritten shared memory at faults.cu:96: by thread (0,0,0) of block (1,0,0)": """
Uninitialized __shared__ memory read of size 4 bytes
    at unwritten_static_shared(const float *, float *)+0x150 in faults.cu:96
    by thread (0,0,0) in block (1,0,0)
    Address 0x4fc""",
    "a divergent barrier at k.cu:1: Divergent thread(s) in block": """
Barrier error detected. Divergent thread(s) in block.
    at k(const float *, float *)+0xc0 in k.cu:1
    by thread (0,0,0) in block (0,0,0)""",
}


def report(text):
    return without_marks("".join(f"========= {line}\n" for line in f"COMPUTE-SANITIZER{text}".splitlines()))


@pytest.mark.parametrize("start", FINDINGS)
def test_a_finding_has_its_name_and_its_line(start):
    assert first_finding(report(FINDINGS[start])).startswith(start)
    assert has_a_line(first_finding(report(FINDINGS[start])))


def test_code_with_no_line_numbers_is_named_by_its_function():
    text = "\nInvalid __global__ write of size 4 bytes\n    at gemm<float>(float *)+0x70"
    assert first_finding(report(text)).startswith("a stray write at gemm<float>: ")
    assert not has_a_line(first_finding(report(text.replace("gemm", "at::native::gemm"))))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\nERROR SUMMARY: 0 errors", ""),
        ("\nRACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)", ""),
        ("", "it wrote no summary"),
        ("\nError: Device not supported\nERROR SUMMARY: 0 errors", "Error: Device not supported"),
        ("\nError: Target application terminated before first instrumented API call", "Error: Target application"),
        ("\nIllegal instruction\n    at k()+0x10\nERROR SUMMARY: 1 error", "Illegal instruction"),
    ],
)
def test_only_a_clean_summary_passes(text, expected):
    assert not first_finding(report(text))
    assert complaint(report(text)).startswith(expected)
    assert bool(complaint(report(text))) == bool(expected)
