import pytest

import provenet as pn


@pytest.mark.parametrize(
    "warns",
    [
        lambda net: pn.check(net, "sin(9*x)", on={"x": (0, 1)}, gap=1e-300, timeout=0.01),
        lambda net: pn.bounds(net, on=(0, 2)),
    ],
    ids=["check", "bounds"],
)
def test_a_warning_points_at_the_callers_line_through_decorators(warns):
    built = pn.build("x^2", on={"x": (0, 1)}, tol=0.1)
    with pytest.warns(pn.ProvenetWarning) as caught:
        warns(built)
    assert {(each.filename, each.lineno) for each in caught} == {(__file__, warns.__code__.co_firstlineno)}
