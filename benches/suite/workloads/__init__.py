"""The workloads on the main reference table, and on TPC-H."""
