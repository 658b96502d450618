"""What each rank does: call the operator as the cases say, and check what comes back."""
