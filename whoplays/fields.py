"""The `--fields` option, which says under what names a play's fields come, in files and on Kafka."""

from whoplays.errors import WhoplaysError

PLAY_FIELDS = ("event_id", "account_id", "item_id", "timestamp", "device_id")
FIELDS_HELP = "Your names for the fields, such as account_id=user,item_id=track.id (a dot goes into a nested object)."


def parse_fields(text: str | None, known: tuple[str, ...] = PLAY_FIELDS) -> dict[str, str]:
    """`account_id=user,item_id=track.id` as {"account_id": "user", "item_id": "track.id"}."""
    mapping: dict[str, str] = {}
    for pair in filter(str.strip, (text or "").split(",")):
        field, _, name = (part.strip() for part in pair.partition("="))
        if field not in known or not name:
            raise WhoplaysError(
                f"{pair.strip()!r} is not FIELD=NAME, as in item_id=track. FIELD is one of {', '.join(known)}."
            )
        if field in mapping:
            raise WhoplaysError(f"{text!r} names {field} twice. Give each field once.")
        mapping[field] = name
    return mapping
