"""The control plane: how ranks talk outside the communicator under test."""
