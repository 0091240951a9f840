from provenet.construct.claims.findings import *  # noqa: F403
