"""Makes Python's typed values for the native module, or raises OverflowError if one cannot fit."""

import datetime as dt
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
NAIVE_EPOCH = EPOCH.replace(tzinfo=None)

decimal = Decimal


def date(days: int) -> dt.date:
    return NAIVE_EPOCH.date() + dt.timedelta(days)


def time(nanos: int) -> dt.time:
    if not 0 <= nanos < 86_400 * 10**9:
        raise OverflowError("Python's times end before 24:00")
    return timestamp(nanos, None).time()


def duration(ticks: int, per_second: int) -> dt.timedelta:
    microseconds, rest = divmod(ticks * 10**6, per_second)
    if rest:
        raise OverflowError("Python's times stop at microseconds")
    return dt.timedelta(microseconds=microseconds)


def timestamp(nanos: int, zone: str | None) -> dt.datetime:
    elapsed = duration(nanos, 10**9)
    if zone is None:
        return NAIVE_EPOCH + elapsed
    if zone == "UTC":
        return EPOCH + elapsed
    if zone.startswith(("+", "-")):
        offset = dt.datetime.strptime(zone.replace(":", "").ljust(5, "0"), "%z").tzinfo
        return (EPOCH + elapsed).astimezone(offset)
    return (EPOCH + elapsed).astimezone(ZoneInfo(zone))


def uuid(raw: bytes) -> UUID:
    return UUID(bytes=raw)
