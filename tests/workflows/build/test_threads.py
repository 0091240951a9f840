"""Arb's precision is one setting for all threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

from flint import ctx

import provenet as pn


def test_builds_and_checks_on_threads_equal_those_alone(monkeypatch):
    monkeypatch.setattr(ctx, "prec", 30)
    monkeypatch.setattr(ctx, "cap", 4)
    on = {"x": (0, 1)}
    saved = pn.build("exp(x)*cos(3*x)", on, 1e-6)
    jobs = [
        lambda progress: pn.build("sin(5*x)/(1 + x)", on, 1e-8, progress=progress).error,
        lambda progress: pn.check(saved, progress=progress),
        lambda progress: pn.build("exp(x)", on, 1e-6, method="analytic", progress=progress).error,
    ]
    for job in jobs:
        alone = job(lambda activity: None)
        first_in, second_in, first_out = (threading.Event() for _ in range(3))

        # The first build to start ends while the second job is under way.
        def early(activity, first_in=first_in, second_in=second_in):
            first_in.set()
            assert second_in.wait(60)

        def late(activity, second_in=second_in, first_out=first_out):
            second_in.set()
            assert first_out.wait(60)

        with ThreadPoolExecutor(2) as pool:
            first = pool.submit(pn.build, "exp(x)*cos(3*x)", on, 1e-6, progress=early)
            first.add_done_callback(lambda _, first_out=first_out: first_out.set())
            assert first_in.wait(60)
            assert pool.submit(job, late).result() == alone
            assert first.result().error == saved.error
        assert (ctx.prec, ctx.cap) == (30, 4)
