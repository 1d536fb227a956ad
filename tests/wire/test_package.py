"""A package's examples, built by the real tools and benched."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from rl2mcu import Bundle, CheckError, Fleet, InputError, bench_bundle, package_bundle, stream_bundle
from rl2mcu_device.boards import load_board
from rl2mcu_device.emulators.line import serial_line
from rl2mcu_device.targets import target_of
from support import need
from support.fleets import quick_recipe
from support.nor_board import dense, recurrent
from support.sample_bundles import bundle_of


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return bundle_of(recurrent(), tmp_path_factory.mktemp("bundle"), "arduino-uno", name="walker")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_with_cmake(package, build):
    need("cmake", "cc")
    run(
        "cmake",
        "-S",
        package.folder / "examples" / "cmake",
        "-B",
        build,
        "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror",
    )
    run("cmake", "--build", build)
    return build / "example"


def build_with_arduino(package, build, example="sketch"):
    need("arduino-builder", "avr-gcc")
    share = Path(shutil.which("arduino-builder")).parents[1] / "share"
    build.mkdir()
    run(
        *(
            "arduino-builder",
            "-fqbn",
            "arduino:avr:uno",
            "-build-path",
            build,
            "-libraries",
            package.folder.parent,
        ),
        *(
            "-hardware",
            share / "arduino" / "hardware",
            "-hardware",
            share / "arduino-builder",
            "-tools",
            share,
        ),
        "-prefs=compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__",
        package.folder / "examples" / example / f"{example}.ino",
    )
    return build / f"{example}.ino.elf"


def test_arduino_example_passes_the_bench_on_an_uno(bundle, tmp_path):
    need("simavr")
    elf = build_with_arduino(package_bundle(bundle, tmp_path / "libraries" / "walker"), tmp_path / "build")
    with target_of(load_board("arduino-uno")).emulator("simavr").start(elf, b"") as emulation:
        result = bench_bundle(bundle, port=emulation.port)
    assert (result.problems, result.board, result.steps, result.timing.unit) == ((), "sketch", 20, "us")


def test_arduino_example_builds_without_the_wire(bundle, tmp_path):
    package = package_bundle(bundle, tmp_path / "libraries" / "walker", wire=False)
    assert sorted(path.name for path in (package.folder / "src").iterdir()) == [
        "walker_policy.c",
        "walker_policy.h",
    ]
    assert recurrent().program.weights in build_with_arduino(package, tmp_path / "build").read_bytes()


@pytest.mark.parametrize(
    "settings", ["", "battery_price = 1\nintervals = [0.5, 8]"], ids=["minutes", "seconds"]
)
def test_sensor_node_example_builds_with_the_policy_of_a_fleets_device(settings, tmp_path):
    with Fleet(tmp_path / "fleet") as fleet:
        bundle = Bundle.open(
            fleet.add("aabbcc000001", board="arduino-uno", recipe=quick_recipe(tmp_path, settings)).bundle
        )
    package = package_bundle(bundle, tmp_path / "libraries" / "sensor")
    symbols = run("avr-nm", build_with_arduino(package, tmp_path / "build", "sensor_node"))
    assert "policy_weights" in symbols


def test_cmake_example_is_benched_and_takes_only_a_policy_of_its_own_layout(bundle, tmp_path):
    program = build_with_cmake(package_bundle(bundle, tmp_path / "ma bibliothèque"), tmp_path / "build")
    retrained = bundle_of(recurrent(seed=1), tmp_path / "retrained", "arduino-uno")
    with serial_line([program], "the example") as line:
        assert bench_bundle(bundle, port=line.port).ok
        assert stream_bundle(retrained, line.port).sent
        assert bench_bundle(retrained, port=line.port).ok
        with pytest.raises(CheckError, match="pins the layout"):
            stream_bundle(bundle_of(dense(3, 2), tmp_path / "other", "arduino-uno"), line.port)


def test_cmake_example_without_the_wire_prints_the_bundles_actions(bundle, tmp_path):
    program = build_with_cmake(package_bundle(bundle, tmp_path / "library", wire=False), tmp_path / "build")
    observations, actions = bundle.vectors()
    printed = run(program, input=" ".join(f"{value:.9g}" for value in observations.ravel()))
    assert np.array_equal(np.loadtxt(printed.splitlines(), np.float32), actions)


def test_packaging_again_keeps_added_files_and_drops_stale_sources(bundle, tmp_path):
    package_bundle(bundle, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    package_bundle(bundle, tmp_path, wire=False)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert not (tmp_path / "src" / "rl2mcu.c").exists()
    assert json.loads((tmp_path / "library.json").read_text())["headers"] == ["walker_policy.h"]


def test_someone_elses_library_is_left_alone(bundle, tmp_path):
    (tmp_path / "library.properties").write_text("name=Servo\n")
    with pytest.raises(InputError, match="left alone"):
        package_bundle(bundle, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["library.properties"]
