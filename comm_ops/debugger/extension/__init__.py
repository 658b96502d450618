"""msDebug's vocabulary for the simulator, as an extension of gdb.

It runs in gdb's own Python, which may be as old as 3.7 and has none of our dependencies. So it
imports only gdb, the standard library and its own modules. `setup.install` starts it.
"""
