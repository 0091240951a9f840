"""Compiled networks, by the rules of the manual's "The certificate format".

Each run stays near an ideal circuit (`forms`, `neurons`, `circuit`). That circuit stays near a program (`blocks`,
`pieces`, `fits`, `steps`), which is the formula after its rewrites. `check` joins them.
"""
