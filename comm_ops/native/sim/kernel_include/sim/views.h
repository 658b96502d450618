// How the library is told of a tensor or a pointer, and how the scalar unit reaches one element.
#pragma once

#include "sim/language.h"

#pragma GCC visibility push(default)
namespace comm_ops::sim {

struct LocalBuffer;

// A tensor with its element type as a value.
struct View {
  uint8_t* data = nullptr;
  LocalBuffer* buffer = nullptr;  // null in GM, and for a tensor placed by address
  ElementType type = ElementType::kOther;
  uint8_t element_bytes = 0;  // of the smallest unit that has an address
  Space space = Space::kUb;
  uint16_t element_bits = element_bytes * 8;
  bool is_tscm = false;  // in L1, at the position that a vector core may fill

  bool is_global() const { return space == Space::kGm; }
};

template <class T>
View view_of(T* data, Space space, LocalBuffer* buffer = nullptr) {
  return {(uint8_t*)data,     buffer, element_type_of<T>,
          uint8_t(sizeof(T)), space,  uint16_t(sizeof(T) * 8 / kElementsPerUnit<T>)};
}

// For a `__ubuf__` pointer: one from GetPhyAddr or get_imm, or an offset that was cast to a
// pointer.
void resolve_in_ub(View& view);
template <class T>
View view_of(T* pointer) {
  View view = view_of(pointer, Space::kUb);
  resolve_in_ub(view);
  return view;
}

// The address of a tensor that has no memory. 0 is the first byte of UB.
constexpr uint32_t kNoAddress = 0x8000'0000;
// Where the host keeps this address of one of the core's memories.
uint8_t* local_data(Space space, uint32_t address);
// What the kernel gets as the address, to cast to a pointer. Its low 32 bits are the chip's
// address. Plain pointers may then reach `buffer`, or without one all of UB.
uint64_t expose_address(Space space, uint64_t address, LocalBuffer* buffer);
int32_t& user_tag(const Call& call, LocalBuffer* buffer);

constexpr Space space_of(AscendC::TPosition position) {
  using AscendC::TPosition;
  switch (position) {
    case TPosition::GM:
    case TPosition::CO2:
      return Space::kGm;
    case TPosition::A1:
    case TPosition::B1:
    case TPosition::C1:
    case TPosition::SPM:
    case TPosition::TSCM:
      return Space::kL1;
    case TPosition::A2:
      return Space::kL0a;
    case TPosition::B2:
      return Space::kL0b;
    case TPosition::C2:
      return Space::kBias;
    case TPosition::CO1:
      return Space::kL0c;
    case TPosition::C2PIPE2GM:
      return Space::kFixpipe;
    default:
      return Space::kUb;
  }
}

// kReference is for `tensor(i)`. What the kernel does through it is seen as a plain access.
enum class ScalarUse : uint8_t { kRead, kWrite, kReference, kUncachedRead, kUncachedWrite };

// Where to load or store the element: the element itself, or a decoy if it is out of bounds.
void* scalar_element(const Call& call, const View& element, ScalarUse use);
void check_placement(const Call& call, Space space, uint64_t offset, uint64_t bytes);
void clean_cache(const Call& call, const void* address, bool entire);
bool allow_small_pointers(const void* in_library);
// For a call that cannot pass its line.
Site site_of_call(const void* return_address);

}  // namespace comm_ops::sim

#ifdef __SANITIZE_THREAD__
// GCC leaves the accesses of these to a library.
extern "C" void* memcpy(void*, const void*, size_t) noexcept __asm__("comm_ops_sim_memmove");
extern "C" void* memmove(void*, const void*, size_t) noexcept __asm__("comm_ops_sim_memmove");
extern "C" void* memset(void*, int, size_t) noexcept __asm__("comm_ops_sim_memset");
#endif
#pragma GCC visibility pop

namespace comm_ops::sim {

// For an access that has been announced. Byte by byte, since a copy constructor or an assignment
// operator is instrumented, and would announce it again.
COMM_OPS_SIM_ANNOUNCED inline void copy_unseen(void* to, const volatile void* from, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i)
    static_cast<char*>(to)[i] = static_cast<const volatile char*>(from)[i];
}

template <class T>
T load_unseen(const void* from) {
  alignas(T) char bytes[sizeof(T)];
  copy_unseen(bytes, from, sizeof bytes);
  return *reinterpret_cast<T*>(+bytes);
}

// `index` says which half of its byte an int4 is.
template <class T>
T load_scalar(const Call& call, const View& element, [[maybe_unused]] uint64_t index) {
  const T stored = load_unseen<T>(scalar_element(call, element, ScalarUse::kRead));
  if constexpr (kElementsPerUnit<T> == 2) return stored.bits >> index % 2 * 4;
  return stored;
}

template <class T>
void store_scalar(const Call& call, const View& element, [[maybe_unused]] uint64_t index, T value) {
  void* stored = scalar_element(call, element, ScalarUse::kWrite);
  if constexpr (kElementsPerUnit<T> == 2) {
    const int shift = index % 2 * 4;
    value.bits = (load_unseen<T>(stored).bits & 0xf0 >> shift) | (value.bits & 15) << shift;
  }
  copy_unseen(stored, &value, sizeof value);
}

template <class T>
T& refer_to_scalar(const Call& call, const View& element) {
  static_assert(kElementsPerUnit<T> == 1, "an int4b_t has no address; use GetValue or SetValue");
  return *static_cast<T*>(scalar_element(call, element, ScalarUse::kReference));
}

}  // namespace comm_ops::sim
