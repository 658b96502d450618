// The host's side of the symmetric heap.
#pragma once

#include "comm_ops/symmetric.h"
#include "core/symmetric_heap.h"

namespace comm_ops::sim::shmem {

// Makes ACL's copies and fills on the heap accesses like a kernel's: peers see them, and they can
// race.
std::shared_ptr<WatchedMemory> watcher_of(std::shared_ptr<SymmetricHeap> heap);

}  // namespace comm_ops::sim::shmem
