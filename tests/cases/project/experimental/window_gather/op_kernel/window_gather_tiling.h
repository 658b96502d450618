#pragma once

#include <cstdint>

#include "kernel_tiling/kernel_tiling.h"

enum class Counter : uint32_t { kSound, kSigned, kRingOf1000, kOnHost, kNone };

struct WindowGatherTiling {
  Mc2InitTiling init;
  Mc2CcTiling task;
  uint32_t rows;
  uint32_t rowBytes;
  uint32_t bufferBytes;
  uint32_t rowStep;
  uint32_t layout;
  uint32_t hostCalls;
  Counter counter;
};
