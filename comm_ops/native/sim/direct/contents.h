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

  // Unwritten memory holds `poison` at each even address. The default is aclrtMalloc's.
  explicit Contents(uint16_t poison = 0xffff) : poison_(poison) {}

  // The bytes, which a launch may have `shift` further on, must be as they will stay.
  void set(uintptr_t begin, uintptr_t end, const sim::Content& content, uintptr_t shift = 0);
  void insert(const Stretches& stretches, intptr_t shift);
  // Forgets first what has been overwritten unseen, as by an aclnn operator or a collective.
  Stretches within(uintptr_t begin, uintptr_t end);
  bool is_poison(uintptr_t begin, uintptr_t end) const;

 private:
  bool is_unchanged(uintptr_t begin, const Stretch& stretch) const;
  Stretches::iterator split_at(uintptr_t address);

  uint16_t poison_;
  Stretches stretches_;
};

}  // namespace comm_ops::direct
