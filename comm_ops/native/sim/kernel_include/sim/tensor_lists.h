// The kernel's view of a DYNAMIC input or output.
//
// The argument is an array of 64-bit words. The first is the byte offset of the tensors' addresses.
// Then comes a record for each tensor: a word whose low half is the number of dimensions, and the
// sizes. The high half of the first record's word is the number of tensors; if it is 0, that of the
// last record is the last index. A list without shapes has one record, with 0 dimensions.
#pragma once

#include "sim/tensors.h"

namespace AscendC {

template <class T>
class TensorDesc {
 public:
  // Where GetDesc will put the sizes.
  void SetShapeAddr(uint64_t* shape) { shape_ = shape; }

  uint64_t GetDim() const { return dimensions_; }
  uint64_t GetIndex() const { return index_; }
  T* GetDataPtr() const { return data_; }
  uint64_t GetShape(uint32_t axis, sim::Site site = sim::Site()) const {
    if (axis >= dimensions_) {
      sim::report_on_core({"GetShape", site}, true, "out-of-bounds",
                          "GetShape asks for axis %u of a tensor that has %u", axis, dimensions_);
    }
    return shape_[axis];
  }
  GlobalTensor<T> GetDataObj() const {
    uint64_t size = sizeof(T);  // CANN gives this tensor its size in bytes
    for (uint32_t axis = 0; axis < dimensions_; ++axis) size *= shape_[axis];
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(data_, size);
    return tensor;
  }

 private:
  friend class ListTensorDesc;

  uint32_t dimensions_ = 0;
  uint32_t index_ = 0;
  uint64_t* shape_ = nullptr;
  T* data_ = nullptr;
};

class ListTensorDesc {
 public:
  ListTensorDesc() {}
  ListTensorDesc(void* list, uint32_t bytes = kNotGiven, uint32_t count = kNotGiven,
                 sim::Site site = sim::Site()) {
    Init(list, bytes, count, site);
  }

  void Init(void* list, uint32_t bytes = kNotGiven, uint32_t count = kNotGiven,
            sim::Site site = sim::Site()) {
    const sim::Call call = {"ListTensorDesc", site};
    words_ = static_cast<uint64_t*>(list);
    first_address_ = word(call, 0) / sizeof(uint64_t);
    const uint64_t head = word(call, 1);
    dimensions_ = static_cast<uint32_t>(head);
    count_ = head >> 32;
    const uint32_t record_words = dimensions_ == 0 ? 2 : 1 + dimensions_;
    if (count_ == 0) count_ = (word(call, first_address_ - record_words) >> 32) + 1;

    const uint64_t list_bytes = (first_address_ + count_) * sizeof(uint64_t);
    if (bytes == kNotGiven || count == kNotGiven || (bytes == list_bytes && count == count_))
      return;
    // CANN uses these two arguments for nothing but a check in debug builds.
    sim::report_on_core(call, false, "invalid-argument",
                        "the list has %u tensors in %lu bytes, but the call says %u in %u", count_,
                        list_bytes, count, bytes);
  }

  uint32_t GetSize() const { return count_; }

  template <class T>
  T* GetDataPtr(uint32_t index, sim::Site site = sim::Site()) const {
    return reinterpret_cast<T*>(address({"GetDataPtr", site}, index));
  }

  template <class T>
  void GetDesc(TensorDesc<T>& tensor, uint32_t index, sim::Site site = sim::Site()) const {
    const sim::Call call = {"GetDesc", site};
    if (dimensions_ == 0 || tensor.shape_ == nullptr) {
      sim::fail_core(call, "invalid-argument", "GetDesc %s",
                     dimensions_ == 0 ? "needs shapes, but this list has only addresses"
                                      : "comes before SetShapeAddr");
    }
    tensor.data_ = reinterpret_cast<T*>(address(call, index));
    tensor.dimensions_ = dimensions_;
    tensor.index_ = index;
    for (uint32_t axis = 0; axis < dimensions_; ++axis) {
      tensor.shape_[axis] = word(call, 2 + index * (1 + dimensions_) + axis);
    }
  }

 private:
  static constexpr uint32_t kNotGiven = 0xffffffff;

  uint64_t word(const sim::Call& call, uint64_t index) const {
    GlobalTensor<uint64_t> list;
    list.SetGlobalBuffer(words_);
    return sim::load_scalar<uint64_t>(call, list.view(index), index);
  }

  uint64_t address(const sim::Call& call, uint32_t index) const {
    if (index >= count_) {
      sim::fail_core(call, "out-of-bounds", "%s asks for tensor %u of a list that has %u", call.api,
                     index, count_);
    }
    return word(call, first_address_ + index);
  }

  uint64_t* words_ = nullptr;
  uint64_t first_address_ = 0;
  uint32_t dimensions_ = 0;
  uint32_t count_ = 0;
};

}  // namespace AscendC
