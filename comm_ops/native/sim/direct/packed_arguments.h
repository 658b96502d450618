// A launch's own copy of its arguments.
#pragma once

#include <string>
#include <vector>

#include "direct/include/comm_ops_direct/launch.h"

namespace comm_ops::direct {

class PackedArguments {
 public:
  // Eight bytes that may be an address: an argument, or a part of a structure.
  struct Word {
    size_t offset;
    uintptr_t value;
    std::string name;  // "x", or "byte 24 of params"
    bool is_whole;     // an argument by itself
    bool is_pointer;   // by its type
    bool is_system_workspace;
  };

  // Enough for any type.
  static constexpr size_t kAlignment = 64;

  PackedArguments(const char* names, const Argument* arguments, size_t count);

  const std::string& bytes() const { return bytes_; }
  const std::vector<size_t>& offsets() const { return offsets_; }
  const std::vector<Word>& words() const { return words_; }

 private:
  std::string bytes_;
  std::vector<size_t> offsets_;  // of each argument
  std::vector<Word> words_;
};

}  // namespace comm_ops::direct
