// LocalTensor and GlobalTensor: views of a core's memory and of GM, and scalar access to both.
#pragma once

#include "sim/views.h"

namespace AscendC {

enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D };
enum class CacheMode {
  CACHE_MODE_DISABLE,
  CACHE_MODE_NORMAL,
  CACHE_MODE_LAST,
  CACHE_MODE_PERSISTENT = 4
};
enum class CacheRwMode { READ = 1, WRITE, RW };
enum class CacheLine : uint64_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint64_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum class CMPMODE : uint8_t;
using TTagType = int32_t;
using TBufHandle = uint8_t*;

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

inline uint64_t GetShapeSize(const ShapeInfo& info) {
  uint64_t size = 1;
  for (int axis = 0; axis < info.shapeDim; ++axis) size *= info.shape[axis];
  return size;
}

// Where a LocalTensor lies. Kernels also fill this in themselves.
struct TBuffAddr {
  uint32_t dataLen = 0;
  uint32_t bufferAddr = sim::kNoAddress;
  TBufHandle bufferHandle = nullptr;
  uint8_t logicPos = static_cast<uint8_t>(TPosition::VECCALC);
  // If bufferAddr is no longer this, the kernel has moved the tensor, and its buffer is no bound.
  uint32_t issued_address = sim::kNoAddress;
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
struct TensorComparison {
  const LocalTensor<T>& left;
  RightOperand<T> right;
  uint8_t mode;  // a CMPMODE
};

template <class T>
class LocalTensor {
 public:
  using PrimType = T;

  LocalTensor() {}
  // The low 32 bits of `data` are the address, since UB starts at a multiple of 2 to the 32.
  LocalTensor(T* data, uint32_t size, sim::LocalBuffer* buffer, TPosition position) {
    const auto address = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(data));
    address_ = {static_cast<uint32_t>(sim::bytes_of<T>(size)), address,
                reinterpret_cast<TBufHandle>(buffer), static_cast<uint8_t>(position), address};
  }
  LocalTensor(TPosition position, uint32_t address, uint32_t size, sim::Site site = sim::Site()) {
    sim::check_placement({"LocalTensor", site}, sim::space_of(position), address,
                         sim::bytes_of<T>(size));
    address_.logicPos = static_cast<uint8_t>(position);
    InitBuffer(address, size);
  }

  void SetAddr(const TBuffAddr& address) { address_ = address; }
  void InitBuffer(uint32_t address, uint32_t size) {
    address_.bufferAddr = address;
    SetSize(size);
  }
  template <class U>
  void SetAddrWithOffset(COMM_OPS_LAX_CONST LocalTensor<U>& other, uint32_t offset) {
    address_ = other[offset].address_;
    address_.dataLen = other.address_.dataLen;
  }

  LocalTensor operator[](uint32_t offset) const {
    const uint32_t bytes = sim::bytes_of<T>(offset);
    LocalTensor rest = *this;
    rest.address_.bufferAddr += bytes;
    rest.address_.issued_address += bytes;
    rest.address_.dataLen = bytes < address_.dataLen ? address_.dataLen - bytes : 0;
    return rest;
  }
  template <class U>
  LocalTensor<U> ReinterpretCast() const {
    LocalTensor<U> other;
    other.address_ = address_;
    return other;
  }

  TensorExpression<'+', T> operator+(RightOperand<T> right) const { return {*this, right}; }
  TensorExpression<'-', T> operator-(RightOperand<T> right) const { return {*this, right}; }
  TensorExpression<'*', T> operator*(RightOperand<T> right) const { return {*this, right}; }
  TensorExpression<'/', T> operator/(RightOperand<T> right) const { return {*this, right}; }
  TensorExpression<'&', T> operator&(RightOperand<T> right) const { return {*this, right}; }
  TensorExpression<'|', T> operator|(RightOperand<T> right) const { return {*this, right}; }
  TensorComparison<T> operator<(RightOperand<T> right) const { return {*this, right, 0}; }
  TensorComparison<T> operator>(RightOperand<T> right) const { return {*this, right, 1}; }
  TensorComparison<T> operator==(RightOperand<T> right) const { return {*this, right, 2}; }
  TensorComparison<T> operator<=(RightOperand<T> right) const { return {*this, right, 3}; }
  TensorComparison<T> operator>=(RightOperand<T> right) const { return {*this, right, 4}; }
  TensorComparison<T> operator!=(RightOperand<T> right) const { return {*this, right, 5}; }
  // Computes all of this tensor.
  template <char kOperator>
  void operator=(const TensorExpression<kOperator, T>& value) {
    const auto& [right, site] = value.right;
    if constexpr (kOperator == '+') Add(*this, value.left, right, GetSize(), site);
    if constexpr (kOperator == '-') Sub(*this, value.left, right, GetSize(), site);
    if constexpr (kOperator == '*') Mul(*this, value.left, right, GetSize(), site);
    if constexpr (kOperator == '/') Div(*this, value.left, right, GetSize(), site);
    if constexpr (kOperator == '&' || kOperator == '|') {
      // The instructions take 16 bits at a time.
      using Bits = std::conditional_t<sizeof(T) == 4, uint16_t, T>;
      const auto bits = [](const LocalTensor& of) { return of.template ReinterpretCast<Bits>(); };
      const uint32_t count = bits(*this).GetSize();
      if (kOperator == '&') And(bits(*this), bits(value.left), bits(right), count, site);
      if (kOperator == '|') Or(bits(*this), bits(value.left), bits(right), count, site);
    }
  }
  // Compares all of the left operand.
  template <class U>
  void operator=(const TensorComparison<U>& value) {
    Compare(*this, value.left, value.right.tensor, static_cast<CMPMODE>(value.mode),
            value.left.GetSize(), value.right.site);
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
    return sim::expose_address(space(), address_of(offset), bounding_buffer());
  }
  uint32_t GetSize() const { return sim::elements_in<T>(address_.dataLen); }
  void SetSize(uint32_t size) { address_.dataLen = sim::bytes_of<T>(size); }
  uint32_t GetLength() const { return address_.dataLen; }
  void SetBufferLen(uint32_t bytes) { address_.dataLen = bytes; }
  int32_t GetPosition() const { return address_.logicPos; }
  TBufHandle GetBufferHandle() const { return address_.bufferHandle; }
  COMM_OPS_SIM_ANNOUNCED void SetUserTag(TTagType tag,
                                         sim::Site site = sim::Site()) COMM_OPS_LAX_CONST {
    sim::user_tag({"SetUserTag", site}, buffer()) = tag;
  }
  COMM_OPS_SIM_ANNOUNCED TTagType GetUserTag(sim::Site site = sim::Site()) const {
    return sim::user_tag({"GetUserTag", site}, buffer());
  }
  void SetShapeInfo(const ShapeInfo& shape) { shape_ = shape; }
  ShapeInfo GetShapeInfo() const { return shape_; }

  sim::View view(uint32_t offset = 0) const {
    const sim::Space in = space();
    sim::View view = sim::view_of(reinterpret_cast<T*>(sim::local_data(in, address_of(offset))), in,
                                  bounding_buffer());
    view.is_tscm = address_.logicPos == static_cast<uint8_t>(TPosition::TSCM);
    return view;
  }
  sim::LocalBuffer* buffer() const {
    return reinterpret_cast<sim::LocalBuffer*>(address_.bufferHandle);
  }

  TBuffAddr address_;

 private:
  sim::Space space() const { return sim::space_of(static_cast<TPosition>(address_.logicPos)); }
  uint32_t address_of(uint32_t offset) const {
    return address_.bufferAddr + sim::bytes_of<T>(offset);
  }
  sim::LocalBuffer* bounding_buffer() const {
    return address_.bufferAddr == address_.issued_address ? buffer() : nullptr;
  }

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

  void SetAddr(uint64_t offset) { data_ = sim::advanced(data_, offset); }

  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor rest;
    rest.SetGlobalBuffer(sim::advanced(data_, offset), offset < size_ ? size_ - offset : 0);
    return rest;
  }
  template <class U>
  GlobalTensor<U> ReinterpretCast() const {
    COMM_OPS_CANN_REQUIRES(sim::kIsA5 || sim::kNever<U>,
                           "only ascend950's GlobalTensor has ReinterpretCast");
    GlobalTensor<U> other;
    other.SetGlobalBuffer(reinterpret_cast<U*>(data_),
                          sim::elements_in<U>(sim::bytes_of<T>(size_)));
    return other;
  }

  T GetValue(uint64_t index, sim::Site site = sim::Site()) const {
    return sim::load_scalar<T>({"GetValue", site}, view(index), index);
  }
  void SetValue(uint64_t index, T value, sim::Site site = sim::Site()) COMM_OPS_LAX_CONST {
    sim::store_scalar({"SetValue", site}, view(index), index, value);
  }
  T& operator()(uint64_t index, sim::Site site = sim::Site()) const {
    return sim::refer_to_scalar<T>({"operator()", site}, view(index));
  }

  COMM_OPS_STRICT(const) T* GetPhyAddr() const { return data_; }
  T* GetPhyAddr(uint64_t offset) const { return sim::advanced(data_, offset); }
  uint64_t GetSize() const { return size_; }
  void SetShapeInfo(const ShapeInfo& shape) { shape_ = shape; }
  ShapeInfo GetShapeInfo() const { return shape_; }
  // L2 changes speed, never results.
  template <CacheRwMode = CacheRwMode::RW>
  void SetL2CacheHint(CacheMode) {}

  sim::View view(uint64_t offset = 0) const {
    return sim::view_of(sim::advanced(data_, offset), sim::Space::kGm);
  }

  union {
    T* data_ = nullptr;
    T* address_;  // as CANN names it
  };
  uint64_t size_ = 0;

 private:
  ShapeInfo shape_;
};

template <class T, CacheLine kLines, DcciDst = DcciDst::CACHELINE_ALL>
void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor, sim::Site site = sim::Site()) {
  sim::clean_cache({"DataCacheCleanAndInvalid", site}, tensor.data_,
                   kLines == CacheLine::ENTIRE_DATA_CACHE);
}

// The scalar unit reaches UB without a cache, so this changes nothing.
template <class T, CacheLine, DcciDst = DcciDst::CACHELINE_ALL>
void DataCacheCleanAndInvalid(const LocalTensor<T>&) {}

template <class T>
T ReadGmByPassDCache(T* address, sim::Site site = sim::Site()) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(address);
  return sim::load_unseen<T>(sim::scalar_element({"ReadGmByPassDCache", site}, tensor.view(),
                                                 sim::ScalarUse::kUncachedRead));
}

template <class T>
void WriteGmByPassDCache(T* address, sim::Same<T> value, sim::Site site = sim::Site()) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(address);
  sim::copy_unseen(sim::scalar_element({"WriteGmByPassDCache", site}, tensor.view(),
                                       sim::ScalarUse::kUncachedWrite),
                   &value, sizeof value);
}

}  // namespace AscendC

constexpr uint64_t SINGLE_CACHE_LINE = 0;
constexpr uint64_t ENTIRE_DATA_CACHE = 1;
constexpr uint64_t CACHELINE_ALL = 0;
constexpr uint64_t CACHELINE_OUT = 2;

inline uint64_t get_imm(uint64_t address) {
  return comm_ops::sim::expose_address(comm_ops::sim::Space::kUb, address, nullptr);
}

inline void dcci(const volatile void* address, uint64_t entire, uint64_t = CACHELINE_ALL,
                 comm_ops::sim::Site site = comm_ops::sim::Site()) {
  comm_ops::sim::clean_cache({"dcci", site}, const_cast<const void*>(address), entire != 0);
}
