// Places in the host's address space that lie so far apart that an address tells which object it
// came from, however wrong its offset is. Only the objects themselves are mapped, since reserving
// the space between them would pass `ulimit -v`.
#pragma once

#include <cstddef>
#include <cstdint>

namespace comm_ops::sim {

// Zeroed memory for some objects of one size, evenly spaced.
class Territories {
 public:
  // Any 32-bit index of 8-byte elements stays nearer to its own object than to another. It is no
  // round number, as the offsets of kernels often are.
  static constexpr size_t kPitch = (size_t{65} << 30) + (34 << 20);
  // Offsets are more often too large than negative.
  static constexpr size_t kReachBefore = kPitch / 4;
  static constexpr size_t kReachAfter = kPitch - kReachBefore;
  // This much is mapped on both sides, for accesses that the kernel makes by itself.
  static constexpr size_t kMarginBytes = 64 << 10;

  // Throws std::bad_alloc.
  Territories(size_t count, size_t bytes);
  ~Territories();
  Territories(const Territories&) = delete;

  // A multiple of every page size.
  uint8_t* at(size_t index) const { return first_ + index * pitch_; }
  // It is `kPitch`, unless the host lacks the addresses for that.
  size_t pitch() const { return pitch_; }
  // Whether an object at this address is in a territory.
  static bool hold(uintptr_t address);

 private:
  bool settle_far_apart();
  void settle_closely();
  bool map_all();
  void unmap(size_t count);
  void count_users(int change);

  const size_t count_;
  const size_t mapped_bytes_;
  size_t pitch_ = kPitch;
  size_t first_slot_ = 0;
  uint8_t* first_ = nullptr;
  uint8_t* reservation_ = nullptr;  // of all objects and their gaps, if they lie closely
};

// Maps `bytes` of zeros at `wanted`. False if something else is there.
bool map_exactly_at(uint8_t* wanted, size_t bytes);
// Makes whole pages of shared memory appear at `to` too, in place of what is mapped there. False if
// they are not shared.
bool mirror_pages(const void* from, size_t bytes, uint8_t* to);

}  // namespace comm_ops::sim
