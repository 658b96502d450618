#pragma once

// Affine comes from a header that the kernel includes only after this one.
inline float Apply(const Affine& affine, float x) { return affine.factor * x + affine.offset; }
