"""Write rooms.csv, with four simulated weeks of three rooms, and next_week.csv, with a fifth."""

import csv
from datetime import UTC, datetime
from pathlib import Path

from rl2mcu.envs.thermostat import simulated_readings

ROOMS = {
    "office": {"opens": 8, "hours": 9, "days_open": 5},
    "bakery": {"opens": 3, "hours": 7, "days_open": 7},
    "cinema": {"opens": 17, "hours": 6, "days_open": 7},
}


def write_rooms(path: Path, first_week: int, weeks: int) -> Path:
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["device", "time", "temperature", "occupancy", "price"])
        for seed, (room, hours) in enumerate(ROOMS.items()):
            for time, *values in zip(
                *simulated_readings(seed, first_week, weeks, **hours).values(), strict=True
            ):
                table.writerow([room, f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}", *values])
    return path


if __name__ == "__main__":
    write_rooms(Path("rooms.csv"), first_week=0, weeks=4)
    write_rooms(Path("next_week.csv"), first_week=4, weeks=1)
