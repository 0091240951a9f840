"""Sizes past which a request is refused with a `LimitError`. They are listed in docs/limits.md."""

FORMULA_CHARACTERS = 200_000
FORMULA_NESTING = 100
VARIABLES = 5_000
STATEMENT_CALLS = 2_000  # of models, with their derivatives
STATEMENT_ARGUMENTS = 100_000  # of all those together
STATEMENT_VARIABLES = 1_000  # that vary, in a statement that is not linear
CONSTANT_BITS = 20_000
INTEGER_EXPONENT = 1_000
FUNCTION_ORDER = 50  # of a Bessel or polygamma function
BUILT_SIZE = 1_000_000
FIT_INPUTS = 12
FIT_OUTPUTS = 16
TAYLOR_CELLS = 50_000
NETWORK_SIZE = 50_000_000
NETWORK_DEPTH = 10_000
SQUARE_FOLDS = 500
ONNX_BYTES = 2**31 - 1  # the most that protobuf can hold
UNPACKED_MODEL_BYTES = 2**31 - 1
STORED_WIDTH = 100_000_000
IMPORTED_VALUES = 5_000_000  # in one tensor that an imported graph computes
IMPORTED_NODES = 200_000
EXPORTED_SIZE = 2_000_000  # weights, or numbers of a table, in one C file
MILP_SIZE = 5_000_000  # coefficients in one mixed-integer program
MILP_PIECES = 20_000  # of one curve in such a program
