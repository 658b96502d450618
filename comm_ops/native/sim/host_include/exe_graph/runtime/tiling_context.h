// What a tiling function reads, and where it leaves its decisions.
#pragma once

#include <cstring>
#include <vector>

#include "exe_graph/runtime/extended_kernel_context.h"
#include "platform/platform_info.h"

namespace gert {

class TilingData {
 public:
  explicit TilingData(size_t capacity) : bytes_(capacity) {}
  void* GetData() { return bytes_.data(); }
  const void* GetData() const { return bytes_.data(); }
  size_t GetCapacity() const { return bytes_.size(); }
  size_t GetDataSize() const { return size_; }
  void SetDataSize(size_t size) { size_ = size; }

  // Adds so many bytes to the data, and returns the first of them. Null if they do not fit.
  void* Expand(size_t bytes) {
    if (size_ > bytes_.size() || bytes > bytes_.size() - size_) return nullptr;
    size_ += bytes;
    return bytes_.data() + size_ - bytes;
  }
  template <typename T>
  ge::graphStatus Append(const T* values, size_t count) {
    void* const room = Expand(count * sizeof(T));
    if (room == nullptr) return ge::GRAPH_FAILED;
    std::memcpy(room, values, count * sizeof(T));
    return ge::GRAPH_SUCCESS;
  }
  template <typename T>
  ge::graphStatus Append(const T& value) {
    return Append(&value, 1);
  }

 private:
  std::vector<uint8_t> bytes_;
  size_t size_ = 0;
};

class TilingContext : public ExtendedKernelContext {
 public:
  TilingContext(const comm_ops::host::CallDescription& call, fe::PlatFormInfos* platform,
                const void* compile_info);

  const StorageShape* GetInputShape(size_t index) const { return ShapeOf(GetInputTensor(index)); }
  const StorageShape* GetOptionalInputShape(size_t ir_index) const {
    return ShapeOf(GetOptionalInputTensor(ir_index));
  }
  const StorageShape* GetRequiredInputShape(size_t ir_index) const {
    return GetOptionalInputShape(ir_index);
  }
  const StorageShape* GetDynamicInputShape(size_t ir_index, size_t in_list) const {
    return ShapeOf(GetDynamicInputTensor(ir_index, in_list));
  }
  const StorageShape* GetOutputShape(size_t index) const { return ShapeOf(Output(index)); }

  // As in CANN's generated entry, each tensor that is present counts as a view, and has strides.
#define COMM_OPS_VIEW_GETTERS(kind, tensor, ...)                     \
  bool kind##IsView(__VA_ARGS__) const { return tensor != nullptr; } \
  const Stride* Get##kind##Stride(__VA_ARGS__) const {               \
    return tensor ? &tensor->GetStride() : nullptr;                  \
  }                                                                  \
  int64_t Get##kind##Offset(__VA_ARGS__) const { return tensor ? tensor->GetOffset() : -1; }
  COMM_OPS_VIEW_GETTERS(Input, GetInputTensor(index), size_t index)
  COMM_OPS_VIEW_GETTERS(Output, Output(index), size_t index)
  COMM_OPS_VIEW_GETTERS(OptionalInput, GetOptionalInputTensor(ir_index), size_t ir_index)
  COMM_OPS_VIEW_GETTERS(RequiredInput, GetRequiredInputTensor(ir_index), size_t ir_index)
  COMM_OPS_VIEW_GETTERS(DynamicInput, GetDynamicInputTensor(ir_index, in_list), size_t ir_index,
                        size_t in_list)
#undef COMM_OPS_VIEW_GETTERS

  fe::PlatFormInfos* GetPlatformInfo() const { return platform_; }
  const void* GetCompileInfo() const { return compile_info_; }
  template <typename T>
  const T* GetCompileInfo() const {
    return static_cast<const T*>(compile_info_);
  }
  int32_t GetDeterministic() const { return 0; }
  int32_t GetDeterministicLevel() const { return 0; }

  TilingData* GetRawTilingData() { return &data_; }
  template <typename T>
  T* GetTilingData() {
    if (sizeof(T) > data_.GetCapacity()) return nullptr;
    data_.SetDataSize(sizeof(T));
    return static_cast<T*>(data_.GetData());
  }

  size_t* GetWorkspaceSizes(size_t count);
  size_t GetWorkspaceNum() const { return workspace_count_; }

  ge::graphStatus SetBlockDim(uint32_t blocks) { return Set(block_dim_, blocks); }
  uint32_t GetBlockDim() const { return block_dim_; }
  ge::graphStatus SetSimdNumBlocks(uint32_t blocks) { return SetBlockDim(blocks); }
  uint32_t GetSimdNumBlocks() const { return block_dim_; }
  ge::graphStatus SetTilingKey(uint64_t key) { return Set(tiling_key_, key); }
  uint64_t GetTilingKey() const { return tiling_key_; }
  ge::graphStatus SetScheduleMode(uint32_t mode) { return Set(schedule_mode_, mode); }
  uint32_t GetScheduleMode() const { return schedule_mode_; }
  ge::graphStatus SetAicpuBlockDim(uint32_t blocks) { return Set(aicpu_block_dim_, blocks); }
  uint32_t GetAicpuBlockDim() const { return aicpu_block_dim_; }
  ge::graphStatus SetAicpuNumBlocks(uint32_t blocks) { return SetAicpuBlockDim(blocks); }
  uint32_t GetAicpuNumBlocks() const { return aicpu_block_dim_; }
  // Whether outputs get their InitValue before the launch.
  ge::graphStatus SetNeedAtomic(bool needed) { return Set(need_atomic_, std::optional(needed)); }
  bool NeedAtomic() const { return need_atomic_.value_or(false); }
  std::optional<bool> NeedAtomicIfSet() const { return need_atomic_; }  // for the simulator
  // Only graph mode and SIMT kernels make use of these.
  ge::graphStatus SetTilingCond(int32_t condition) { return Set(condition_, condition); }
  int32_t GetTilingCond() const { return condition_; }
  ge::graphStatus SetDynUBufSize(uint32_t bytes) { return Set(dynamic_ub_bytes_, bytes); }
  uint32_t GetDynUBufSize() const { return dynamic_ub_bytes_; }
  ge::graphStatus SetLocalMemorySize(uint32_t bytes) { return SetDynUBufSize(bytes); }
  uint32_t GetLocalMemorySize() const { return dynamic_ub_bytes_; }

 private:
  static constexpr size_t kMaxWorkspaces = 16;

  static const StorageShape* ShapeOf(const Tensor* tensor) {
    return tensor == nullptr ? nullptr : &tensor->GetShape();
  }
  template <typename T>
  static ge::graphStatus Set(T& field, T value) {
    field = value;
    return ge::GRAPH_SUCCESS;
  }

  fe::PlatFormInfos* platform_;
  const void* compile_info_;
  TilingData data_;
  size_t workspaces_[kMaxWorkspaces] = {};
  size_t workspace_count_ = 0;
  uint64_t tiling_key_ = 0;
  uint32_t block_dim_ = 0;
  uint32_t schedule_mode_ = 0;
  uint32_t aicpu_block_dim_ = 0;
  std::optional<bool> need_atomic_;
  int32_t condition_ = 0;
  uint32_t dynamic_ub_bytes_ = 0;
};

class TilingParseContext : public ExtendedKernelContext {
 public:
  TilingParseContext(const comm_ops::host::CallDescription& call, fe::PlatFormInfos* platform,
                     void* compile_info)
      : ExtendedKernelContext(call), platform_(platform), compile_info_(compile_info) {}
  const char* GetCompiledJson() const { return "{}"; }
  fe::PlatFormInfos* GetPlatformInfo() const { return platform_; }
  template <typename T>
  T* GetCompiledInfo() const {
    return static_cast<T*>(compile_info_);
  }

 private:
  fe::PlatFormInfos* platform_;
  void* compile_info_;
};

}  // namespace gert
