from provenet.compiler.plan import ranges, select
from provenet.compiler.plan.operation import Kind


def test_each_pass_has_one_rule_for_every_kind():
    assert set(ranges.RULES) == set(Kind)
    assert set(select.EXACT) == set(Kind) - set(select.APPROXIMATE)
    assert set(select.FIXED_DEPTH) <= set(select.EXACT)
