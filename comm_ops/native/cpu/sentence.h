// Joins words and numbers into a message, out of the way of the code that may need it.
#pragma once

#include <cstdio>
#include <string>
#include <type_traits>

#include "comm_ops/tensor.h"

namespace comm_ops::cpu {

inline std::string text_of(const char* text) { return text; }
inline std::string text_of(const std::string& text) { return text; }
template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
std::string text_of(Integer number) {
  return std::to_string(number);
}
inline std::string text_of(aclDataType dtype) { return dtype_name(dtype); }
inline std::string text_of(double number) {
  char text[32];
  snprintf(text, sizeof text, "%g", number);
  return text;
}

template <class Values>
std::string joined(const Values& values, const char* separator) {
  std::string text;
  for (const auto& value : values) text += (text.empty() ? "" : separator) + text_of(value);
  return text;
}

inline std::string text_of(const Dims& dims) { return "(" + joined(dims, ", ") + ")"; }

template <class... Words>
[[gnu::cold]] std::string sentence(const Words&... words) {
  std::string text;
  (text.append(text_of(words)), ...);
  return text;
}

}  // namespace comm_ops::cpu
