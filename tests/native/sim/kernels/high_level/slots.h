// One high-level call in each kernel. Its operands are slots of UB, which come from the output and
// go back to it. `x` holds its numbers, and `y` its tiling.
#pragma once

#include "bench.h"

constexpr int kSlots = 10;
constexpr int kSlotBytes = 8192;

struct Slots {
  // The first number is the scratch's size, and the second how much UB stays free, unless it is 0.
  Slots(GM_ADDR x, GM_ADDR out) : out(out) {
    for (int i = 0; i < 16; ++i) numbers[i] = global<uint32_t>(x).GetValue(i);
    for (int i = 0; i < kSlots; ++i) {
      slots[i] = local<uint8_t>(pipe, kSlotBytes);
      DataCopy(slots[i], global<uint8_t>(out)[i * kSlotBytes], kSlotBytes);
    }
    scratch = local<uint8_t>(pipe, numbers[0]);
    if (numbers[1] != 0) {
      local<uint8_t>(pipe, TOTAL_UB_SIZE - kSlots * kSlotBytes - numbers[0] - numbers[1]);
    }
    PipeBarrier<PIPE_ALL>();
  }

  void store() {
    PipeBarrier<PIPE_ALL>();
    for (int i = 0; i < kSlots; ++i) {
      DataCopy(global<uint8_t>(out)[i * kSlotBytes], slots[i], kSlotBytes);
    }
  }

  template <class T>
  auto as() {
    return [this](int slot) { return slots[slot].ReinterpretCast<T>(); };
  }

  GM_ADDR out;
  uint32_t numbers[16];
  TPipe pipe;
  LocalTensor<uint8_t> slots[kSlots], scratch;
};

// In the call, t(i) is a slot as T, f(i) as float and h(i) as half; n[i] is a number.
#define CALL_ON(name, Type, ...)                      \
  KERNEL(name) {                                      \
    using T = Type;                                   \
    Slots slots(x, out);                              \
    [[maybe_unused]] auto t = slots.as<T>();          \
    [[maybe_unused]] auto f = slots.as<float>();      \
    [[maybe_unused]] auto h = slots.as<half>();       \
    [[maybe_unused]] auto& scratch = slots.scratch;   \
    [[maybe_unused]] uint32_t* n = slots.numbers + 2; \
    __VA_ARGS__;                                      \
    slots.store();                                    \
  }
#define CALL(name, ...) \
  CALL_ON(name##_half, half, __VA_ARGS__) CALL_ON(name##_float, float, __VA_ARGS__)
#define AS(Type, slot) slots.as<Type>()(slot)
#define TILING(Type) (*reinterpret_cast<Type*>(y))
