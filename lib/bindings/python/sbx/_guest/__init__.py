"""Sources that are sent into the sandbox, and never imported by the host."""
