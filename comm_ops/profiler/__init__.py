"""`comm-ops profile`: turns what the runtime recorded into a trace, tables and a summary."""
