// Gives a forked child device memory of its own. fork() would leave it sharing its parent's.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "system.h"

namespace comm_ops {

class HeapSnapshot {
 public:
  // In the parent, just before the fork. `blocks` maps offsets to lengths.
  HeapSnapshot(const Descriptor& file, char* start, const std::map<uint64_t, uint64_t>& blocks);
  // In the child. Its writes then stay its own. A block that was too large to copy shows the
  // parent's later writes, in the pages that the child has not written to.
  void replace_shared_mapping(const Descriptor& file, uint64_t mapped_bytes) const;

 private:
  struct Extent {
    uint64_t offset;
    uint64_t bytes;
  };
  // The parts of a block that have ever been touched.
  struct Block {
    std::vector<Extent> extents;
    uint64_t bytes = 0;
  };
  static std::vector<Block> touched(const Descriptor& file,
                                    const std::map<uint64_t, uint64_t>& blocks);

  char* const start_;
  uint64_t end_ = 0;  // of the last block
  std::vector<Extent> copied_;
  std::unique_ptr<char[]> contents_;
};

}  // namespace comm_ops
