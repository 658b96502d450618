"""A job's result as people and tools read it: terminal, JSON, JUnit and HTML."""
