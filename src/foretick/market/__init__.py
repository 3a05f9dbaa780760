"""Users' files as one clean frame of bars; symbols, clocks and costs."""
