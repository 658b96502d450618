// LocalTensor and GlobalTensor: views of a core's memory and of GM, and scalar access to both.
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

  bool is_global() const { return space == Space::kGm; }
};

template <class T>
View view_of(T* data, Space space, LocalBuffer* buffer = nullptr) {
  return {(uint8_t*)data,     buffer, element_type_of<T>,
          uint8_t(sizeof(T)), space,  uint16_t(sizeof(T) * 8 / kElementsPerUnit<T>)};
}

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

// kReference is for `tensor(i)`: whether that was a write is seen at the core's next call.
enum class ScalarUse : uint8_t { kRead, kWrite, kReference, kUncachedRead, kUncachedWrite };

// Where to load or store the element: the element itself, or a decoy if it is out of bounds.
void* scalar_element(const Call& call, const View& element, ScalarUse use);
uint8_t* place_in(const Call& call, Space space, uint64_t offset, uint64_t bytes);
// A null `address` stands for the whole cache. `unseen` says that the kernel may have stored
// through a plain pointer.
void clean_cache(const Call& call, const void* address, bool entire, bool unseen);

}  // namespace comm_ops::sim
#pragma GCC visibility pop

namespace comm_ops::sim {

// `index` says which half of its byte an int4 is.
template <class T>
T load_scalar(const Call& call, const View& element, [[maybe_unused]] uint64_t index) {
  const T& stored = *static_cast<T*>(scalar_element(call, element, ScalarUse::kRead));
  if constexpr (kElementsPerUnit<T> == 2) return stored.bits >> index % 2 * 4;
  return stored;
}

template <class T>
void store_scalar(const Call& call, const View& element, [[maybe_unused]] uint64_t index, T value) {
  T& stored = *static_cast<T*>(scalar_element(call, element, ScalarUse::kWrite));
  if constexpr (kElementsPerUnit<T> == 2) {
    const int shift = index % 2 * 4;
    value.bits = (stored.bits & 0xf0 >> shift) | (value.bits & 15) << shift;
  }
  stored = value;
}

template <class T>
T& refer_to_scalar(const Call& call, const View& element) {
  static_assert(kElementsPerUnit<T> == 1, "an int4b_t has no address; use GetValue or SetValue");
  return *static_cast<T*>(scalar_element(call, element, ScalarUse::kReference));
}

}  // namespace comm_ops::sim

namespace AscendC {

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC };
enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST };
enum class CacheRwMode { READ = 1, WRITE, RW };
enum class CacheLine : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
using TTagType = int32_t;

struct ShapeInfo {
  ShapeInfo() = default;
  ShapeInfo(uint8_t rank, const uint32_t* sizes, DataFormat format = DataFormat::ND)
      : ShapeInfo(rank, sizes, rank, sizes, format) {}
  ShapeInfo(uint8_t rank, const uint32_t* sizes, uint8_t originalRank,
            const uint32_t* originalSizes, DataFormat format)
      : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format) {
    for (int i = 0; i < rank && i < 8; ++i) shape[i] = sizes[i];
    for (int i = 0; i < originalRank && i < 8; ++i) originalShape[i] = originalSizes[i];
  }

  uint8_t shapeDim = 0;
  uint8_t originalShapeDim = 0;
  uint32_t shape[8];
  uint32_t originalShape[8];
  DataFormat dataFormat = DataFormat::ND;
};

template <class T>
class LocalTensor;

// The right side of `a + b`. Converting to this is the only way for an operator to learn its line.
template <class T>
struct RightOperand {
  RightOperand(const LocalTensor<T>& tensor, sim::Site site = sim::Site())
      : tensor(tensor), site(site) {}
  const LocalTensor<T>& tensor;
  sim::Site site;
};

template <char kOperator, class T>
struct TensorExpression {
  const LocalTensor<T>& left;
  RightOperand<T> right;
};

template <class T>
class LocalTensor {
 public:
  using PrimType = T;

  LocalTensor() {}
  LocalTensor(T* data, uint32_t size, sim::LocalBuffer* buffer, TPosition position)
      : data_(data), size_(size), position_(position), buffer_(buffer) {}
  LocalTensor(TPosition position, uint32_t address, uint32_t size, sim::Site site = sim::Site())
      : data_(reinterpret_cast<T*>(sim::place_in({"LocalTensor", site}, sim::space_of(position),
                                                 address, sim::bytes_of<T>(size)))),
        size_(size),
        position_(position) {}

  LocalTensor operator[](uint32_t offset) const {
    return {sim::advanced(data_, offset), offset < size_ ? size_ - offset : 0, buffer_, position_};
  }
  template <class U>
  LocalTensor<U> ReinterpretCast() const {
    const auto size = static_cast<uint32_t>(sim::elements_in<U>(GetLength()));
    return {reinterpret_cast<U*>(data_), size, buffer_, position_};
  }

  TensorExpression<'+', T> operator+(RightOperand<T> right) const { return {*this, right}; }
  TensorExpression<'-', T> operator-(RightOperand<T> right) const { return {*this, right}; }
  TensorExpression<'*', T> operator*(RightOperand<T> right) const { return {*this, right}; }
  TensorExpression<'/', T> operator/(RightOperand<T> right) const { return {*this, right}; }
  // Computes all of this tensor.
  template <char kOperator>
  void operator=(const TensorExpression<kOperator, T>& value) {
    const auto& [right, site] = value.right;
    if constexpr (kOperator == '+') Add(*this, value.left, right, size_, site);
    if constexpr (kOperator == '-') Sub(*this, value.left, right, size_, site);
    if constexpr (kOperator == '*') Mul(*this, value.left, right, size_, site);
    if constexpr (kOperator == '/') Div(*this, value.left, right, size_, site);
  }

  T GetValue(uint32_t index, sim::Site site = sim::Site()) const {
    return sim::load_scalar<T>({"GetValue", site}, view(index), index);
  }
  template <class U>
  void SetValue(uint32_t index, U value, sim::Site site = sim::Site()) const {
    sim::store_scalar({"SetValue", site}, view(index), index, static_cast<T>(value));
  }
  T& operator()(uint32_t index, sim::Site site = sim::Site()) const {
    return sim::refer_to_scalar<T>({"operator()", site}, view(index));
  }

  uint64_t GetPhyAddr(uint32_t offset = 0) const {
    return reinterpret_cast<uint64_t>(sim::advanced(data_, offset));
  }
  uint32_t GetSize() const { return size_; }
  void SetSize(uint32_t size) { size_ = size; }
  uint32_t GetLength() const { return sim::bytes_of<T>(size_); }
  void SetBufferLen(uint32_t bytes) { size_ = sim::elements_in<T>(bytes); }
  int32_t GetPosition() const { return static_cast<int32_t>(position_); }
  void SetShapeInfo(const ShapeInfo& shape) { shape_ = shape; }
  ShapeInfo GetShapeInfo() const { return shape_; }

  sim::View view(uint32_t offset = 0) const {
    return sim::view_of(sim::advanced(data_, offset), sim::space_of(position_), buffer_);
  }

  T* data_ = nullptr;
  uint32_t size_ = 0;

 private:
  TPosition position_ = TPosition::VECCALC;
  sim::LocalBuffer* buffer_ = nullptr;
  ShapeInfo shape_;
};

template <class T>
class GlobalTensor {
 public:
  using PrimType = T;

  GlobalTensor() {}
  // As on the chip, the size limits nothing. Bounds are those of the kernel's arguments.
  void SetGlobalBuffer(T* data, uint64_t size = 0) {
    data_ = data;
    size_ = size;
  }

  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor rest;
    rest.SetGlobalBuffer(sim::advanced(data_, offset), offset < size_ ? size_ - offset : 0);
    return rest;
  }
  template <class U>
  GlobalTensor<U> ReinterpretCast() const {
    GlobalTensor<U> other;
    other.SetGlobalBuffer(reinterpret_cast<U*>(data_),
                          sim::elements_in<U>(sim::bytes_of<T>(size_)));
    return other;
  }

  T GetValue(uint64_t index, sim::Site site = sim::Site()) const {
    return sim::load_scalar<T>({"GetValue", site}, view(index), index);
  }
  void SetValue(uint64_t index, T value, sim::Site site = sim::Site()) const {
    sim::store_scalar({"SetValue", site}, view(index), index, value);
  }
  T& operator()(uint64_t index, sim::Site site = sim::Site()) const {
    return sim::refer_to_scalar<T>({"operator()", site}, view(index));
  }

  T* GetPhyAddr(uint64_t offset = 0) const { return sim::advanced(data_, offset); }
  uint64_t GetSize() const { return size_; }
  void SetShapeInfo(const ShapeInfo& shape) { shape_ = shape; }
  ShapeInfo GetShapeInfo() const { return shape_; }
  // L2 changes speed, never results.
  template <CacheRwMode = CacheRwMode::RW>
  void SetL2CacheHint(CacheMode) {}

  sim::View view(uint64_t offset = 0) const {
    return sim::view_of(sim::advanced(data_, offset), sim::Space::kGm);
  }

  T* data_ = nullptr;
  uint64_t size_ = 0;

 private:
  ShapeInfo shape_;
};

template <class T, CacheLine kLines, DcciDst = DcciDst::CACHELINE_ALL>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor, sim::Site site = sim::Site()) {
  sim::clean_cache({"DataCacheCleanAndInvalid", site}, tensor.data_,
                   kLines == CacheLine::ENTIRE_DATA_CACHE, false);
}

template <class T>
T ReadGmByPassDCache(T* address, sim::Site site = sim::Site()) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(address);
  return *static_cast<T*>(sim::scalar_element({"ReadGmByPassDCache", site}, tensor.view(),
                                              sim::ScalarUse::kUncachedRead));
}

template <class T>
void WriteGmByPassDCache(T* address, sim::Same<T> value, sim::Site site = sim::Site()) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(address);
  *static_cast<T*>(sim::scalar_element({"WriteGmByPassDCache", site}, tensor.view(),
                                       sim::ScalarUse::kUncachedWrite)) = value;
}

}  // namespace AscendC

constexpr uint64_t SINGLE_CACHE_LINE = 0;
constexpr uint64_t ENTIRE_DATA_CACHE = 1;
constexpr uint64_t CACHELINE_ALL = 0;
constexpr uint64_t CACHELINE_OUT = 2;

inline void dcci(const volatile void* address, uint64_t entire, uint64_t = CACHELINE_ALL,
                 comm_ops::sim::Site site = comm_ops::sim::Site()) {
  comm_ops::sim::clean_cache({"dcci", site}, const_cast<const void*>(address), entire != 0, true);
}
