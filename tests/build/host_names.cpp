// Host helpers that need no operator. The test includes every host header before this file.
#include <cassert>

static std::pair<uint32_t, uint32_t> CumSumBytes(std::vector<int64_t> dims, uint32_t type_bytes,
                                                 bool along_last_axis) {
  uint32_t most = 7, least = 7;
  AscendC::GetCumSumMaxMinTmpSize(ge::Shape(dims), type_bytes, along_last_axis, false, most, least);
  return {least, most};
}

int main() {
  assert(CumSumBytes({1, 8}, 4, true) == std::pair(1024u, 1024u));
  assert(CumSumBytes({17, 16}, 2, true) == std::pair(1536u, 3072u));
  assert(CumSumBytes({3, 16}, 2, false) == std::pair(192u, 192u));
  assert(CumSumBytes({3, 16}, 4, false) == std::pair(0u, 0u));
  assert(CumSumBytes({1, 4}, 4, true) == std::pair(7u, 7u));

  char text[8];
  assert(snprintf_s(text, sizeof text, 5, "%d", 12345) == 5 && string(text) == "12345");
  assert(snprintf_s(text, sizeof text, 3, "%d", 12345) == -1 && string(text) == "123");

  unsetenv("ASCEND_GLOBAL_LOG_LEVEL");
  assert(CheckLogLevel(OP, DLOG_INFO) == 0);
  setenv("ASCEND_GLOBAL_LOG_LEVEL", "1", 1);
  assert(CheckLogLevel(OP, DLOG_INFO) == 1 && CheckLogLevel(OP, DLOG_DEBUG) == 0);

  // An executor for an empty tensor can be launched once, and one that is not released is freed.
  aclOpExecutor *released = nullptr, *dropped = CREATE_EXECUTOR().get();
  assert(aclSetAclOpExecutorRepeatable(dropped) != ACLNN_SUCCESS);
  CREATE_EXECUTOR().ReleaseTo(&released);
  assert(aclrtSetDevice(0) == ACL_SUCCESS);
  assert(comm_ops::host::Run(nullptr, 0, released, nullptr) == ACLNN_SUCCESS);
  assert(comm_ops::host::Run(nullptr, 0, released, nullptr) != ACLNN_SUCCESS);
}
