#include "direct/packed_arguments.h"

#include <cstring>
#include <sstream>

#include "core/findings.h"

namespace comm_ops::direct {
namespace {

// One for each argument.
std::vector<std::string> expanded_names(const char* names, size_t count) {
  std::vector<std::string> declared, expanded;
  std::istringstream list(names);
  for (std::string name; std::getline(list, name, ',');) declared.push_back(name);
  for (const std::string& name : declared) {
    const size_t dots = name.find("...");
    if (dots == std::string::npos) expanded.push_back(name);
    for (size_t i = 0; dots != std::string::npos && i + declared.size() <= count; ++i) {
      expanded.push_back(sim::format("%s[%zu]", name.substr(0, dots).c_str(), i));
    }
  }
  expanded.resize(count, "an argument");
  return expanded;
}

}  // namespace

PackedArguments::PackedArguments(const char* names, const Argument* arguments, size_t count) {
  for (std::string& name : expanded_names(names, count)) {
    const Argument& argument = *arguments++;
    const size_t start = (bytes_.size() + kAlignment - 1) / kAlignment * kAlignment;
    offsets_.push_back(start);
    bytes_.resize(start);
    bytes_.append(static_cast<const char*>(argument.value), argument.bytes);

    const bool is_workspace = name.front() == '@', is_whole = argument.bytes == sizeof(uintptr_t);
    if (is_workspace) name.erase(0, 1);
    for (size_t at = 0; at + sizeof(uintptr_t) <= argument.bytes; at += sizeof(uintptr_t)) {
      uintptr_t value;
      std::memcpy(&value, &bytes_[start + at], sizeof value);
      if (value == 0 && !argument.is_pointer) continue;
      words_.push_back(
          {start + at, value,
           is_whole ? name : sim::format("the pointer at byte %zu of %s", at, name.c_str()),
           is_whole, argument.is_pointer, is_workspace});
    }
  }
}

}  // namespace comm_ops::direct
