"""A short, seeded pass of what `make fuzz` does at length."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from rl2mcu_device.kernels import KERNELS
from support import need
from support.device_fuzzer import command
from support.hostile_board import converse, scripts
from support.tuned_calls import hostile_caller


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    need("clang")
    return tmp_path_factory.mktemp("fuzz")


@pytest.mark.parametrize(
    ("parser", "runs"),
    [("frames", 3000), ("image", 10_000), ("calls", 30_000), ("locked", 3000), ("verifier", 100)],
)
def test_no_input_takes_the_device_out_of_bounds(folder, parser, runs):
    done = subprocess.run(
        **command(folder, parser, f"-runs={runs}", "-seed=1"), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-5000:]
    assert f"Done {runs} runs" in done.stderr


@pytest.fixture(scope="module")
def cortex_m4(tmp_path_factory):
    with hostile_caller("microbit-v2", tmp_path_factory.mktemp("tuned")) as caller:
        yield caller


def test_tuned_kernels_stay_inside_what_the_table_allows(cortex_m4):
    rng = np.random.default_rng(1)
    for kernel in cortex_m4.kernels * 10:
        cortex_m4.check(kernel, rng)


@pytest.mark.parametrize(
    ("understated", "words"),
    [
        ({"weights": "4 * inputs * outputs"}, "reads outside"),
        ({"spans": {"y": "4 * rows * outputs"}}, "writes outside"),
    ],
)
def test_row_that_understates_what_its_kernel_touches_is_caught(cortex_m4, understated, words):
    kernel, rng = KERNELS["dense_f32x4"], np.random.default_rng(1)
    spans = {**kernel.signature.spans, **understated.get("spans", {})}
    kernel = replace(kernel, signature=replace(kernel.signature, **understated | {"spans": spans}))
    with pytest.raises(AssertionError, match=words):
        for _ in range(50):
            cortex_m4.check(kernel, rng)


@settings(max_examples=200)
@given(scripts)
def test_no_reply_crashes_or_hangs_the_host(script):
    converse(script)
