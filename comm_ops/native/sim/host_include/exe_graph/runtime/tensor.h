// What tiling code sees of a tensor: its description, and its values if they are on the host.
#pragma once

#include "exe_graph/runtime/shape.h"
#include "graph/types.h"

namespace gert {

enum TensorPlacement : int32_t {
  kOnDeviceHbm,
  kOnHost,
  kFollowing,
  kOnDeviceP2p,
  kTensorPlacementEnd
};

struct TensorPlacementUtils {
  static bool IsOnDevice(TensorPlacement where) {
    return where == kOnDeviceHbm || where == kOnDeviceP2p;
  }
  static bool IsOnHost(TensorPlacement where) { return where == kOnHost || where == kFollowing; }
};

// An aclnn call has one format for each tensor.
class StorageFormat {
 public:
  explicit StorageFormat(ge::Format format = ge::FORMAT_ND) : format_(format) {}
  ge::Format GetOriginFormat() const { return format_; }
  ge::Format GetStorageFormat() const { return format_; }
  bool operator==(const StorageFormat& other) const { return format_ == other.format_; }
  bool operator!=(const StorageFormat& other) const { return format_ != other.format_; }

 private:
  ge::Format format_;
};

class CompileTimeTensorDesc {
 public:
  explicit CompileTimeTensorDesc(ge::DataType type = ge::DT_UNDEFINED,
                                 ge::Format format = ge::FORMAT_ND)
      : type_(type), format_(format) {}
  ge::DataType GetDataType() const { return type_; }
  const StorageFormat& GetFormat() const { return format_; }
  ge::Format GetOriginFormat() const { return format_.GetOriginFormat(); }
  ge::Format GetStorageFormat() const { return format_.GetStorageFormat(); }
  bool IsExist() const { return true; }  // an absent tensor has no description

 private:
  ge::DataType type_;
  StorageFormat format_;
};

class Tensor : public CompileTimeTensorDesc {
 public:
  Tensor() = default;
  Tensor(const std::string& name, const Shape& shape, ge::DataType type, ge::Format format)
      : CompileTimeTensorDesc(type, format), name_(name), shape_(shape, shape) {}

  const StorageShape& GetShape() const { return shape_; }
  StorageShape& GetShape() { return shape_; }
  const Shape& GetOriginShape() const { return shape_.GetOriginShape(); }
  const Shape& GetStorageShape() const { return shape_.GetStorageShape(); }
  int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
  size_t GetSize() const;  // bytes
  const Stride& GetStride() const { return stride_; }
  Stride& MutableStride() { return stride_; }
  int64_t GetOffset() const { return offset_; }
  void SetOffset(int64_t offset) { offset_ = offset; }

  TensorPlacement GetPlacement() const { return placement_; }
  // Throws for values that are on the device: a card's host would crash on reading them.
  void* GetAddr() const;
  template <typename T>
  const T* GetData() const {
    return static_cast<const T*>(GetAddr());
  }
  template <typename T>
  T* GetData() {
    return static_cast<T*>(GetAddr());
  }

  // For the simulator.
  void PlaceOnHost(void* data) {
    placement_ = kOnHost;
    data_ = data;
  }
  // For op_api code, which may pass the address on.
  void PlaceOnDevice(void* data) { data_ = data; }

 private:
  std::string name_;
  StorageShape shape_;
  Stride stride_;
  int64_t offset_ = 0;
  TensorPlacement placement_ = kOnDeviceHbm;
  void* data_ = nullptr;
};
using TensorV2 = Tensor;

}  // namespace gert
