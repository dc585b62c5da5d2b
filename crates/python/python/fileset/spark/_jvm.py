"""The jar, which does the work in Spark's own JVMs if the session has it."""

from typing import Any

from py4j.java_gateway import JavaClass
from py4j.protocol import Py4JJavaError
from pyspark.sql import DataFrame

from .._errors import of_kind
from .._options import to_json

FAILURE = "fileset.Lookup$Failure"


def calls_of(df: DataFrame) -> JavaClass | None:
    """None without the jar, and under Spark Connect."""
    jvm: Any = getattr(df.sparkSession, "_jvm", None)
    found = None if jvm is None else jvm.fileset.spark.SparkFilesets
    return found if isinstance(found, JavaClass) else None


def call(method: Any, df: DataFrame, path: str, options: dict[str, Any]) -> Any:
    """Raises the jar's failures as this package's."""
    try:
        return method(df._jdf, path, to_json(options))
    except Py4JJavaError as error:
        failure = error.java_exception
        if failure.getClass().getName() != FAILURE:
            raise
        raise of_kind(failure.kind(), failure.getMessage()) from None
