"""Networks from the rows of a table. docs/tables.md states what each certificate says; docs/proofs.md proves it."""
