import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rl2mcu import Fleet, InputError
from rl2mcu.envs.readings import read_log
from rl2mcu.fleet.learning.history import History
from rl2mcu.fleet.store.database import Store
from rl2mcu.fleet.store.names import device_id, folder_name
from support.command_line import rl2mcu, rl2mcu_json
from support.fleets import MONDAY, A, B, quick_recipe, readings, reports, write_log

IN_2036 = 2_082_758_400
ROOM = "time,Temp,RH,note\n2024-01-01 00:00,20,40,\n2024-01-01 00:01,21,,draught\n2024-01-01 00:02,22,42,\n"


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path / "fleet") as fleet:
        fleet.add(A)
        yield fleet


@pytest.fixture
def log(tmp_path):
    def write(text):
        (tmp_path / "log.csv").write_text(text)
        return tmp_path / "log.csv"

    return write


def given_to_its_task(fleet, name):
    with closing(Store(fleet.folder)) as store:
        whole = History.of(store, store.device(name)).whole([])
    return {name: column.tolist() for name, column in whole.readings.items()}


@pytest.mark.parametrize(
    "text",
    [
        "time,value\n2024-03-01 10:00:00,20.5\n2024-03-01 10:01:00,21\n",
        '"date","Value"\n"1","2024-03-01 10:00:00",20.5\n"2","2024-03-01 10:01:00",21\n',
        "Boiler room\r\n\r\nDate;Time;Temp (°C)\r\n2024-03-01;10:01;21\r\n;;\r\n2024-03-01;10:00;20,5\r\n",
        "Timestamp,value\n1709287200,20.5\n1709287230,\n1709287260,21\n1709287200,20.5\n",
        "1709287200000,20.5\n1709287260000,21\n",
        "time,Remarks,temperature\n1709287200,,20.5\n1709287260,door open,21\n",
        "value,humidity,time\n20.5,40,2024-03-01T11:00:00+01:00\n21,40,2024-03-01T10:01:00Z\n",
    ],
)
def test_a_log_as_people_save_it_gives_the_clean_readings(text, tmp_path):
    (tmp_path / "log.csv").write_bytes(text.encode())
    ((series,),) = (columns.values() for columns in read_log(tmp_path / "log.csv").values())
    assert ((series.milliseconds / 1000).tolist(), series.values.tolist()) == (
        [1709287200, 1709287260],
        [20.5, 21],
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("time,a,b\n1709287200,1,2\n", "with --column: a, b"),
        (
            "time,value\n1709287200,1\n1709287260,2\n1709287200,3\n",
            "line 4: the reading is 3, but .*line 2 gives 1",
        ),
        ("time,value\n1709287200,1\n,2\n", "line 3: the reading has no time"),
        ("time,value\n1709287200,1\n1709287260,warm\n", "line 3"),
        ("depth,value\n1,1\n", "no column called 'timestamp'"),
    ],
)
def test_a_log_that_is_in_doubt_names_the_row_and_the_cause(text, complaint, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(InputError, match=complaint):
        read_log(tmp_path / "log.csv")


def test_several_columns_reach_the_task_by_name_and_a_gap_takes_the_value_before(fleet, log):
    rl2mcu("fleet", "ingest", fleet.folder, A, log(ROOM), "--column", "temp", "--column", "humidity=RH")
    times = [MONDAY, MONDAY + 60, MONDAY + 120]
    assert given_to_its_task(fleet, A) == {"time": times, "temp": [20, 21, 22], "humidity": [40, 40, 42]}
    assert fleet.ingest(A, log("HUMIDITY;Time;Temp\n41;2024-01-01 00:01;21\n")) == 1
    assert (given_to_its_task(fleet, A)["humidity"], fleet.status()[0].readings) == ([40, 41, 42], 3)


def test_another_quantity_is_not_mixed_into_a_sensors_one_column(fleet, log):
    fleet.serve(reports(A, [(MONDAY - 60, 19)]))
    assert fleet.ingest(A, log(ROOM), column="Temp") == 3
    with pytest.raises(InputError, match="has the column Temp, and these readings are RH"):
        fleet.ingest(A, log(ROOM), column="RH")
    assert fleet.ingest(A, log("time,celsius\n2024-01-01 00:03,23\n"), column="Temp=celsius") == 1
    fleet.serve(reports(A, [(MONDAY + 240, 24)]))
    assert given_to_its_task(fleet, A)["Temp"] == [19, 20, 21, 22, 23, 24]


def test_a_recipes_columns_are_found_without_being_named_and_no_other_is_taken(fleet, log):
    fleet.add("hall", recipe="thermostat_dqn")
    text = "Time,Price (EUR),OCCUPANCY,Temperature (°C),lux\n2024-01-01 00:00,0.2,1,18,300\n"
    assert "not lux" in rl2mcu("fleet", "ingest", fleet.folder, "hall", log(text)).stderr
    assert given_to_its_task(fleet, "hall") == {
        "time": [MONDAY],
        "temperature": [18],
        "occupancy": [1],
        "price": [0.2],
    }
    with pytest.raises(InputError, match="and not lux"):
        fleet.ingest("hall", log(text), column="lux")


def test_one_file_fills_many_devices_or_none(fleet, log):
    rows = [f"AA-BB-CC-00-00-01,{MONDAY},1", f"Küche,{MONDAY},2", f"küche ,{MONDAY + 60},3"]
    with pytest.raises(InputError, match="--device-column"):
        fleet.import_log(log("\n".join(["room,time,value", *rows[1:]])))
    assert fleet.import_log(log("\n".join(["room,time,value", *rows])), device_column="room") == {
        A: 1,
        "Küche": 2,
    }
    with pytest.raises(InputError, match="already has 2"):
        fleet.import_log(log(f"device,time,value\nattic,{MONDAY - 1},1\nKüche,{MONDAY},9\n"))
    assert [(device.id, device.readings) for device in fleet.status()] == [("Küche", 2), (A, 1)]
    assert fleet.ingest(A, log(f"device,time,value\n{A},{MONDAY + 5},1\n{B},{MONDAY + 6},1\n")) == 1
    assert fleet.ingest("küche", log(f"time,Site,value\n{MONDAY + 7},attic,1\n{MONDAY + 8},KÜCHE,1\n")) == 1
    path = log(f"device,time,value\n{A},{MONDAY},1\n{B},{MONDAY},1\n")
    with pytest.raises(InputError, match="none for Küche"):
        fleet.ingest("Küche", path)


@given(
    st.lists(
        st.text(min_size=1, max_size=20).filter(lambda name: name.strip() and name.isprintable()), max_size=5
    )
)
def test_any_name_has_a_plain_folder_of_its_own(names):
    folders = [folder_name(device_id(name), number) for number, name in enumerate(names)]
    assert len({*folders}) == len(names)
    assert all(
        folder.replace("-", "_").isascii() and f"x{folder}".replace("-", "_").isidentifier()
        for folder in folders
    )


def test_a_things_network_uplink_needs_only_a_mapping(tmp_path):
    uplink = {
        "end_device_ids": {"device_id": "barn", "dev_eui": "0004A30B001C0530"},
        "received_at": "2024-01-01T00:00:30.123456789Z",
        "uplink_message": {
            "f_cnt": 7,
            "decoded_payload": {"t": 4.5, "door": True},
            "rx_metadata": [{"rssi": -91}],
        },
    }
    fields = {
        "device": "end_device_ids.dev_eui",
        "time": "received_at",
        "t": "uplink_message.decoded_payload.t",
        "rssi": "uplink_message.rx_metadata.0.rssi",
    }
    flags = [f"--field={name}={path}" for name, path in fields.items()]
    rl2mcu("fleet", "serve", tmp_path / "one", *flags, input=json.dumps(uplink))
    expected = {"time": [MONDAY + 30.123], "t": [4.5]}
    assert given_to_its_task(Fleet(tmp_path / "one"), "eui-0004a30b001c0530") == expected | {"rssi": [-91]}
    whole = {
        "device": "end_device_ids.device_id",
        "time": "received_at",
        "values": "uplink_message.decoded_payload",
    }
    Fleet(tmp_path / "all").serve([json.dumps(uplink)], fields=whole)
    assert given_to_its_task(Fleet(tmp_path / "all"), "barn") == expected | {"door": [1]}


def test_a_field_that_is_not_stored_is_named_once(fleet):
    lines = [json.dumps({"device": A, "time": MONDAY + n, "value": 1, "rssi": -70}) for n in range(3)]
    assert (
        rl2mcu("fleet", "serve", fleet.folder, input="\n".join(lines)).stderr.count("'rssi' is not stored")
        == 1
    )


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from([A, MONDAY]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["device", "time", "value", "values", "", "x"]), inner)
    ),
    max_leaves=8,
)


def test_no_line_stops_the_service_or_costs_another_line(fleet):
    lines = ["[" * 5000, '{"a":' * 5000, "9" * 5000, '{"device": "\\ud800", "time": 1e999}', "\udc80", "[]"]
    lines.append(f'{{"device": "{A}", "time": {MONDAY}, "value": {10**400}}}')
    given(JSON)(lambda value: lines.append(json.dumps(value)))()
    served = fleet.serve([*lines, *reports(B, readings(0, last=3))])
    assert served.bad >= 7
    assert fleet.status([B])[0].readings == 3


def test_implausible_readings_are_set_aside_until_the_limits_allow_them(fleet, log, tmp_path):
    recipe = quick_recipe(tmp_path, "[fleet.limits]\nvalue = [-40, 60]\n")
    fleet.add(A, recipe=recipe)
    rows = [(MONDAY, 20), (MONDAY + 60, 85), (IN_2036, 20), (946_684_800, 20)]
    served = fleet.serve(reports(A, rows + rows))
    (device,) = fleet.status()
    assert (served.stored, served.set_aside, device.readings, device.set_aside) == (1, 6, 1, 3)
    assert device.last_seen == "2024-01-01T00:00:00Z"
    fleet.add(A, recipe=quick_recipe(tmp_path, "[fleet.limits]\nvalue = [50, inf]\n"))
    assert (given_to_its_task(fleet, A)["value"], fleet.status()[0].set_aside) == ([85], 3)


def test_forget_removes_a_range_with_what_was_set_aside_in_it(fleet, tmp_path):
    fleet.ingest(A, write_log(tmp_path / "log.csv", [*readings(0, last=10), (IN_2036, 1)]))
    span = "--from", "2024-01-01 00:02", "--to", "1 Jan 2024 00:05"
    assert rl2mcu_json("fleet", "forget", fleet.folder, A, *span) == {"forgotten": 3}
    assert [(time - MONDAY) / 60 for time in given_to_its_task(fleet, A)["time"]] == [0, 1, 5, 6, 7, 8, 9]
    assert fleet.forget(A, since="2030-01-01") == 1
    assert (fleet.status()[0].readings, fleet.status()[0].set_aside) == (7, 0)
    for wrong in ({}, {"since": "soon"}, {"since": MONDAY, "until": MONDAY}, {"column": "rain"}):
        with pytest.raises(InputError):
            fleet.forget(A, **wrong)
    with closing(sqlite3.connect(fleet.folder / "fleet.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM readings").fetchone() == (7,)


@pytest.mark.parametrize(
    ("table", "complaint"),
    [("[fleet]\ncolums = []", "Did you mean 'columns'"), ("[fleet.limits]\nvalue = [2, 1]", "lowest value")],
)
def test_a_wrong_fleet_table_is_named(table, complaint, fleet, tmp_path):
    with pytest.raises(InputError, match=complaint):
        fleet.add(B, recipe=quick_recipe(tmp_path, table))
