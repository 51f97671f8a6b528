import json
from datetime import UTC, datetime

import pytest

from stream_app.formats import PlayFormats
from stream_app.registry import RegistryUnavailable
from tests.stream.registry import PLAY, avro, framed, schema_registry
from whoplays.errors import WhoplaysError

NEWER = PLAY | {"fields": [{"name": "tags", "type": {"type": "array", "items": "string"}}, *PLAY["fields"]]}
RECORD = {"event_id": "e", "account_id": "é", "item_id": "i", "timestamp": 1_704_110_400_123, "device_id": None}
JSON = json.dumps(RECORD).encode()
CLEAN = PlayFormats().decode([JSON]).plays.to_frame().rows()


@pytest.fixture
def registry():
    with schema_registry({1: PLAY, 4: NEWER}) as server:
        server.pages["/schemas/ids/2"] = {"schemaType": "JSON", "schema": "{}"}
        server.pages["/schemas/ids/3"] = {"schemaType": "PROTOBUF", "schema": "message Play {}"}
        yield server


FORMS = {"avro": avro(1, PLAY, RECORD), "framed": framed(2, JSON), "json": JSON}
FORMS["newer"] = avro(4, NEWER, RECORD | {"tags": ["a"]})


@pytest.mark.parametrize(
    "forms", ["avro avro", "avro newer newer avro", "framed framed", "avro framed json", "json avro", "framed json"]
)
def test_every_form_gives_the_same_play(registry, forms):
    decoded = PlayFormats(registry=registry.url).decode([FORMS[form] for form in forms.split()])
    assert decoded.plays.to_frame().rows() == CLEAN * len(forms.split())


def test_without_a_registry_framed_json_is_read_and_avro_says_what_it_needs():
    decoded = PlayFormats().decode([FORMS["framed"], FORMS["avro"]])
    assert decoded.plays.to_frame().rows() == CLEAN
    assert "--schema-registry" in decoded.rejects[1]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (framed(9, b"x"), "unknown to the registry"),
        (framed(3, b"x"), "PROTOBUF"),
        (FORMS["avro"][:-4], "does not fit"),
        (FORMS["avro"][:-1], "does not fit"),
        (FORMS["avro"] + b"\0", "does not fit"),
        (framed(1, b"\xff" * 30), "does not fit"),
        (FORMS["avro"].replace("é".encode(), b"\xff\xff"), "does not fit"),
        (avro(1, PLAY, RECORD | {"item_id": ""}), "item_id is missing"),
        (avro(1, PLAY, RECORD | {"timestamp": -5}), "not between"),
    ],
)
def test_a_bad_message_is_rejected_and_its_neighbours_are_not(registry, value, reason):
    decoded = PlayFormats(registry=registry.url).decode([FORMS["avro"], value, FORMS["avro"]])
    assert decoded.plays.to_frame().rows() == CLEAN * 2
    assert reason in decoded.rejects[1]


def test_mapped_fields_in_a_schema_that_refers_to_another(registry):
    track = {"type": "record", "name": "Track", "fields": [{"name": "id", "type": "long"}]}
    at = {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}}

    def listen(kind):
        fields = [{"name": "user", "type": "string"}, {"name": "track", "type": kind}, at]
        return {"type": "record", "name": "Listen", "fields": fields}

    registry.pages["/subjects/a%2Ftrack/versions/4"] = {"schema": json.dumps(track)}
    registry.pages["/schemas/ids/5"] = {
        "schema": json.dumps(listen("Track")),
        "references": [{"name": "Track", "subject": "a/track", "version": 4}],
    }
    moment = datetime(2024, 1, 1, tzinfo=UTC)
    value = avro(5, listen(track), {"user": "u", "track": {"id": 7}, "at": moment})
    plays = PlayFormats("account_id=user,item_id=track.id,timestamp=at", registry.url).decode([value]).plays
    assert plays.to_frame().row(0)[1:4] == ("u", "7", moment)


def test_an_outage_or_a_wrong_url_rejects_nothing(registry):
    with pytest.raises(RegistryUnavailable):
        PlayFormats(registry=registry.url + "/typo").decode([FORMS["avro"]])
    formats, registry.down = PlayFormats(registry=registry.url), True
    with pytest.raises(RegistryUnavailable):
        formats.decode([FORMS["avro"]])
    registry.down = False
    assert len(formats.decode([FORMS["avro"]]).plays) == 1


def test_the_password_is_sent_and_never_shown():
    with schema_registry({1: PLAY}, login=b"me:p@ss") as server:
        assert not PlayFormats(registry=server.url.replace("//", "//me:p%40ss@")).decode([FORMS["avro"]]).rejects
        with pytest.raises(RegistryUnavailable, match="401") as refusal:
            PlayFormats(registry=server.url.replace("//", "//me:hunter2@")).decode([FORMS["avro"]])
    with pytest.raises(WhoplaysError, match="%2F") as misspelt:
        PlayFormats(registry=server.url.replace("//", "//me:hunter2/@"))
    assert "hunter2" not in f"{refusal.value} {misspelt.value}"
