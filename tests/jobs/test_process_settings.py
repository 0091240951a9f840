import os
import platform
import subprocess
import sys

import pytest

PAGE_FAULTS = """
import resource
import numpy as np
from provenet.jobs.process_settings import set_for_a_job

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        np.ones(100_000)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

before = faults()
with set_for_a_job(1):
    with set_for_a_job(1):
        pass
    during = faults()
print(before, during, faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")
def test_a_job_reuses_freed_memory_and_leaves_dasks_trimming_as_it_was():
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    printed = subprocess.check_output([sys.executable, "-c", PAGE_FAULTS], env=environment, text=True)
    before, during, after = map(int, printed.split())
    assert 20 * during < min(before, after)
