// Which bytes of a block of device memory hold no values, from one launch or copy to the next.
#pragma once

#include <map>
#include <string>

#include "sanitizer/shadow.h"

namespace comm_ops::direct {

class Contents {
 public:
  struct Stretch {
    uintptr_t end;
    sim::Content content;
    std::string garbage;  // its bytes, by which a later store shows
  };
  using Stretches = std::map<uintptr_t, Stretch>;

  // The bytes must be as they will stay.
  void set(uintptr_t begin, uintptr_t end, const sim::Content& content);
  void insert(const Stretches& stretches, intptr_t shift);
  // Forgets first what has been overwritten unseen, as by an aclnn operator or a collective.
  Stretches within(uintptr_t begin, uintptr_t end);

 private:
  Stretches::iterator split_at(uintptr_t address);

  Stretches stretches_;
};

}  // namespace comm_ops::direct
