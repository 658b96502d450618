// printf, DumpTensor, assertions and Trap.
#pragma once

#include <cstdio>

#include "sim/narrow.h"
#include "sim/tensors.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

// Ascend C's printf goes by the type of the argument, so %d prints any integer and %f any float.
struct PrintArgument {
  PrintArgument() = default;
  template <class T>
  PrintArgument(T value) {
    if constexpr (std::is_pointer_v<T>) {
      integer = reinterpret_cast<int64_t>(value);
      if constexpr (std::is_convertible_v<T, const char*>) text = value;
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      integer = static_cast<int64_t>(value);
      real = static_cast<double>(integer);
    } else {
      real = value;
    }
  }

  template <class T>
  PrintArgument(Field<T> field) : PrintArgument(field.value) {}

  int64_t integer = 0;
  double real = 0;
  const char* text = nullptr;
};

void print(const char* format, const PrintArgument* arguments, size_t count);
void dump_tensor(const Call& call, const View& tensor, uint32_t label, uint32_t count,
                 uint32_t row_length);
// How many Ascend C calls this core has made. It stands in for a clock, so that runs repeat.
int64_t calls_made();

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace AscendC {

template <class... Values>
void printf(const char* format, Values... values) {
  const sim::PrintArgument arguments[sizeof...(Values) + 1] = {values...};
  sim::print(format, arguments, sizeof...(Values));
}

template <class... Values>
void PRINTF(const char* format, Values... values) {
  AscendC::printf(format, values...);
}

template <class Tensor>
void DumpTensor(const Tensor& tensor, uint32_t label, uint32_t count, const ShapeInfo& shape = {},
                sim::Site site = sim::Site()) {
  const uint32_t row_length = shape.shapeDim > 0 ? shape.shape[shape.shapeDim - 1] : count;
  sim::dump_tensor({"DumpTensor", site}, tensor.view(), label, count, row_length);
}

template <class Tensor>
void DumpAccChkPoint(const Tensor& tensor, uint32_t label, uint32_t offset, uint32_t count,
                     sim::Site site = sim::Site()) {
  sim::dump_tensor({"DumpAccChkPoint", site}, tensor.view(offset), label, count, count);
}

[[noreturn]] inline void Trap(sim::Site site = sim::Site()) {
  sim::fail_core({"Trap", site}, "trap", "the kernel called Trap()");
}

inline int64_t GetSystemCycle() { return sim::calls_made(); }

}  // namespace AscendC

[[noreturn]] inline void trap(AscendC::sim::Site site = AscendC::sim::Site()) {
  AscendC::Trap(site);
}

namespace comm_ops::sim {

namespace field_lookup {
using AscendC::printf;
}

template <class... Values>
[[noreturn]] void fail_assertion(Site site, const char* condition, const char* format = "",
                                 Values... values) {
  AscendC::printf(format, values...);
  fail_core({"assert", site}, "assertion", "the assertion `%s` failed", condition);
}

}  // namespace comm_ops::sim

#define ascendc_assert(condition, ...) \
  ((condition)                         \
       ? (void)0                       \
       : ::comm_ops::sim::fail_assertion(::comm_ops::sim::Site(), #condition, ##__VA_ARGS__))
#ifndef COMM_OPS_HOST_PASS
#undef assert
#define assert(...) ascendc_assert(__VA_ARGS__)
#endif
// CANN drops these from kernels for the chip, and some kernels compile only because it does.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_ASSERT_WARNING(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define ASCENDC_DEBUG_WARNING(...)
#define ASCENDC_CHECK_VALUE_RANGE(...)
#define ASCENDC_REPORT_NOT_SUPPORT(...)
#define DEBUG_CODE(...)
#define KERNEL_LOG(...)
