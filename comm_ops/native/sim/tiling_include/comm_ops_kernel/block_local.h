// A __BLOCK_LOCAL__ variable belongs to one core in one launch. Here it is thread_local, but the
// threads that cores run on are used again.
#pragma once

#define __BLOCK_LOCAL__ thread_local

namespace comm_ops::sim {

// Gives this thread's variables of the library that holds `one_of_them` their initial values.
__attribute__((visibility("default"))) void reset_thread_variables(const void* one_of_them);

static inline void start_block_local_variables() {
  static thread_local char marker;
  reset_thread_variables(&marker);
}

}  // namespace comm_ops::sim
