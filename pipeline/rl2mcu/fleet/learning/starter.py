"""Train the policy that a new send-interval device starts from, on simulated rooms that open at all hours."""

import math

from rl2mcu.envs.flat import SoloEnv
from rl2mcu.envs.send_interval import SendInterval
from rl2mcu.envs.send_interval.trace import simulated_room
from rl2mcu.fleet.learning.agent import learn
from rl2mcu.fleet.policies.weights import save_network
from rl2mcu.fleet.recipe import DEFAULT_RECIPE
from rl2mcu.train.actors import Mlp, QActor
from rl2mcu.train.flow import begin_run
from rl2mcu.train.recipe_file import load_recipe

if __name__ == "__main__":
    recipe, rooms = (
        load_recipe(DEFAULT_RECIPE),
        [simulated_room(hour, opens=hour) for hour in range(2, 26, 2)],
    )
    env = SoloEnv(SendInterval(rooms, vary=True, **recipe.env_settings))
    actor = learn(begin_run(recipe, env.members), [env], math.inf, seed=0)
    assert isinstance(actor, QActor) and isinstance(actor.network, Mlp)
    save_network(actor.network, SendInterval.starting_network)
