"""Networks for continuous, Hölder, smooth and analytic functions, each built as a theorem says and with its proof."""
