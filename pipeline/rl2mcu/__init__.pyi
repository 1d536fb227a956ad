from .bench.check import bench_bundle
from .bench.diagnose import Diagnosis, diagnose_log
from .bench.result import BenchResult
from .bench.run import run_bundle
from .bench.team import bench_team
from .deploy.doctor import check_tools, list_boards
from .deploy.flash import flash_bundle
from .deploy.flow import deploy_policy
from .deploy.gateway import run_gateway
from .deploy.package import package_bundle
from .deploy.serve import serve_bundle
from .deploy.updates import board_status, roll_back, stream_bundle
from .device.firmware import build_firmware, emulate_bundle
from .errors import CheckError, InputError, Rl2mcuError, UnavailableError
from .export.bundle import Bundle
from .export.manifest import Manifest
from .export.policy import export_policy
from .export.trust import generate_key, sign_bundle
from .fleet.fleet import Fleet
from .inspection import inspect_policy
from .inspection.loop import draft_loop
from .project.artifacts import collect_firmware
from .project.init import init_project
from .readers.options import ReadOptions
from .report import write_report
from .report.diagnosis import write_diagnosis
from .selftest.run import self_test
from .shrink.policy import shrink_policy
from .train import Training, train_policy

__all__ = [
    "BenchResult",
    "Bundle",
    "CheckError",
    "Diagnosis",
    "Fleet",
    "InputError",
    "Manifest",
    "ReadOptions",
    "Rl2mcuError",
    "Training",
    "UnavailableError",
    "bench_bundle",
    "bench_team",
    "board_status",
    "build_firmware",
    "check_tools",
    "collect_firmware",
    "deploy_policy",
    "diagnose_log",
    "draft_loop",
    "emulate_bundle",
    "export_policy",
    "flash_bundle",
    "generate_key",
    "init_project",
    "inspect_policy",
    "list_boards",
    "package_bundle",
    "roll_back",
    "run_bundle",
    "run_gateway",
    "self_test",
    "serve_bundle",
    "shrink_policy",
    "sign_bundle",
    "stream_bundle",
    "train_policy",
    "write_diagnosis",
    "write_report",
]
