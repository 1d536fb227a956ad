import datetime
import io
import ipaddress
import json
import os
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from examples import fleet_demo
from examples.field import MOSQUITTO, Mosquitto, SleepyNode
from hypothesis import given
from hypothesis import strategies as st

import rl2mcu as api
from rl2mcu_device import mqtt
from rl2mcu_device.gateway import Splitter
from rl2mcu_device.wire import encode_frame
from support import need
from support.command_line import rl2mcu, rl2mcu_json
from support.fleets import MONDAY, quick_recipe, readings, write_log
from support.onnx_policies import save_perceptron
from support.signing import key_file


@pytest.fixture
def broker(tmp_path):
    need(MOSQUITTO or "mosquitto")
    with closing(Mosquitto(tmp_path)) as broker:
        yield broker


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    policies = [save_perceptron(folder / f"{n}.onnx", [4, 40, 32, 2], seed=n).path for n in range(2)]
    return [api.export_policy(path, path.with_suffix("")) for path in policies]


@contextmanager
def running(function, *arguments, **settings):
    stop, results = threading.Event(), []
    thread = threading.Thread(target=lambda: results.append(function(*arguments, stop=stop, **settings)))
    thread.start()
    try:
        yield results
    finally:
        stop.set()
        thread.join()


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
def test_a_board_behind_a_gateway_is_asked_streamed_to_and_benched(broker, bundles):
    with api.emulate_bundle(bundles[0]) as board:
        port = f"{broker.url}/lab/{api.board_status(board.port).chip_id}"
        with running(api.run_gateway, f"{broker.url}/lab", [board.port]):
            assert rl2mcu_json("stream", bundles[1].folder, "--port", port)["sent"]
            assert api.bench_bundle(bundles[1], port=port).ok
            assert api.roll_back(port).policy_id == bundles[0].manifest.policy_id


@pytest.mark.slow
def test_stream_waits_for_a_board_that_sleeps(broker, bundles):
    with api.emulate_bundle(bundles[0]) as board, closing(node := SleepyNode(board.port, [[]])):
        node.start()
        with running(api.run_gateway, f"{broker.url}/lab", {"a/b": node.port}):
            assert api.stream_bundle(bundles[1], f"{broker.url}/lab/a%2Fb", wait=120).sent
    assert node.most_requests == 10 and any(status.received_bytes for status in node.seen)


@pytest.mark.slow
def test_the_service_signs_for_a_new_device_only_if_it_has_a_chip_id(broker, tmp_path):
    fleet, key, policy = (
        api.Fleet(tmp_path / "fleet"),
        key_file(1),
        save_perceptron(tmp_path / "factory.onnx", [4, 3]).path,
    )
    starter = fleet.add("spare").policy_id
    with ExitStack() as stack:
        nodes = {}
        for board in ("linux", "microbit-v2"):
            bundle = api.export_policy(policy, tmp_path / board, board=board, trust=f"{key}.pub")
            port = stack.enter_context(api.emulate_bundle(bundle)).port
            nodes[board] = stack.enter_context(closing(SleepyNode(port, [{"time": MONDAY, "value": 1}])))
            nodes[board].start()
        url = f"{broker.url}/farm"
        stack.enter_context(running(api.run_gateway, url, {name: node.port for name, node in nodes.items()}))
        stack.enter_context(
            running(lambda stop: api.Fleet(fleet.folder).serve((), mqtt=url, key=key, stop=stop))
        )
        eventually(lambda: sum(bool(each.last_error or not each.pending) for each in fleet.status()) == 2)
    nameless, named, _ = fleet.status()
    assert ("nothing was signed" in nameless.last_error, named.running_policy_id) == (True, starter)


@pytest.mark.slow
def test_reports_wait_at_the_broker_while_the_service_is_away(broker, tmp_path):
    fleet, url = api.Fleet(tmp_path / "fleet"), f"{broker.url}/farm"
    fleet.add("barn")

    def serve():
        return running(lambda stop: api.Fleet(fleet.folder).serve((), mqtt=url, stop=stop))

    with closing(mqtt.Broker(mqtt.Address.of(url))) as sensor:

        def report(content):
            sensor.client.publish("farm/barn/report", content, qos=1).wait_for_publish()
            return True

        with serve():
            eventually(
                lambda: report(json.dumps({"time": MONDAY, "value": 0})) and fleet.status()[0].readings
            )
        for content in (
            b"\xff\xfe",
            "[" * 5000,
            *(json.dumps({"time": MONDAY + n, "value": n}) for n in range(1, 50)),
        ):
            report(content)
    with serve() as results:
        eventually(lambda: fleet.status()[0].readings == 50)
    assert (results[0].stored, results[0].bad) == (49, 2)


@pytest.mark.slow
def test_a_gateway_gives_up_on_a_lost_broker_and_hands_back_its_reports(broker, monkeypatch):
    monkeypatch.setattr(mqtt, "OUTAGE_SECONDS", 1.5)
    (line, far_end), unsent, errors = os.openpty(), io.BytesIO(), []

    def run(stop):
        with pytest.raises(api.UnavailableError) as raised:
            api.run_gateway(f"{broker.url}/lab", {"barn": os.ttyname(far_end)}, stop=stop, unsent=unsent)
        errors.append(str(raised.value))

    heard = []
    with closing(mqtt.Broker(mqtt.Address.of(f"{broker.url}/lab"), {"lab/#": heard.append})), running(run):
        eventually(lambda: os.write(line, b'booting\r\n{"value": 1}\r\n') and heard)
        broker.close()
        os.write(line, b'{"value": 2}\n')
        eventually(lambda: errors)
    assert (heard[0].topic, heard[0].payload) == ("lab/barn/report", b'{"value": 1}')
    assert json.loads(unsent.getvalue().splitlines()[-1]) == [{"device": "barn", "value": 2}]
    assert "does not answer" in errors[0]


@given(st.lists(st.binary(max_size=128) | st.integers()), st.integers(1, 200), st.integers(0, 65535))
def test_frames_and_reports_are_told_apart_however_they_arrive(items, chunk, sequence):
    head = bytes([0x82, 0]) + sequence.to_bytes(2, "little")
    parts = [
        ("up", encode_frame(head + each)) if isinstance(each, bytes) else ("report", b"[%d]" % each)
        for each in items
    ]
    sent, splitter = b"".join(part + b"\r\nok\n" * (kind == "report") for kind, part in parts), Splitter()
    assert [
        each for at in range(0, len(sent), chunk) for each in splitter.split(sent[at : at + chunk])
    ] == parts


def write_certificate(folder):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=broker")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day).add_extension(
        host, False
    )
    pem = serialization.Encoding.PEM
    (folder / "broker.crt").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    (folder / "broker.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


def test_tls_and_a_login_come_from_the_environment(tmp_path, monkeypatch):
    need(MOSQUITTO or "mosquitto", "mosquitto_passwd")
    write_certificate(tmp_path)
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "logins", "farm", "s3cret"], check=True)
    files = {"password_file": "logins", "certfile": "broker.crt", "keyfile": "broker.key"}
    with closing(
        Mosquitto(tmp_path, "\n".join(f"{key} {tmp_path / name}" for key, name in files.items()))
    ) as broker:
        for scheme, settings, complaint in (
            ("mqtt", {}, "If it needs TLS"),
            ("mqtts", {}, "certificate verify failed"),
            ("mqtts", {"CA": tmp_path / "broker.crt", "USERNAME": "farm", "PASSWORD": "wrong"}, "refuses us"),
        ):
            for name, value in settings.items():
                monkeypatch.setenv(f"RL2MCU_MQTT_{name}", str(value))
            with pytest.raises(api.UnavailableError, match=complaint):
                api.board_status(url := f"{scheme}://127.0.0.1:{broker.port}/barn")
        monkeypatch.setenv("RL2MCU_MQTT_PASSWORD", "s3cret")
        heard = []
        with closing(mqtt.Broker(mqtt.Address.of(url), {"barn": heard.append})) as joined:
            joined.client.publish("barn", b"hello")
            eventually(lambda: heard)


def test_a_broker_that_is_down_or_misnamed_is_a_clear_error(broker, tmp_path):
    broker.close()
    assert (
        "cannot reach the broker"
        in rl2mcu("fleet", "serve", tmp_path / "fleet", "--mqtt", f"{broker.url}/farm", status=3).stderr
    )
    for url in (
        broker.url,
        f"{broker.url}/a/+",
        f"mqtt://me:s3cret@127.0.0.1:{broker.port}/a",
        "mqtt://127.0.0.1:x/a",
    ):
        with pytest.raises(api.InputError) as raised:
            api.board_status(url)
        assert "s3cret" not in str(raised.value)


@pytest.mark.slow
def test_the_packaged_example_reports_and_takes_a_signed_policy(broker, tmp_path):
    need("cmake")
    fleet, key = api.Fleet(tmp_path / "fleet"), key_file(1)
    flashed = fleet.add("barn", board="generic", trust=f"{key}.pub")
    example = api.package_bundle(flashed.bundle, tmp_path / "library").folder / "examples/mqtt"
    subprocess.run(
        ["cmake", "-S", example, "-B", tmp_path / "build", "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror"],
        check=True,
    )
    subprocess.run(["cmake", "--build", tmp_path / "build"], check=True)
    fleet.add("barn", recipe=quick_recipe(tmp_path))
    fleet.ingest("barn", write_log(tmp_path / "log.csv", readings(1)))
    (update,) = fleet.train()
    with ExitStack() as stack:
        stack.enter_context(
            running(
                lambda stop: api.Fleet(fleet.folder).serve((), mqtt=f"{broker.url}/farm", key=key, stop=stop)
            )
        )
        command = [tmp_path / "build/mqtt_example", "127.0.0.1", str(broker.port), "farm/barn", "1"]
        node = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(node.terminate)
        assert update.policy_id in (node.stdout.readline().strip() for _ in range(30))
        eventually(lambda: fleet.status()[0].state == "current")
    assert update.policy_id != flashed.policy_id and fleet.status()[0].readings > 2000


@pytest.mark.slow
def test_three_sleeping_boards_end_on_their_own_signed_policies_over_a_poor_network(tmp_path, capsys):
    need(MOSQUITTO or "mosquitto")
    fleet_demo.run(tmp_path)
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("dropped", "repeated", "reordered", "Every board runs its own"))
