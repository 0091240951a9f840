"""From a look-up table to firmware: a dew point in integers, for a humidity sensor on a processor without floats."""

import shutil
import subprocess
from pathlib import Path

import numpy as np

import provenet as pn

# The table that the firmware would otherwise hold: Magnus's formula, with the constants of Alduchov and Eskridge.
celsius, humidity = (grid.ravel() for grid in np.meshgrid(np.arange(-20, 61.0), np.arange(20, 101.0)))
gamma = np.log(humidity / 100) + 17.625 * celsius / (243.04 + celsius)
dew = np.round(243.04 * gamma / (17.625 - gamma), 3)
np.savetxt("dew.csv", np.column_stack([celsius, humidity, dew]), "%g", ",", header="celsius,humidity,dew", comments="")

code = pn.build_c("dew.csv", "dew_point.c", target="dew", tol=0.1, precision="int32")
print(f"{4 * len(dew):,} bytes of table became {code.data_bytes:,} bytes of constants in dew_point.c")
for where, error in (("at every row", code.error), ("between the rows", code.between)):
    print(f"error {where} <= {np.ceil(1000 * error.upper) / 1000} K ({error.basis})")

# The sensor gives hundredths of a degree and of a per cent. The header names the scales that the function wants.
Path("main.c").write_text(r"""
#include <stdio.h>
#include "dew_point.h"

static int32_t from_hundredths(int32_t value, int bits) { return (int32_t)(value * (INT64_C(1) << bits) / 100); }

int main(void)
{
    int32_t x[DEW_POINT_INPUTS], y[DEW_POINT_OUTPUTS];
    x[0] = from_hundredths(2150, DEW_POINT_X0_BITS);
    x[1] = from_hundredths(4825, DEW_POINT_X1_BITS);
    dew_point_fixed(x, y);
    printf("%ld\n", (long)((y[0] * INT64_C(1000)) >> DEW_POINT_Y0_BITS));
    return 0;
}
""")
if shutil.which("cc"):
    subprocess.run(["cc", "-std=c99", "-DDEW_POINT_NO_FLOAT", "main.c", "dew_point.c", "-o", "sensor"], check=True)
    reading = int(subprocess.run(["./sensor"], capture_output=True, check=True).stdout) / 1000
    print(f"at 21.5 degrees and 48.25%, the compiled code gives a dew point of {reading} degrees")
print("for a Cortex-M0: arm-none-eabi-gcc -mcpu=cortex-m0 -mthumb -Os -DDEW_POINT_NO_FLOAT -c dew_point.c")
