#include "forks.h"

#include <pthread.h>

namespace comm_ops {

std::atomic<uint32_t> fork_depth{0};

[[maybe_unused]] static const int registered =
    pthread_atfork(nullptr, nullptr, [] { ++fork_depth; });

}  // namespace comm_ops
