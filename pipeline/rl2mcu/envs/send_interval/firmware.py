"""The sensor's side of the task, in C."""

from rl2mcu.envs.send_interval.sensor import CLIP, Sensor
from rl2mcu.templating import templates_of

HEADER, NODE = "sensor.h", "sensor_node.cpp"
_TEMPLATES = templates_of("rl2mcu.envs.send_interval")


def header_text(sensor: Sensor) -> str:
    return _TEMPLATES.get_template(f"{HEADER}.jinja").render(sensor=sensor, clip=CLIP)


def node_text() -> str:
    return _TEMPLATES.get_template(f"{NODE}.jinja").render()


def is_header(content: bytes) -> bool:
    return b"RL2MCU_SENSOR_H" in content
