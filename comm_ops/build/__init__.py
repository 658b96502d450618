"""Compiles the runtime, the simulator and operators, through one content-addressed cache."""
