// Template libraries divide by zero in host code too, as in a default constructor whose values
// nobody reads. CANN's compiler folds that away, and GCC does not.
#pragma once

namespace comm_ops::direct {

// From now on, such a division in the program or library that holds this address is a warning.
void go_on_after_divisions_in(const void* address);

}  // namespace comm_ops::direct
