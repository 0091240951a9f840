"""From a formula to a trace. All of this only proposes: `provenet.compiler.certify` trusts none of it."""

__all__: list[str] = []
