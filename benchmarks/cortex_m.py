"""Runs a C function on a Cortex-M under qemu, with no operating system. The benchmark and the tests share it."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

# The board that qemu emulates, and the compiler's flags.
CORES = {
    "m4f": ("mps2-an386", "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard"),
    "m3": ("mps2-an385", "-mcpu=cortex-m3 -mfloat-abi=soft"),
    "m0": ("microbit", "-mcpu=cortex-m0 -mfloat-abi=soft"),
}
AVAILABLE = all(map(shutil.which, ("arm-none-eabi-gcc", "qemu-system-arm")))

_MEMORY = """
MEMORY { flash : ORIGIN = 0, LENGTH = 256K  ram : ORIGIN = 0x20000000, LENGTH = 16K }
ENTRY(start)
SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
    .ARM.exidx : { *(.ARM.exidx*) } > flash
    .data : { *(.data*) *(.bss*) } > ram
}
"""
# qemu's clock advances by a fixed time for each instruction, and a loop of known length says how many make a tick.
_MAIN = r"""
#include <stdint.h>
typedef union { uint32_t bits; TYPE value; } word;
void FUNCTION(const TYPE *, TYPE *);
static const word inputs[] = { WORDS };
#define TICKS (*(volatile uint32_t *)0xE000E018)

static void host(uint32_t request, const void *argument) {
    register uint32_t r0 __asm__("r0") = request;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}
static void print(uint32_t bits) {
    char text[10];
    for (int i = 0; i < 8; i++) text[i] = "0123456789abcdef"[bits >> (28 - 4 * i) & 15];
    text[8] = '\n', text[9] = 0;
    host(4, text);
}
static void nothing(const TYPE *x, TYPE *y) { (void)x, (void)y; }
__attribute__((noipa)) static uint32_t timed(void (*function)(const TYPE *, TYPE *)) {
    word y[OUTPUTS];
    const uint32_t before = TICKS;
    for (int k = 0; k < POINTS; k++) function(&inputs[k * INPUTS].value, &y[0].value);
    return (before - TICKS) & 0xFFFFFF;
}
__attribute__((noinline)) static void work(void) {
    for (int k = 0; k < POINTS; k++) {
        word y[OUTPUTS];
        FUNCTION(&inputs[k * INPUTS].value, &y[0].value);
        for (int j = 0; j < OUTPUTS; j++) print(y[j].bits);
    }
    *(volatile uint32_t *)0xE000E014 = 0xFFFFFF;
    *(volatile uint32_t *)0xE000E010 = 5;
    while (TICKS == 0) {}
    uint32_t rounds = 500000, before = TICKS;
    __asm__ volatile(".syntax unified\n1: subs %0, #1\n bne 1b" : "+l"(rounds) : : "cc");
    print(before - TICKS), print(timed(FUNCTION)), print(timed(nothing));
}
void start(void) {
#ifdef __ARM_FP
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20;
    __asm__ volatile("dsb\n isb" ::: "memory");
#endif
    work();
    host(0x18, (const void *)0x20026);
}
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {(void (*)(void))0x20004000, start};
"""


class Run(NamedTuple):
    """`instructions` is the mean for one call, less those of an empty function."""

    outputs: np.ndarray
    instructions: float


def compiler(core: str, *flags: str) -> list[str]:
    return ["arm-none-eabi-gcc", "-mthumb", *CORES[core][1].split(), *flags]


def run(source: Path, function: str, x: np.ndarray, outputs: int, core: str, flags: Sequence[str] = ("-O2",)) -> Run:
    """`function` takes one row of x, which is float32 or int32."""
    words = ", ".join(f"{{{bits:#x}}}" for bits in x.view(np.uint32).ravel().tolist())
    fields = {"TYPE": "float" if x.dtype == np.float32 else "int32_t", "FUNCTION": function, "WORDS": words}
    fields |= {"POINTS": str(len(x)), "INPUTS": str(x.shape[1]), "OUTPUTS": str(outputs)}
    main, memory, image = (source.with_name(name) for name in ("cortex_main.c", "cortex.ld", "cortex.elf"))
    main.write_text(re.sub(rf"\b({'|'.join(fields)})\b", lambda found: fields[found[1]], _MAIN))
    memory.write_text(_MEMORY)
    subprocess.run(
        [*compiler(core, *flags), "-nostartfiles", "-T", memory, main, source, "-lm", "-o", image], check=True
    )
    emulator = ["qemu-system-arm", "-M", CORES[core][0], "-display", "none", "-serial", "none", "-monitor", "none"]
    emulator += ["-semihosting", "-icount", "shift=0", "-kernel", str(image)]
    printed = subprocess.run(emulator, capture_output=True, text=True, check=True, timeout=300).stderr
    *bits, million, ticks, idle = (int(word, 16) for word in re.findall(r"(?m)^[0-9a-f]{8}$", printed))
    values = np.array(bits, np.uint32).view(x.dtype).reshape(len(x), outputs)
    return Run(values, (ticks - idle) * 1e6 / million / len(x))


def object_file(source: Path, core: str, flags: Sequence[str] = ("-Os",)) -> Path:
    subprocess.run([*compiler(core, *flags), "-c", source, "-o", source.with_suffix(".o")], check=True)
    return source.with_suffix(".o")


def _output_of(tool: str, *arguments: object) -> str:
    command = [f"arm-none-eabi-{tool}", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def sizes(compiled: Path) -> tuple[int, int]:
    """The bytes of code and constants, and those of variables."""
    text, data, bss = map(int, _output_of("size", compiled).splitlines()[1].split()[:3])
    return text, data + bss


def dependencies(compiled: Path) -> list[str]:
    return [line.split()[-1] for line in _output_of("nm", "-u", compiled).splitlines()]


def float_instructions(compiled: Path) -> list[str]:
    """In Thumb-2, they are those that start with v."""
    return re.findall(r"(?m)^\s*[0-9a-f]+:\t(v\S+)", _output_of("objdump", "-d", "--no-show-raw-insn", compiled))
