"""The manual's commands run as written, and its links lead somewhere."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import pytest

from support.fleets import readings
from support.sb3_zips import pickled, save
from support.weight_files import forward, torch_bytes

ROOT = Path(__file__).parents[2]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text("utf-8")
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))
}
SCRIPTS = {
    name: re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE) for name, text in PAGES.items()
}


def write_cartpole(folder):
    """The network that ships for CartPole, as a Stable-Baselines3 DQN, with its actions from NumPy."""
    graph = onnx.load(ROOT / "models" / "cartpole.onnx").graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    mean, scale = (stored[node.input[1]] for node in graph.node[:2])
    layers = [[stored[name] for name in node.input[1:]] for node in graph.node if node.op_type == "Gemm"]
    layers[0] = [layers[0][0] * scale[:, None], layers[0][1] - (mean * scale) @ layers[0][0]]
    names, weights = [f"q_net.q_net.{2 * place}" for place in range(len(layers))], {}
    for name, (matrix, bias) in zip(names, layers, strict=True):
        weights |= {f"{name}.weight": matrix.T, f"{name}.bias": bias}
    env = gymnasium.make("CartPole-v1")
    spaces = {key: pickled(pickle.dumps(getattr(env, key))) for key in ("observation_space", "action_space")}
    save("dqn", folder, {"policy.pth": torch_bytes(weights)}, policy_kwargs={}, **spaces)
    observations = np.random.default_rng(0).normal(0, 0.1, (50, 4)).astype(np.float32)
    scores = forward(weights, names, observations, [lambda x: np.maximum(x, 0)] * (len(names) - 1))
    np.save(folder / "observations.npy", observations)
    np.save(folder / "actions.npy", scores.argmax(axis=1))


@pytest.fixture
def home(tmp_path):
    """The files that the manual calls the reader's own."""
    write_cartpole(tmp_path)
    shutil.copy(ROOT / "models" / "cartpole.onnx", tmp_path / "policy.onnx")
    for week in (1, 2):
        rows = (f"{time},{value}\n" for time, value in readings(week, 0, 600))
        (tmp_path / f"week{week}.csv").write_text("".join(["Time,Temperature\n", *rows]))
    # A file comes before the shipped recipe of its name, and these are over sooner.
    for name in ("cartpole_dqn", "speaker_listener_maddpg", "thermostat_dqn"):
        recipe = (ROOT / "models" / f"{name}.toml").read_text()
        (tmp_path / name).write_text(re.sub(r"(?m)^steps = .*", "steps = 1200", recipe))
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(name for name, blocks in SCRIPTS.items() if blocks))
def test_the_commands_on_a_page_succeed_in_order(page, home):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-exc", "".join(SCRIPTS[page])],
        cwd=home,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_every_make_target_in_the_manual_exists():
    ours = re.compile(r"(?m)(?:`|^)make (?!.*CRAZYFLIE_BASE)(\w[\w-]*)")
    named = {target for text in PAGES.values() for target in ours.findall(text)}
    rules = subprocess.run(
        ["make", "-pn", "help"], cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout
    assert named - set(re.findall(r"(?m)^([\w-]+):", rules)) == set()


@pytest.mark.parametrize("page", sorted(PAGES))
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
