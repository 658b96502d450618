// Puts and gets. They only describe the call; the simulator's library issues its instructions.
#pragma once

#include "sim/shmem/signals.h"

constexpr uint64_t ACLSHMEM_INTERNAL_UB_BUF_START_ADDR = 188 * 1024;
constexpr uint32_t UB_ALIGN_SIZE = 32;
constexpr uint32_t UB_ALIGN_SIZE_64 = 64;

// `repeat` rows of `length` elements. The other two go from the start of one row to the next.
struct non_contiguous_copy_param {
  uint32_t repeat;
  uint32_t length;
  uint32_t src_ld;
  uint32_t dst_ld;
};

#pragma GCC visibility push(default)
namespace comm_ops::sim::shmem {

enum Direction { kPut, kGet };

// In elements.
struct Extent {
  enum Form { kContiguous, kRows, kSingleElements };

  Extent(uint64_t count) : length(count) {}
  Extent(const non_contiguous_copy_param& rows)
      : form(kRows),
        rows(rows.repeat),
        length(rows.length),
        source_pitch(rows.src_ld),
        target_pitch(rows.dst_ld) {}
  Extent(uint64_t count, int64_t source_pitch, int64_t target_pitch)
      : form(kSingleElements),
        rows(count),
        length(1),
        source_pitch(source_pitch),
        target_pitch(target_pitch) {}

  Form form = kContiguous;
  int64_t rows = 1;
  int64_t length;
  int64_t source_pitch = 0;
  int64_t target_pitch = 0;
};

struct Transfer {
  Direction direction;
  View target;  // a plain pointer comes as GM, and the library sees if it is of UB
  View source;
  Extent extent;
  int pe;
};

// The UB that a transfer from GM to GM passes through, and the id of its flags.
struct Staging {
  View buffer;
  uint64_t bytes;
  uint32_t event;
};

void start_transfer(const Call& call, const Transfer& transfer, const Staging& staging);
// Through the buffer of aclshmemx_set_mte_config.
void start_transfer(const Call& call, const Transfer& transfer);
// The same, and a quiet.
void complete_transfer(const Call& call, const Transfer& transfer);

// The network adapter's. `scratch` is the UB in which the core prepares its doorbell.
void post_to_network(const Call& call, const Transfer& transfer, const View& scratch,
                     uint32_t event);
void wait_for_network(const Call& call, int pe, const View& scratch, uint32_t event);
// The own address that a result of aclshmem_ptr stands for.
void* own_address_of(void* pointer);

// A pointer or a tensor.
template <class T>
struct Operand : View {
  Operand(const T* pointer) : View(in_gm(pointer)) {}
  Operand(const AscendC::GlobalTensor<T>& tensor) : View(tensor.view()) {}
  Operand(const AscendC::LocalTensor<T>& tensor) : View(tensor.view()) {}
};

inline View units_of(const void* pointer, uint8_t bytes) {
  return {static_cast<uint8_t*>(const_cast<void*>(pointer)), nullptr, ElementType::kOther, bytes,
          Space::kGm};
}

}  // namespace comm_ops::sim::shmem
#pragma GCC visibility pop

inline void* aclshmem_roce_ptr(void* pointer, int pe, COMM_OPS_SHMEM_SITE) {
  return aclshmem_ptr(pointer, pe, site);
}

// Those that name their buffer, and then those between UB and GM, which need none.
#define COMM_OPS_SHMEM_MTE(Function, direction)                                                   \
  template <class T>                                                                              \
  void Function(T* dst, T* src, T* buffer, uint32_t bytes, COMM_OPS_SHMEM::Extent extent, int pe, \
                uint32_t event, COMM_OPS_SHMEM_SITE) {                                            \
    using namespace COMM_OPS_SHMEM;                                                               \
    start_transfer({__func__, site}, {direction, in_gm(dst), in_gm(src), extent, pe},             \
                   {comm_ops::sim::view_of(buffer), bytes, event});                               \
  }                                                                                               \
  template <class T>                                                                              \
  void Function(const AscendC::GlobalTensor<T>& dst, const AscendC::GlobalTensor<T>& src,         \
                const AscendC::LocalTensor<T>& buffer, COMM_OPS_SHMEM::Extent extent, int pe,     \
                uint32_t event, COMM_OPS_SHMEM_SITE) {                                            \
    COMM_OPS_SHMEM::start_transfer(                                                               \
        {__func__, site}, {COMM_OPS_SHMEM::direction, dst.view(), src.view(), extent, pe},        \
        {buffer.view(), buffer.GetLength(), event});                                              \
  }                                                                                               \
  template <class = void, class Target, class Source>                                             \
  void Function(const Target& dst, const Source& src, COMM_OPS_SHMEM::Extent extent, int pe,      \
                uint32_t, COMM_OPS_SHMEM_SITE) {                                                  \
    using namespace COMM_OPS_SHMEM;                                                               \
    start_transfer({__func__, site}, {direction, Operand(dst), Operand(src), extent, pe});        \
  }
COMM_OPS_SHMEM_MTE(aclshmemx_mte_put_nbi, kPut)
COMM_OPS_SHMEM_MTE(aclshmemx_mte_get_nbi, kGet)
#undef COMM_OPS_SHMEM_MTE

#define COMM_OPS_SHMEM_TYPED(Function, T, how, direction)                                     \
  inline void Function(COMM_OPS_SHMEM::Operand<T> dst, COMM_OPS_SHMEM::Operand<T> src,        \
                       COMM_OPS_SHMEM::Extent extent, int pe, COMM_OPS_SHMEM_SITE) {          \
    COMM_OPS_SHMEM::how({__func__, site}, {COMM_OPS_SHMEM::direction, dst, src, extent, pe}); \
  }
#define COMM_OPS_SHMEM_SIZED(Function, bytes, how, direction)                                   \
  inline void Function(void* dst, const void* src, size_t count, int pe, COMM_OPS_SHMEM_SITE) { \
    using namespace COMM_OPS_SHMEM;                                                             \
    how({__func__, site}, {direction, units_of(dst, bytes), units_of(src, bytes), count, pe});  \
  }
#define COMM_OPS_SHMEM_STRIDED(Function, T, bytes, direction)                                \
  inline void Function(T* dst, const T* src, ptrdiff_t dst_pitch, ptrdiff_t src_pitch,       \
                       size_t count, int pe, COMM_OPS_SHMEM_SITE) {                          \
    using namespace COMM_OPS_SHMEM;                                                          \
    start_transfer({__func__, site}, {direction, units_of(dst, bytes), units_of(src, bytes), \
                                      Extent(count, src_pitch, dst_pitch), pe});             \
  }
// Also with _nbi, the data is complete before the signal is sent.
#define COMM_OPS_SHMEM_SIGNALLING(Function, Target, Source, target, source)                     \
  inline void Function(Target dst, Source src, COMM_OPS_SHMEM::Extent extent, int32_t* address, \
                       int32_t value, int operation, int pe, COMM_OPS_SHMEM_SITE) {             \
    using namespace COMM_OPS_SHMEM;                                                             \
    complete_transfer({__func__, site}, {kPut, target, source, extent, pe});                    \
    COMM_OPS_SHMEM::signal({__func__, site}, address, value, operation, pe);                    \
  }
#define COMM_OPS_SHMEM_TYPED_SIGNALLING(Function, T)                                               \
  COMM_OPS_SHMEM_SIGNALLING(Function, COMM_OPS_SHMEM::Operand<T>, COMM_OPS_SHMEM::Operand<T>, dst, \
                            src)
#define COMM_OPS_SHMEM_SIZED_SIGNALLING(Function, bytes)                        \
  COMM_OPS_SHMEM_SIGNALLING(Function, void*, const void*, units_of(dst, bytes), \
                            units_of(src, bytes))

#define COMM_OPS_SHMEM_OF_TYPE(Name, T)                                     \
  COMM_OPS_SHMEM_TYPED(aclshmem_##Name##_put, T, complete_transfer, kPut)   \
  COMM_OPS_SHMEM_TYPED(aclshmem_##Name##_get, T, complete_transfer, kGet)   \
  COMM_OPS_SHMEM_TYPED(aclshmem_##Name##_put_nbi, T, start_transfer, kPut)  \
  COMM_OPS_SHMEM_TYPED(aclshmem_##Name##_get_nbi, T, start_transfer, kGet)  \
  COMM_OPS_SHMEM_TYPED(shmem_put_##Name##_mem, T, complete_transfer, kPut)  \
  COMM_OPS_SHMEM_TYPED(shmem_get_##Name##_mem, T, complete_transfer, kGet)  \
  COMM_OPS_SHMEM_TYPED(shmem_put_##Name##_mem_nbi, T, start_transfer, kPut) \
  COMM_OPS_SHMEM_TYPED(shmem_get_##Name##_mem_nbi, T, start_transfer, kGet) \
  COMM_OPS_SHMEM_STRIDED(aclshmem_##Name##_iput, T, sizeof(T), kPut)        \
  COMM_OPS_SHMEM_STRIDED(aclshmem_##Name##_iget, T, sizeof(T), kGet)        \
  COMM_OPS_SHMEM_TYPED_SIGNALLING(aclshmem_##Name##_put_signal, T)          \
  COMM_OPS_SHMEM_TYPED_SIGNALLING(aclshmem_##Name##_put_signal_nbi, T)      \
  COMM_OPS_SHMEM_TYPED_SIGNALLING(shmem_put_##Name##_mem_signal, T)         \
  COMM_OPS_SHMEM_TYPED_SIGNALLING(shmem_put_##Name##_mem_signal_nbi, T)
#define COMM_OPS_SHMEM_OF_SIZE(Name, bytes)                                   \
  COMM_OPS_SHMEM_SIZED(aclshmem_put##Name, bytes, complete_transfer, kPut)    \
  COMM_OPS_SHMEM_SIZED(aclshmem_get##Name, bytes, complete_transfer, kGet)    \
  COMM_OPS_SHMEM_SIZED(aclshmem_put##Name##_nbi, bytes, start_transfer, kPut) \
  COMM_OPS_SHMEM_SIZED(aclshmem_get##Name##_nbi, bytes, start_transfer, kGet) \
  COMM_OPS_SHMEM_SIZED_SIGNALLING(aclshmem_put##Name##_signal, bytes)         \
  COMM_OPS_SHMEM_SIZED_SIGNALLING(aclshmem_put##Name##_signal_nbi, bytes)
#define COMM_OPS_SHMEM_OF_BITS(bits)                                \
  COMM_OPS_SHMEM_OF_SIZE(bits, bits / 8)                            \
  COMM_OPS_SHMEM_STRIDED(aclshmem_iput##bits, void, bits / 8, kPut) \
  COMM_OPS_SHMEM_STRIDED(aclshmem_iget##bits, void, bits / 8, kGet)

COMM_OPS_SHMEM_TYPES(COMM_OPS_SHMEM_OF_TYPE)
COMM_OPS_SHMEM_OF_SIZE(mem, 1)
COMM_OPS_SHMEM_OF_BITS(8)
COMM_OPS_SHMEM_OF_BITS(16)
COMM_OPS_SHMEM_OF_BITS(32)
COMM_OPS_SHMEM_OF_BITS(64)
COMM_OPS_SHMEM_OF_BITS(128)

#undef COMM_OPS_SHMEM_OF_BITS
#undef COMM_OPS_SHMEM_OF_SIZE
#undef COMM_OPS_SHMEM_OF_TYPE
#undef COMM_OPS_SHMEM_SIZED_SIGNALLING
#undef COMM_OPS_SHMEM_TYPED_SIGNALLING
#undef COMM_OPS_SHMEM_SIGNALLING
#undef COMM_OPS_SHMEM_STRIDED
#undef COMM_OPS_SHMEM_SIZED
#undef COMM_OPS_SHMEM_TYPED

// The second form is the library's inner one. It takes the peer's address, and counts bytes.
#define COMM_OPS_SHMEM_ROCE(Function, Inner, direction, remote)                                    \
  template <class = void, class Global, class Local>                                               \
  void Function(const Global& dst, const Global& src, const Local& buffer, uint32_t count, int pe, \
                uint32_t event = 0, COMM_OPS_SHMEM_SITE) {                                         \
    using namespace COMM_OPS_SHMEM;                                                                \
    post_to_network({__func__, site}, {direction, Operand(dst), Operand(src), count, pe},          \
                    Operand(buffer), event);                                                       \
  }                                                                                                \
  template <class T>                                                                               \
  void Inner(T* dst, T* src, int pe, uint32_t, uint64_t bytes,                                     \
             const AscendC::LocalTensor<uint64_t>& buffer, const AscendC::LocalTensor<uint32_t>&,  \
             uint32_t event, COMM_OPS_SHMEM_SITE) {                                                \
    using namespace COMM_OPS_SHMEM;                                                                \
    remote = static_cast<T*>(own_address_of(remote));                                              \
    post_to_network({__func__, site}, {direction, units_of(dst, 1), units_of(src, 1), bytes, pe},  \
                    buffer.view(), event);                                                         \
  }
COMM_OPS_SHMEM_ROCE(aclshmemx_roce_put_nbi, aclshmemi_roce_write, kPut, dst)
COMM_OPS_SHMEM_ROCE(aclshmemx_roce_get_nbi, aclshmemi_roce_read, kGet, src)
#undef COMM_OPS_SHMEM_ROCE

template <class T>
void aclshmemx_roce_quiet(int pe, T* buffer, uint32_t event, COMM_OPS_SHMEM_SITE) {
  COMM_OPS_SHMEM::wait_for_network({__func__, site}, pe, COMM_OPS_SHMEM::in_gm(buffer), event);
}
inline void aclshmemi_roce_quiet(int pe, uint32_t, const AscendC::LocalTensor<uint64_t>& buffer,
                                 const AscendC::LocalTensor<uint32_t>&, uint32_t event,
                                 COMM_OPS_SHMEM_SITE) {
  COMM_OPS_SHMEM::wait_for_network({__func__, site}, pe, buffer.view(), event);
}

// The library's inner copies, which its users call too. They take a count of bytes or a shape.
#define COMM_OPS_SHMEM_COPY(Function, Target, Source)                                         \
  template <class T>                                                                          \
  void Function(const AscendC::Target<T>& dst, const AscendC::Source<T>& src,                 \
                const AscendC::DataCopyExtParams& shape, COMM_OPS_SHMEM_SITE) {               \
    comm_ops::sim::copy_unaligned(                                                            \
        {__func__, site}, dst.view(), src.view(),                                             \
        {shape.blockCount, shape.blockLen, shape.srcStride, shape.dstStride}, {});            \
  }                                                                                           \
  template <class T>                                                                          \
  void Function(const AscendC::Target<T>& dst, const AscendC::Source<T>& src, uint32_t bytes, \
                COMM_OPS_SHMEM_SITE) {                                                        \
    Function(dst, src, AscendC::DataCopyExtParams(1, bytes, 0, 0, 0), site);                  \
  }
COMM_OPS_SHMEM_COPY(aclshmemi_copy_gm2ub, LocalTensor, GlobalTensor)
COMM_OPS_SHMEM_COPY(aclshmemi_copy_ub2gm, GlobalTensor, LocalTensor)
#undef COMM_OPS_SHMEM_COPY
