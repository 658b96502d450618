// How kernels order their work between ranks: barriers, quiet, signals, waits and atomics.
#pragma once

#include "kernel_operator.h"
#include "sim/shmem/host.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim::shmem {

void quiet(const Call& call);
void signal(const Call& call, int32_t* address, int32_t value, int operation, int pe);
// `value` has the type of `element`.
void store_element(const Call& call, const View& element, const void* value, int pe);
void load_element(const Call& call, const View& element, void* value, int pe);
void add_atomically(const Call& call, const View& element, const void* value, int pe);

struct Look {
  bool holds;
  long double value;
};
// Compares a word of GM with `wanted`, once or until that holds.
Look look_at(const Call& call, const View& word, int comparison, long double wanted, bool waits);

template <class T>
View in_gm(const volatile T* pointer) {
  View view = view_of(const_cast<T*>(pointer), Space::kGm);
  if (std::is_same_v<T, char>) view.type = ElementType::kInt8;
  return view;
}

}  // namespace comm_ops::sim::shmem

void aclshmemx_barrier_vec(aclshmem_team_t team, COMM_OPS_SHMEM_SITE);
void aclshmemx_barrier_all_vec(COMM_OPS_SHMEM_SITE);
int aclshmem_team_pe_mapping(aclshmem_team_t team, int pe, COMM_OPS_SHMEM_SITE);
#pragma GCC visibility pop

#define COMM_OPS_SHMEM ::comm_ops::sim::shmem

inline void util_set_ffts_config(uint64_t) {}

inline void aclshmem_quiet(COMM_OPS_SHMEM_SITE) { COMM_OPS_SHMEM::quiet({__func__, site}); }
inline void aclshmem_fence(COMM_OPS_SHMEM_SITE) { COMM_OPS_SHMEM::quiet({__func__, site}); }
inline void aclshmemx_mte_quiet(COMM_OPS_SHMEM_SITE) { COMM_OPS_SHMEM::quiet({__func__, site}); }

inline void dcci_cacheline(uint8_t* address, COMM_OPS_SHMEM_SITE) {
  comm_ops::sim::clean_cache({__func__, site}, address, false);
}
inline void dcci_cachelines(uint8_t* address, uint64_t bytes, COMM_OPS_SHMEM_SITE) {
  const auto begin = reinterpret_cast<uintptr_t>(address);
  for (uintptr_t line = begin / 64 * 64; line <= begin + bytes; line += 64) {
    comm_ops::sim::clean_cache({__func__, site}, reinterpret_cast<void*>(line), false);
  }
}
inline void dcci_entire_cache(COMM_OPS_SHMEM_SITE) {
  comm_ops::sim::clean_cache({__func__, site}, nullptr, true);
}

inline void aclshmemx_signal_op(int32_t* address, int32_t value, int operation, int pe,
                                COMM_OPS_SHMEM_SITE) {
  COMM_OPS_SHMEM::signal({__func__, site}, address, value, operation, pe);
}

#define COMM_OPS_SHMEM_LOOK(word, comparison, wanted, waits) \
  COMM_OPS_SHMEM::look_at({__func__, site}, COMM_OPS_SHMEM::in_gm(word), comparison, wanted, waits)

inline int32_t aclshmem_signal_wait_until(int32_t* word, int comparison, int32_t wanted,
                                          COMM_OPS_SHMEM_SITE) {
  return static_cast<int32_t>(COMM_OPS_SHMEM_LOOK(word, comparison, wanted, true).value);
}

// clang-format off
#define COMM_OPS_SHMEM_WAITED_TYPES(X)                                                       \
  X(float, float) X(char, char) X(int8, int8_t) X(int16, int16_t) X(int32, int32_t)          \
  X(int64, int64_t) X(uint8, uint8_t) X(uint16, uint16_t) X(uint32, uint32_t) X(uint64, uint64_t)
#define COMM_OPS_SHMEM_TYPES(X) \
  COMM_OPS_SHMEM_WAITED_TYPES(X) X(half, half) X(bfloat16, bfloat16_t) X(double, double)
#define COMM_OPS_SHMEM_ADDED_TYPES(X)                                                        \
  X(int8, int8_t) X(int16, int16_t) X(int32, int32_t) X(half, half) X(bfloat16, bfloat16_t)  \
  X(float, float)
// clang-format on

// A word whose `status` is not 0 is left out.
#define COMM_OPS_SHMEM_WAITS(Name, T)                                                           \
  inline void aclshmem_##Name##_wait_until(T* word, int comparison, T wanted,                   \
                                           COMM_OPS_SHMEM_SITE) {                               \
    COMM_OPS_SHMEM_LOOK(word, comparison, wanted, true);                                        \
  }                                                                                             \
  inline void aclshmem_##Name##_wait(T* word, T unwanted, COMM_OPS_SHMEM_SITE) {                \
    COMM_OPS_SHMEM_LOOK(word, ACLSHMEM_CMP_NE, unwanted, true);                                 \
  }                                                                                             \
  inline int aclshmem_##Name##_test(T* word, int comparison, T wanted, COMM_OPS_SHMEM_SITE) {   \
    return COMM_OPS_SHMEM_LOOK(word, comparison, wanted, false).holds;                          \
  }                                                                                             \
  inline void aclshmem_##Name##_wait_until_all(T* words, size_t count, const int* status,       \
                                               int comparison, T wanted, COMM_OPS_SHMEM_SITE) { \
    for (size_t i = 0; i < count; ++i) {                                                        \
      if (!status || status[i] == 0) COMM_OPS_SHMEM_LOOK(words + i, comparison, wanted, true);  \
    }                                                                                           \
  }
COMM_OPS_SHMEM_WAITED_TYPES(COMM_OPS_SHMEM_WAITS)
#undef COMM_OPS_SHMEM_WAITS
#undef COMM_OPS_SHMEM_LOOK

#define COMM_OPS_SHMEM_STORE(Function, T, operation)                                        \
  inline void Function(T* target, T value, int pe, COMM_OPS_SHMEM_SITE) {                   \
    COMM_OPS_SHMEM::operation({__func__, site}, COMM_OPS_SHMEM::in_gm(target), &value, pe); \
  }
#define COMM_OPS_SHMEM_LOAD(Function, T)                                                       \
  inline T Function(const T* source, int pe, COMM_OPS_SHMEM_SITE) {                            \
    T value{};                                                                                 \
    COMM_OPS_SHMEM::load_element({__func__, site}, COMM_OPS_SHMEM::in_gm(source), &value, pe); \
    return value;                                                                              \
  }
#define COMM_OPS_SHMEM_ELEMENTS(Name, T)                      \
  COMM_OPS_SHMEM_STORE(aclshmem_##Name##_p, T, store_element) \
  COMM_OPS_SHMEM_STORE(shmem_##Name##_p, T, store_element)    \
  COMM_OPS_SHMEM_LOAD(aclshmem_##Name##_g, T)                 \
  COMM_OPS_SHMEM_LOAD(shmem_##Name##_g, T)
#define COMM_OPS_SHMEM_ATOMICS(Name, T)                                 \
  COMM_OPS_SHMEM_STORE(aclshmem_##Name##_atomic_add, T, add_atomically) \
  COMM_OPS_SHMEM_STORE(shmem_##Name##_atomic_add, T, add_atomically)
COMM_OPS_SHMEM_TYPES(COMM_OPS_SHMEM_ELEMENTS)
COMM_OPS_SHMEM_ADDED_TYPES(COMM_OPS_SHMEM_ATOMICS)
#undef COMM_OPS_SHMEM_ATOMICS
#undef COMM_OPS_SHMEM_ELEMENTS
#undef COMM_OPS_SHMEM_LOAD
#undef COMM_OPS_SHMEM_STORE
