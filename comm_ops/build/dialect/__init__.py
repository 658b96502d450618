"""Rewrites what only CANN's compiler takes into C++ for g++, with every line in its place."""
