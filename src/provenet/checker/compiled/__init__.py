"""Compiled networks: each run stays near an ideal circuit, and that circuit stays near the formula."""
