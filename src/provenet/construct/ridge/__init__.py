"""Networks of one hidden layer whose size is chosen in advance: those of Barron and of Mhaskar."""
