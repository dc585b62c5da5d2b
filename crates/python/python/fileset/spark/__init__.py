"""Lookups and builds on a Spark cluster.

With the jar in `spark.jars` they stay in the JVM. Without it, every node needs this package.

orders = fileset.spark.enrich(orders, "/shared/customers.fs", on="customer=id")
fileset.spark.build(customers, "/shared/customers.fs", key="id")
"""

from ._build import build
from ._enrich import enrich

__all__ = ["build", "enrich"]
