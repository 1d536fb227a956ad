"""The environments that we ship, and the one way to make any by its id."""

import gymnasium

gymnasium.register("rl2mcu/VideoOffload-v0", "rl2mcu.envs.offload:VideoOffload")
gymnasium.register("rl2mcu/SendInterval-v0", "rl2mcu.envs.send_interval:SendInterval")
gymnasium.register("rl2mcu/Thermostat-v0", "rl2mcu.envs.thermostat:Thermostat")
gymnasium.register(
    "rl2mcu/CartPoleNoVelocity-v0", "rl2mcu.envs.hidden_velocity:cartpole", max_episode_steps=500
)
