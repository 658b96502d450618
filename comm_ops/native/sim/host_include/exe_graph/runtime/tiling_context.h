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

  template <typename T>
  ge::graphStatus Append(const T* values, size_t count) {
    if (size_ + count * sizeof(T) > bytes_.size()) return ge::GRAPH_FAILED;
    std::memcpy(bytes_.data() + size_, values, count * sizeof(T));
    size_ += count * sizeof(T);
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

  fe::PlatFormInfos* GetPlatformInfo() const { return platform_; }
  const void* GetCompileInfo() const { return compile_info_; }
  template <typename T>
  const T* GetCompileInfo() const {
    return static_cast<const T*>(compile_info_);
  }
  int32_t GetDeterministic() const { return 0; }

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
};

class TilingParseContext {
 public:
  TilingParseContext(const char* op_type, fe::PlatFormInfos* platform, void* compile_info)
      : op_type_(op_type), platform_(platform), compile_info_(compile_info) {}
  const char* GetNodeName() const { return op_type_; }
  const char* GetNodeType() const { return op_type_; }
  const char* GetCompiledJson() const { return "{}"; }
  fe::PlatFormInfos* GetPlatformInfo() const { return platform_; }
  template <typename T>
  T* GetCompiledInfo() const {
    return static_cast<T*>(compile_info_);
  }

 private:
  const char* op_type_;
  fe::PlatFormInfos* platform_;
  void* compile_info_;
};

}  // namespace gert
