"""Formulas: their text, their normal form, and enclosures of their values."""
