import os
import shutil
import stat
import time
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_private_key

import rl2mcu as api
from rl2mcu_device.elf import read_elf
from support.chip_board import ChipBoard
from support.command_line import rl2mcu, rl2mcu_json
from support.onnx_policies import save_perceptron
from support.power_cuts import CHANGES, FLASHED, cut_everywhere
from support.signing import key_file, trusting


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A key, three policies, and a locked bundle of the first."""
    home = tmp_path_factory.mktemp("signing")
    rl2mcu("keygen", "--out", home / "key")
    for seed in range(3):
        save_perceptron(home / f"{seed}.onnx", [4, 8, 2], seed=seed)
    rl2mcu("export", home / "0.onnx", "--out", home / "locked", "--trust", home / "key.pub")
    api.build_firmware(home / "locked")
    return home


def test_a_locked_board_from_keygen_to_rollback(home, tmp_path):
    key, new = home / "key", api.export_policy(home / "1.onnx", tmp_path / "new")
    with api.emulate_bundle(home / "locked") as board:
        port = "--port", board.port
        assert "not signed" in rl2mcu("stream", new.folder, *port, status=1).stderr
        assert (
            "is locked" in rl2mcu("deploy", home / "1.onnx", "--out", tmp_path / "no", *port, status=2).stderr
        )
        chip, in_ci = rl2mcu_json("status", *port)["chip_id"], shutil.copytree(new.folder, tmp_path / "ci")
        signed = rl2mcu_json("sign", new.folder, "--key", key, "--chip", chip.upper())
        assert abs(signed["version"] - time.time()) < 600
        shutil.copy(signed["file"], in_ci)
        assert rl2mcu_json("stream", in_ci, *port)["version"] == signed["version"]
        assert (
            api.deploy_policy(home / "2.onnx", tmp_path / "third", port=board.port, key=key).way == "streamed"
        )
        rl2mcu("rollback", *port, status=1)
        assert rl2mcu_json("rollback", *port, "--key", key)["policy_id"] == new.manifest.policy_id
        api.roll_back(board.port, key=key)
        assert "Sign a higher one" in rl2mcu("stream", in_ci, *port, status=1).stderr
        shutil.copy(signed["file"], tmp_path / "third")
        assert "another policy" in rl2mcu("stream", tmp_path / "third", *port, status=2).stderr
    secret = load_pem_private_key(key.read_bytes(), None).private_bytes_raw()
    forms = secret, secret.hex().encode(), key.read_bytes().splitlines()[1]
    files = [path for path in (*tmp_path.rglob("*"), *(home / "locked").iterdir()) if path.is_file()]
    assert len(files) > 30 and not [
        path for path in files if any(form in path.read_bytes() for form in forms)
    ]


def test_keygen_keeps_the_key_private_and_never_replaces_one(home):
    before = (home / "key").read_bytes()
    assert "was left alone" in rl2mcu("keygen", "--out", home / "key", status=2).stderr
    assert (home / "key").read_bytes() == before
    assert os.name == "nt" or stat.S_IMODE((home / "key").stat().st_mode) == 0o600


def test_only_a_locked_firmware_or_package_has_a_verifier(home, tmp_path):
    plain = api.export_policy(home / "0.onnx", tmp_path / "plain")
    api.build_firmware(plain)
    symbols = [read_elf(folder / "firmware.elf").symbols for folder in (home / "locked", plain.folder)]
    assert ["rl2mcu_ed25519_verify" in each for each in symbols] == [True, False]
    assert (api.Bundle.open(home / "locked").manifest.format_version, plain.manifest.format_version) == (2, 1)
    for bundle, trust, is_locked in (
        (plain, None, False),
        (plain, home / "key.pub", True),
        (home / "locked", None, True),
    ):
        folder = api.package_bundle(bundle, tmp_path / "library", trust=trust).folder
        assert (folder / "src/rl2mcu_ed25519.c").exists() == is_locked


@pytest.mark.parametrize("board", ["arduino-uno", "hifive1", "uno-r4"])
def test_a_board_with_nowhere_to_keep_the_version_refuses_trust(board, home, tmp_path):
    with pytest.raises(api.InputError, match="no flash for us to keep a version in"):
        api.export_policy(home / "0.onnx", tmp_path / "out", board=board, trust=home / "key.pub")
    assert not (tmp_path / "out").exists()


def test_a_wrong_key_is_named_and_never_shown(home, tmp_path):
    text = (home / "key").read_text()
    for key, complaint in (
        (tmp_path / "absent", "cannot read the key"),
        (tmp_path, "cannot read the key"),
        (home / "key.pub", "is a public key"),
        (home / "0.onnx", "not an Ed25519 private key"),
        (text, "not the key itself"),
    ):
        with pytest.raises(api.InputError, match=complaint) as raised:
            api.sign_bundle(home / "locked", key)
        assert text.splitlines()[1] not in str(raised.value)
    three = [f"{key_file(number)}.pub" for number in (1, 2, 3)]
    for trust, complaint in (
        (home / "key", "is a private key"),
        (home / "0.onnx", "not an Ed"),
        (three, "at most 2"),
    ):
        with pytest.raises(api.InputError, match=complaint):
            api.package_bundle(home / "locked", tmp_path / "library", trust=trust)
    for wrong in ({"version": 0}, {"version": 2**64}, {"chip": "xyz"}, {"chip": ""}):
        with pytest.raises(api.InputError):
            api.sign_bundle(home / "locked", home / "key", **wrong)


@pytest.mark.slow
def test_a_linux_board_keeps_its_version_in_its_file(home, tmp_path):
    first, second = (
        api.export_policy(home / f"{n}.onnx", tmp_path / str(n), board="linux", trust=home / "key.pub")
        for n in (0, 1)
    )
    with api.emulate_bundle(first, flash_file=tmp_path / "slots") as board:
        api.stream_bundle(second, board.port, key=home / "key", version=7)
    with api.emulate_bundle(first, flash_file=tmp_path / "slots") as board:
        status = api.board_status(board.port)
    assert (status.version, status.policy_id) == (7, second.manifest.policy_id)


@pytest.mark.slow
@pytest.mark.parametrize("board", ["blackpill-f411", "nucleo-h743zi", "nrf52840-dk", "pico", "pico2"])
def test_each_family_keeps_its_version_through_power_cuts(board):
    change, chip = (
        replace(CHANGES["rollback to a streamed policy"], is_signed=True),
        ChipBoard(board, FLASHED, keys=trusting(1)),
    )
    chip.switch_on()
    tally = cut_everywhere(change, recut_every=0, board=chip, every=3 if board[:2] in ("bl", "nr") else 1)
    assert tally.failures == [] and tally.cuts >= 4
