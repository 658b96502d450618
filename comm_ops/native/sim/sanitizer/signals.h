// The latest updates of each signal of shmem, to tell what a wait for it proves.
//
// Updates of one round land together, so a wait often sees more of them than it asks for. It
// follows only those without which it could not have ended. A wait for too low a value then shows
// as a race.
#pragma once

#include <deque>
#include <functional>

#include "sanitizer/wire.h"

namespace comm_ops::sim {

// Whether a wait ends at this value.
using SignalTest = std::function<bool(long double)>;

class SignalUpdates {
 public:
  // For each write to a window, before it enters `shadow`.
  void note(const Access& write, uintptr_t begin, uintptr_t end, const Shadow& shadow);
  // What a wait follows that has ended at `value`. Empty if the last write there was no signal.
  std::vector<Moment> needed(uintptr_t address, int64_t value, const SignalTest& ends_wait) const;
  // The last scalar store of another rank to another signal in the same cache line, if `store` does
  // not follow it.
  const Access* rival_in_line(const Access& store, uintptr_t address) const;

  // For a rank that starts to hold a range. Addresses travel as offsets from its start.
  void put(PacketWriter& packet, WireWriter& wire, uintptr_t begin, uintptr_t end) const;
  void get(PacketReader& packet, WireReader& wire, uintptr_t begin, uintptr_t end);

 private:
  struct Word {
    Horizon earlier;  // the writes before those listed
    std::deque<Access> updates;
  };

  void forget(uintptr_t begin, uintptr_t end);

  std::map<uintptr_t, Word> words_;
};

}  // namespace comm_ops::sim
