"""Checking that no input of a ReLU network meets a property, by the rules of the manual's "The proof file of an unsat".

The claim comes from the model (`chain`, `operators`, `layers`) and the property (`vnnlib`, `cases`) alone. The proof
file (`evidence`) holds only hints for the rules (`bounds`, `tree`). `check` joins them.
"""
