"""Fuzz the device's frames, images and calls, a locked device, and the verifier, each for SECONDS."""

import subprocess
import sys
from pathlib import Path

from support.device_fuzzer import PARSERS, command

if __name__ == "__main__":
    seconds, *parsers = sys.argv[1:]
    folder = Path("build", "fuzz")
    folder.mkdir(parents=True, exist_ok=True)
    for parser in parsers or PARSERS:
        print(f"Fuzzing {parser}; a finding is kept as {folder / parser}-*", flush=True)
        subprocess.run(**command(folder, parser, f"-max_total_time={seconds}", "-verbosity=0"), check=True)
