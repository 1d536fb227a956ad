"""Make a Gymnasium environment from the id that a user typed."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from rl2mcu.envs.py_environment import PyEnvironmentAdapter
from rl2mcu.envs.randomization import Randomization
from rl2mcu.envs.randomizer import Randomized
from rl2mcu.tensorflow_setup import muted, prepare_tensorflow
from rl2mcu_device.errors import InputError, UnavailableError

_EXTRAS = {"No module named 'mujoco'": ("MuJoCo", "mujoco"), "Box2D is not installed": ("Box2D", "box2d")}


def make_env(
    env_id: str, settings: Mapping[str, Any] | None = None, ranges: Randomization | None = None
) -> gymnasium.Env[Any, Any]:
    """`module:Name` imports the module first, from the current folder too.

    Name is an id that the module registers, or its class or function that makes an environment.
    """
    with _explaining(env_id):
        env = _make(env_id, settings or {})
    return Randomized(env, env_id, ranges) if ranges else env


def maker_of(env_id: str) -> Callable[..., Any]:
    """The class or function that an environment's settings are given to."""
    with _explaining(env_id):
        if factory := _unregistered(env_id):
            return factory
        entry = gymnasium.envs.registration._find_spec(env_id).entry_point
        return entry if callable(entry) else gymnasium.envs.registration.load_env_creator(str(entry))


@contextmanager
def _explaining(env_id: str) -> Iterator[None]:
    try:
        yield
    except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
        for sign, (package, extra) in _EXTRAS.items():
            if sign in str(error):
                raise UnavailableError(
                    f"the environment {env_id} needs {package}.\n"
                    f"  In the rl2mcu folder: pip install '.[{extra}]'"
                ) from error
        if isinstance(error, gymnasium.error.DependencyNotInstalled):
            raise UnavailableError(f"the environment {env_id} needs more installed: {error}") from error
        raise InputError(f"cannot make the environment {env_id}: {error}") from error


def import_from_here() -> None:
    """Let the user's own modules be found in the current folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def _make(env_id: str, settings: Mapping[str, Any]) -> gymnasium.Env[Any, Any]:
    if factory := _unregistered(env_id):
        # TF-Agents' bounded specs cast infinity to integers.
        with np.errstate(invalid="ignore"):
            return _adapted(factory(**settings), env_id)
    return gymnasium.make(env_id, **settings)


def _unregistered(env_id: str) -> Callable[..., Any] | None:
    module, _, name = env_id.rpartition(":")
    if module:
        import_from_here()
    if not (module and name.isidentifier()):
        return None
    prepare_tensorflow()
    with muted():
        factory = getattr(import_module(module), name, None)
    is_registered = any(spec.name == name for spec in gymnasium.registry.values())
    return factory if callable(factory) and not is_registered else None


def _adapted(env: object, env_id: str) -> gymnasium.Env[Any, Any]:
    if isinstance(env, gymnasium.Env):
        return env
    env = getattr(env, "pyenv", env)
    if not hasattr(env, "time_step_spec"):
        raise TypeError(f"it gives a {type(env).__name__}, not a Gymnasium Env or a TF-Agents PyEnvironment.")
    return PyEnvironmentAdapter(env, env_id)
