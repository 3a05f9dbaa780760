"""Order planning, fills, the account and its statistics."""
