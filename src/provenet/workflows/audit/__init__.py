"""`audit` and its analyses. `provenet.report.audit` puts them into words and pictures."""

__all__: list[str] = []
