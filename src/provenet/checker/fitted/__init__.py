"""Fitted networks: the error against a formula, the root of an equation or a table, cell by cell."""
