// A unit includes this if it may cast a number to a `__ubuf__` pointer. Only then is a small
// address one in UB, and not a null pointer.
#pragma once

#include "sim/views.h"

namespace {
[[maybe_unused]] const bool comm_ops_small_pointers =
    comm_ops::sim::allow_small_pointers(&comm_ops_small_pointers);
}
