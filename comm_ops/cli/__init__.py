"""The commands of `comm-ops`. Each module has `add_arguments(parser)` and `main(arguments)`."""
