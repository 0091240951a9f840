"""Fitted networks: the error against a formula, the root of an equation or a table, cell by cell.

Read `spans`, `monomials`, `models` and `functions` first, which are the arithmetic. `expressions`, `activations` and
`cells` give models of a formula and of the network, and `runs` bounds the rounding. Each other file tests one kind of
claim, and `check` joins them.
"""
