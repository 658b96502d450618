"""Which calls to make, and with what data. All of it follows from the declaration."""
