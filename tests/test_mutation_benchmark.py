"""The mutation benchmark's kernels, rules and table of equivalents fit together."""

from benchmarks.mutation import mutants


def test_the_rules_make_enough_distinct_faults():
    faults = mutants.faults()
    right = {kernel.source for kernel in mutants.right_kernels()}
    assert len({fault.source for fault in faults} - right) == len({fault.id for fault in faults}) == len(faults) >= 200
    assert len({fault.kernel for fault in faults}) >= 20


def test_each_equivalent_names_a_mutant():
    assert set(mutants.equivalents()) <= {mutant.id for mutant in mutants.sample()}
