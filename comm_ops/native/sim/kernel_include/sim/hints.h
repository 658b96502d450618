// Calls that cannot change a result on the chip, and so do nothing here.
#pragma once

#include "sim/tensors.h"

// Caches change speed only.
#define PRELOAD(length) static_cast<void>(length)
// Tells CANN's runtime that the kernel has a deterministic form.
#define ENABLE_DETERMINISTIC()

inline void icache_preload(int64_t) {}

namespace AscendC {

inline void ICachePreLoad(int64_t) {}
inline void PreLoad(int64_t) {}
inline int64_t GetICachePreloadStatus() { return 0; }
template <class T>
void DataCachePreload(const GlobalTensor<uint64_t>&, T) {}
template <class T, CacheRwMode = CacheRwMode::RW>
T* L2CacheAlter(T* address, CacheMode) {
  return address;
}
template <int kCycles = 1>
void Nop() {}

// They let kernels that were fused into one overlap. Alone, a kernel's launch orders it.
template <pipe_t = PIPE_MTE3, pipe_t = PIPE_FIX, bool = false>
void SetNextTaskStart() {}
template <bool = false>
void WaitPreTaskEnd() {}

// For CANN's profiler and its dumps.
inline void MetricsProfStart() {}
inline void MetricsProfStop() {}
inline void PrintTimeStamp(uint32_t) {}
inline void InitDump(bool, uint32_t) {}
inline void InitDump(bool, GM_ADDR, uint32_t) {}

// For CANN's bounds checker. The sanitizer knows the bounds without them.
inline void OOMInit() {}
template <class T>
void OOMCheckAddrRange(T*, uint64_t) {}
template <class T>
void OOMCheckTensorListRange(T*, int) {}
template <class T>
void OOMAddAddrForL2Cache(T*, T*) {}

}  // namespace AscendC
