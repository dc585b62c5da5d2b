"""A fileset's Arrow types, as those that Spark has."""

from uuid import UUID

import pyarrow as pa
from pyspark.errors import PySparkTypeError
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField

from .._errors import BadValueError, UsageError

MOST_DIGITS = 38
NEAREST = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
    pa.large_binary(): pa.binary(),
    pa.binary_view(): pa.binary(),
}


def nearest(given: pa.DataType) -> pa.DataType:
    """The Arrow type that Spark reads, and that holds the same values."""
    types = pa.types
    if isinstance(given, pa.BaseExtensionType):
        return nearest(given.storage_type)
    if types.is_dictionary(given):
        return nearest(given.value_type)
    if types.is_timestamp(given):
        return pa.timestamp("us", given.tz and "UTC")
    if types.is_duration(given):
        return pa.duration("us")
    if types.is_time(given):
        return pa.string()  # Spark's own type for times is off by default.
    if types.is_decimal(given):
        fits = 0 <= given.scale <= given.precision <= MOST_DIGITS
        return pa.decimal128(given.precision, given.scale) if fits else pa.string()
    if types.is_fixed_size_binary(given):
        return pa.binary()
    if types.is_map(given):
        return pa.map_(nearest(given.key_type), nearest(given.item_type))
    if types.is_struct(given):
        return pa.struct([field.with_type(nearest(field.type)) for field in given])
    if types.is_list(given) or types.is_large_list(given) or types.is_fixed_size_list(given):
        return pa.list_(pa.field("element", nearest(given.value_type)))
    return NEAREST.get(given, given)


def to_field(name: str, given: pa.DataType) -> StructField:
    try:
        held = to_spark(name, pa.nulls(0, given)).type
        return StructField(name, from_arrow_type(held, prefer_timestamp_ntz=True))
    except (PySparkTypeError, pa.ArrowNotImplementedError):
        message = f"Spark has no type for the column {name!r} ({given}); leave it out with select"
        raise UsageError(message) from None


def to_spark(name: str, values: pa.Array) -> pa.Array:
    """Converts without loss."""
    if isinstance(values.type, pa.UuidType):
        uuids = values.storage.to_pylist()
        return pa.array([uuid and str(UUID(bytes=uuid)) for uuid in uuids], pa.string())
    wanted = nearest(values.type)
    try:
        return values if values.type == wanted else values.cast(wanted)
    except pa.ArrowInvalid as error:
        raise BadValueError(f"Spark cannot hold a value of the column {name!r}: {error}") from None
