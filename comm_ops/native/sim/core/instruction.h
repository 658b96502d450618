// The one hook. Every access to memory is announced through an Instruction, which knows the rank,
// core, pipe and line. It checks bounds, and feeds the scheduler, the windows and the observers.
#pragma once

#include "core/machine.h"

namespace comm_ops::sim {

class Instruction : public Issued {
 public:
  Instruction(Core& core, const Call& call, Pipe pipe);
  ~Instruction();
  Instruction(const Instruction&) = delete;

  // Both take a range `offset` bytes into `view` and return how many of its first bytes exist,
  // which outside GM is all of them. `operand` tells an instruction's sources apart, from 0.
  // Garbage among the elements read goes to the same elements of the next write.
  size_t read(const View& view, size_t offset, size_t bytes, int operand = 0);
  // `incoming`, if known, is what will be stored.
  size_t write(const View& view, size_t offset, size_t bytes, const uint8_t* incoming = nullptr,
               AccessKind kind = AccessKind::kWrite);

  // The bounds check of read and write by itself.
  size_t reach(const View& view, size_t offset, size_t bytes, AccessKind kind);
  // For `tensor(i)`, whose load or store comes later. False if there is no such memory.
  bool refer_to(const View& element);
  void require_aligned(const View& view, const char* role, size_t alignment = kBlockBytes);

  bool may_pause = true;
  // The kernel makes the access itself, after this instruction has ended.
  bool is_by_kernel = false;
  // It will do so even if that is out of bounds.
  bool is_unstoppable = false;
  // All that this instruction reads from GM, if that takes several reads.
  size_t total_read_bytes = 0;

  // Reports a range of GM that leaves the object that it came from.
  void report_stray(Severity severity, uintptr_t begin, size_t bytes, AccessKind kind);
  // Whether a store to this range leaves its output only for the padding.
  bool fits_padding(uintptr_t begin, size_t bytes) const;

 private:
  const char* verb(AccessKind kind) const;
  void touch(const View& view, size_t offset, size_t bytes, AccessKind kind, int operand,
             const uint8_t* incoming);
  void check_local(const View& view, uintptr_t begin, size_t bytes, AccessKind kind);
  void check_buffer(const LocalBuffer& buffer, uintptr_t begin, size_t bytes, AccessKind kind);
  void check_given_back(const LocalBuffer& buffer, uintptr_t begin, size_t bytes, AccessKind kind);
  size_t check_global(const View& view, uintptr_t begin, size_t bytes, AccessKind kind);
  void let_others_run(const Region& region, uintptr_t begin, bool may_be_flag);

  const Region* region_ = nullptr;  // of the last range in GM
  bool only_refers_ = false;
};

}  // namespace comm_ops::sim
