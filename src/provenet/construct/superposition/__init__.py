"""Networks of a fixed size that approximate everything, at the price of numbers that no float can hold."""
