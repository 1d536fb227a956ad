"""Each library board's example, run against a stand-in for its platform."""

import configparser
import re
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import rl2mcu
from rl2mcu import CheckError, InputError
from rl2mcu_device.boards import load_board
from support import need
from support.firmware import board_file
from support.nor_board import dense, recurrent
from support.sample_bundles import bundle_of
from support.signing import key_file
from support.stand_ins import CORE_MACROS, STAND_INS, Workshop, partitions, switched_on, used_flash

MHZ = {
    "teensy41": 600,
    "esp32": 240,
    "esp32-s3": 240,
    "esp32-c3": 160,
    "uno-r4": 48,
    "nano33ble": 64,
    "crazyflie": 168,
}
# After the stand-in's program, and before the megabyte for LittleFS, spiffs, or the last 64 KiB.
MAY_WRITE = {"teensy": (0x5_2000, 0x6C_0000), "esp32": (0x15_0000, 0x29_0000), "mbed": (0x5_1000, 0xF_0000)}


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("workshop"))


@pytest.fixture(scope="module")
def bundle_for(tmp_path_factory):
    made = {}

    def bundle(board, seed=0):
        if (board, seed) not in made:
            made[board, seed] = bundle_of(recurrent(seed), tmp_path_factory.mktemp("bundle"), board, "walker")
        return made[board, seed]

    return bundle


@pytest.mark.parametrize("name", [name for name in MHZ if name != "esp32-s3"])
def test_example_is_benched_streamed_to_reset_and_rolled_back(name, workshop, bundle_for, tmp_path):
    platform, flashed, flash = load_board(name).platform, bundle_for(name), tmp_path / "flash"
    # Between them the boards meet both versions of ESP-IDF, and every bundle is right on any CPU.
    macros = ("IDF_MAJOR=4", "CLOCK_HZ=160000000") * (name == "esp32-c3")
    first, second = bundle_for("esp32-c3", 1), bundle_for("esp32-c3", 2)
    program = workshop.build(rl2mcu.package_bundle(flashed, tmp_path / "library"), platform, *macros)
    before = used_flash(flash, platform)
    with switched_on(program, flash) as port:
        result = rl2mcu.bench_bundle(flashed, port=port)
        assert (result.problems, result.board) == ((), name)
        assert (result.timing.unit, result.timing.per_second) == ("cycles", MHZ[name] * 10**6)
        assert result.timing.mean > 0
        assert rl2mcu.stream_bundle(first, port).sent and rl2mcu.stream_bundle(second, port).sent
        assert rl2mcu.bench_bundle(second, port=port).ok
        assert rl2mcu.roll_back(port).policy_id == first.manifest.policy_id
        status = rl2mcu.stream_bundle(second, port).status
    assert status.outlives_reset == (platform in MAY_WRITE) == (flashed.board.storage == "flash")
    assert status.chip_id == ("240ac4010203" if platform == "esp32" else None)
    with switched_on(program, flash) as port:
        if status.outlives_reset:
            assert rl2mcu.bench_bundle(second, port=port).ok
            assert rl2mcu.roll_back(port).policy_id == first.manifest.policy_id
            rl2mcu.roll_back(port)
        assert rl2mcu.bench_bundle(flashed, port=port).ok
    start, end = MAY_WRITE.get(platform, (0, 0))
    assert all(start <= at < end for at in np.flatnonzero(np.fromfile(flash, np.uint8) != before))


@pytest.mark.parametrize("name", ["teensy41", "nano33ble", "esp32"])
def test_a_policy_of_many_sectors_is_streamed(name, workshop, tmp_path):
    platform = load_board(name).platform
    small, large = (bundle_of(dense(4, width, 2), tmp_path / str(width), name) for width in (4, 500))
    program = workshop.build(rl2mcu.package_bundle(small, tmp_path / "library"), platform)
    used_flash(tmp_path / "flash", platform)
    with switched_on(program, tmp_path / "flash") as port:
        assert len(large.image) > 3 * 4096 and rl2mcu.stream_bundle(large, port).sent
        assert rl2mcu.bench_bundle(large, port=port).ok


@pytest.mark.parametrize("name", ["nano33ble", "uno-r4"])
def test_deploy_streams_where_the_policy_would_last_and_otherwise_says_how_to_upload(
    name, workshop, tmp_path
):
    policy, platform = Path(__file__).parents[2] / "models" / "cartpole.onnx", load_board(name).platform
    flashed = rl2mcu.export_policy(policy, tmp_path / "flashed", board=name, fallback_action=[1])
    program = workshop.build(rl2mcu.package_bundle(flashed, tmp_path / "library"), platform)
    used_flash(tmp_path / "flash", platform)
    with switched_on(program, tmp_path / "flash") as port:
        if name == "uno-r4":
            with pytest.raises(InputError, match="rl2mcu package"):
                rl2mcu.deploy_policy(policy, tmp_path / "new", board=name, port=port)
        else:
            deployed = rl2mcu.deploy_policy(policy, tmp_path / "new", board=name, port=port)
            assert (deployed.way, deployed.bench.ok, deployed.bench.streamed) == ("streamed", True, True)


def slots_start(package, end):
    sketch = (package.folder / "examples" / "sketch" / "sketch.ino").read_text()
    return end - 2 * int(re.search(r"#define SLOT_BYTES (\d+)", sketch)[1])


@pytest.mark.parametrize(("name", "signature"), [("teensy41", 4096), ("nano33ble", 0)])
def test_a_program_that_reaches_the_slots_by_one_byte_gets_none(
    name, signature, workshop, bundle_for, tmp_path
):
    platform, package = (
        load_board(name).platform,
        rl2mcu.package_bundle(bundle_for(name), tmp_path / "library"),
    )
    room = slots_start(package, MAY_WRITE[platform][1]) - signature
    used_flash(tmp_path / "flash", platform)
    for program_end, has_slots in ((room, True), (room + 1, False)):
        with switched_on(
            workshop.build(package, platform, program_end=program_end), tmp_path / "flash"
        ) as port:
            assert bool(rl2mcu.board_status(port).slot_bytes) == has_slots


def test_a_teensy_keeps_off_a_file_system_that_reaches_the_slots(workshop, bundle_for, tmp_path):
    program = workshop.build(rl2mcu.package_bundle(bundle_for("teensy41"), tmp_path / "library"), "teensy")
    for files_bytes, has_slots in ((1 << 20, True), (2 << 20, False), (7 << 20, False)):
        content = used_flash(tmp_path / "flash", "teensy")
        content[0x7C_0000 - files_bytes + 8 :][:8] = list(b"littlefs")
        content.tofile(tmp_path / "flash")
        with switched_on(program, tmp_path / "flash") as port:
            assert bool(rl2mcu.board_status(port).slot_bytes) == has_slots


def test_an_esp32_without_our_partition_writes_to_no_other(workshop, bundle_for, tmp_path):
    table = {"rl2mcu": ("app", 0x15_0000, 0x14_0000), "spiffs": ("data", 0x29_0000, 0x16_0000)}
    program = workshop.build(
        rl2mcu.package_bundle(bundle_for("esp32"), tmp_path / "library"), "esp32", table=table
    )
    before = used_flash(tmp_path / "flash", "esp32")
    with switched_on(program, tmp_path / "flash") as port, pytest.raises(CheckError, match="slots"):
        rl2mcu.stream_bundle(bundle_for("esp32-c3", 1), port)
    assert (tmp_path / "flash").read_bytes() == before.tobytes()


def test_the_partitions_fill_4_mib_without_overlap_around_the_app_that_export_counts_on(bundle_for, tmp_path):
    examples = rl2mcu.package_bundle(bundle_for("esp32"), tmp_path).folder / "examples"
    table = partitions(examples / "platformio" / "partitions.csv")
    spans = [(offset, offset + size) for _, offset, size in table.values()]
    assert all(end == start for (_, end), (start, _) in pairwise(spans)) and spans[-1][1] == 4 << 20
    assert table["app0"] == ("app", 0x1_0000, load_board("esp32").flash_bytes)


@pytest.mark.parametrize("name", ["teensy41", "esp32", "nano33ble", "uno-r4"])
def test_a_sketch_does_not_compile_for_another_board(name, bundle_for, tmp_path):
    need("g++")
    header = rl2mcu.package_bundle(bundle_for(name), tmp_path).folder / "src" / "rl2mcu_board.h"
    command = ["g++", "-E", "-DARDUINO_TEENSY40", "-D__IMXRT1062__", f"-I{STAND_INS}", header]
    assert "This was packaged for" in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize(("width", "section"), [(8, ".rodata"), (280, ".progmem")])
def test_only_big_weights_stay_out_of_a_teensys_dtcm(width, section, tmp_path):
    need("arm-none-eabi-gcc")
    bundle = bundle_of(dense(4, width, width, 2), tmp_path / "bundle", "teensy41")
    source = rl2mcu.package_bundle(bundle, tmp_path / "library").folder / "src" / "policy.c"
    macros = [f"-D{macro}" for macro in CORE_MACROS["teensy"]]
    command = ["arm-none-eabi-gcc", *bundle.board.cpu.gcc_flags, *macros, "-c", source, "-o", tmp_path / "o"]
    subprocess.run(command, check=True)
    symbols = subprocess.check_output(["arm-none-eabi-objdump", "-t", tmp_path / "o"], text=True)
    assert re.search(r" O (\S+)\s+\w+ policy_weights", symbols)[1].startswith(section)


@pytest.mark.parametrize(("width", "has_slots"), [(16, True), (64, False)])
def test_an_uno_r4s_example_takes_no_more_ram_than_is_free(width, has_slots, workshop, tmp_path):
    bundle = bundle_of(dense(4, width, width, 2), tmp_path / "bundle", "uno-r4")
    program = workshop.build(rl2mcu.package_bundle(bundle, tmp_path / "library"), "renesas")
    used_flash(tmp_path / "flash", "renesas")
    with switched_on(program, tmp_path / "flash") as port:
        status = rl2mcu.board_status(port)
    assert (status.slot_bytes > len(bundle.image)) == has_slots
    assert 2 * status.slot_bytes + status.ram_bytes <= bundle.board.free_ram_bytes


@pytest.mark.parametrize("wire", [True, False])
def test_a_crazyflie_flies_on_pid_until_enabled_and_after_a_nan(wire, workshop, bundle_for, tmp_path):
    bundle = bundle_for("crazyflie")
    package = rl2mcu.package_bundle(bundle, tmp_path / "library", wire=wire)
    controller = package.folder / "examples" / "crazyflie" / "policy_controller.c"
    text = re.sub(r"/\* Fill `observation`.*", "observation[0] = state->x;", controller.read_text())
    controller.write_text(re.sub(r"/\* Turn `action`.*", "control->thrust = action[0];", text))
    used_flash(tmp_path / "flash", "crazyflie")
    plan = "." * 20 + "1" + "." * 59 + "N" * 25 + "." * 25 + "1" + "." * 15 + "0."
    printed = subprocess.check_output([workshop.build(package, "crazyflie"), tmp_path / "flash", plan])
    thrusts = np.array(printed.split(), np.float32)
    actions = bundle.host_build().run(np.float32([[1, 0, 0, 0]] * 3))[:, 0]
    changes = np.flatnonzero(np.diff(thrusts)) + 1
    assert list(thrusts[[0, *changes]]) == [-1, *actions, -1, actions[0], -1]
    assert list(np.diff(changes[:4])) == [20, 20, 20]


def test_a_crazyflies_kbuild_names_files_that_compile(bundle_for, tmp_path):
    need("arm-none-eabi-gcc")
    example = rl2mcu.package_bundle(bundle_for("crazyflie"), tmp_path).folder / "examples" / "crazyflie"
    stems = re.findall(r"obj-y \+= (\w+)\.o", (example / "Kbuild").read_text())
    assert sorted(stems) == sorted(path.stem for path in example.glob("*.c"))
    library = [example / f"{stem}.c" for stem in stems if stem.startswith("library_")]
    flags = [*load_board("crazyflie").cpu.gcc_flags, "-std=gnu11", "-Wall", "-Wdouble-promotion", "-Werror"]
    subprocess.run(
        ["arm-none-eabi-gcc", *flags, f"-I{tmp_path / 'src'}", "-fsyntax-only", *library], check=True
    )


@pytest.mark.parametrize(
    ("name", "platform", "boards"),
    [
        ("teensy41", "teensy", ["teensy41"]),
        ("esp32", "espressif32", ["esp32dev"]),
        ("esp32-s3", "espressif32", ["esp32-s3-devkitc-1"] * 2),
        ("esp32-c3", "espressif32", ["esp32-c3-devkitm-1"] * 2),
        ("uno-r4", "renesas-ra", ["uno_r4_minima", "uno_r4_wifi"]),
        ("nano33ble", "nordicnrf52", ["nano33ble"]),
    ],
)
def test_platformio_is_given_the_boards_own_environments(name, platform, boards, bundle_for, tmp_path):
    example = rl2mcu.package_bundle(bundle_for(name), tmp_path).folder / "examples" / "platformio"
    (settings := configparser.ConfigParser()).read(example / "platformio.ini")
    assert settings["env"]["platform"] == platform
    assert [each["board"] for each in settings.values() if "board" in each] == boards
    assert f"env:{settings['platformio']['default_envs']}" in settings
    assert (example / settings["env"].get("board_build.partitions", "src/main.cpp")).is_file()


@pytest.mark.parametrize("name", ["teensy41", "esp32", "nano33ble"])
def test_locked_example_keeps_its_version_through_a_reset(name, workshop, bundle_for, tmp_path):
    platform, key, flash = load_board(name).platform, key_file(1), tmp_path / "flash"
    program = workshop.build(
        rl2mcu.package_bundle(bundle_for(name), tmp_path / "library", trust=f"{key}.pub"), platform
    )
    used_flash(flash, platform)
    with switched_on(program, flash) as port:
        rl2mcu.stream_bundle(bundle_for("esp32-c3", 1), port, key=key, version=5)
        rl2mcu.roll_back(port, key=key, version=6)
    with switched_on(program, flash) as port, pytest.raises(CheckError, match="has had version 6"):
        rl2mcu.stream_bundle(bundle_for("esp32-c3", 1), port, key=key, version=5)


def test_a_fleets_sensor_node_has_slots_in_flash(workshop, tmp_path):
    with rl2mcu.Fleet(tmp_path / "fleet") as fleet:
        bundle = rl2mcu.Bundle.open(fleet.add("240ac4010203", board="esp32").bundle)
    program = workshop.build(
        rl2mcu.package_bundle(bundle, tmp_path / "library"), "esp32", example="sensor_node"
    )
    used_flash(tmp_path / "flash", "esp32")
    with switched_on(program, tmp_path / "flash") as port:
        status = rl2mcu.board_status(port)
    assert (status.outlives_reset, status.slot_bytes) == (True, 640 * 1024)


@pytest.mark.parametrize("name", ["esp32", "crazyflie"])
def test_commands_that_need_our_firmware_say_what_to_do_instead(name, bundle_for):
    bundle, upload = bundle_for(name), "make cload" if name == "crazyflie" else "pio run"
    for command in (
        rl2mcu.build_firmware,
        rl2mcu.flash_bundle,
        lambda it: rl2mcu.emulate_bundle(it).__enter__(),
    ):
        with pytest.raises(
            InputError, match=rf"(?s)rl2mcu package {re.escape(str(bundle.folder))}.*{upload}"
        ):
            command(bundle)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"platform": "teensie"}, "Did you mean 'teensy'"),
        ({"family": "stm32f4"}, "not both"),
        ({"cpu": "cortex-m0"}, "teensy cpu"),
        ({"ram_bytes": None}, "needs the key ram_bytes"),
        ({"platformio_boards": None}, "needs the key platformio_boards"),
        ({"platformio_boards": ["a]\n[b"]}, "platformio_boards"),
    ],
)
def test_a_wrong_board_file_is_explained(keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_board(board_file(tmp_path / "mine.toml", "teensy41", **keys))
