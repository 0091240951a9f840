"""How far the error on new data can be from the error on the samples (Petersen and Zech, chapters 14 and 15)."""
