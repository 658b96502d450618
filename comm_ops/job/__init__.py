"""Starting ranks, watching them, and folding what they find into one verdict."""
