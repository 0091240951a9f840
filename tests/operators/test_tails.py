import mpmath
import pytest

import provenet as pn


@pytest.mark.parametrize("name", ["gelu", "silu", "mish"])
def test_a_gated_function_keeps_its_sign_far_to_the_left(name):
    with pytest.raises(pn.DomainError):
        pn.build(f"sqrt({name}(x))", on={"x": (-30, -20)}, tol=1e-3)


def test_softplus_keeps_its_digits_far_to_the_left():
    built = pn.build("log(softplus(x))", on={"x": (-100, 1)}, tol=1e-3)
    assert built.error.upper <= 1e-3
    with mpmath.workdps(40):
        for x in range(-100, 2):
            assert abs(built.network([x]).item() - mpmath.log(mpmath.log1p(mpmath.exp(x)))) <= built.error.upper
