// ACL's queries about the chip, which the simulator answers.
#include <atomic>

#include "acl/acl.h"
#include "comm_ops/device_watch.h"
#include "context.h"
#include "heap.h"
#include "settings.h"
#include "text.h"

using namespace comm_ops;

namespace {

std::atomic<ChipDescription (*)()> describer{nullptr};

ChipDescription described_chip() {
  const auto describe = describer.load();
  if (describe == nullptr) {
    fail(ACL_ERROR_FEATURE_UNSUPPORTED, "only a program from `comm-ops compile` has a chip to ask");
  }
  return describe();
}

int64_t attribute_of_chip(aclrtDevAttr attribute) {
  const ChipDescription chip = described_chip();
  switch (attribute) {
    case ACL_DEV_ATTR_AICORE_CORE_NUM:
    case ACL_DEV_ATTR_CUBE_CORE_NUM:
      return chip.cube_cores;
    case ACL_DEV_ATTR_VECTOR_CORE_NUM:
      return chip.vector_cores;
    case ACL_DEV_ATTR_UBUF_PER_VECTOR_CORE:
      return static_cast<int64_t>(chip.ub_bytes);
    case ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE:
      return static_cast<int64_t>(Heap::instance().capacity());
    case ACL_DEV_ATTR_L2_CACHE_SIZE:
      return static_cast<int64_t>(chip.l2_bytes);
  }
  fail(ACL_ERROR_FEATURE_UNSUPPORTED, "the simulated chip has no attribute %d", attribute);
}

}  // namespace

void comm_ops::describe_chip_with(ChipDescription (*describe)()) { describer = describe; }

const char* aclrtGetSocName() {
  if (const auto describe = describer.load(); describe && simulating()) return describe().model;
  thread_local std::string name;
  name = soc_name();
  if (name.empty()) name = simulating() ? "ascend910b" : "cpu";
  return name.c_str();
}

aclError aclrtGetDeviceInfo(uint32_t deviceId, aclrtDevAttr attr, int64_t* value) {
  return entry_point(__func__, [&] {
    require(value, "value");
    check_device_id(static_cast<int32_t>(deviceId));
    *value = attribute_of_chip(attr);
  });
}

aclError aclGetDeviceCapability(uint32_t deviceId, aclDeviceInfo deviceInfo, int64_t* value) {
  constexpr aclrtDevAttr kAttributes[] = {ACL_DEV_ATTR_AICORE_CORE_NUM,
                                          ACL_DEV_ATTR_VECTOR_CORE_NUM, ACL_DEV_ATTR_L2_CACHE_SIZE};
  return entry_point(__func__, [&] {
    require(value, "value");
    check_device_id(static_cast<int32_t>(deviceId));
    if (deviceInfo < ACL_DEVICE_INFO_AI_CORE_NUM || deviceInfo > ACL_DEVICE_INFO_L2_SIZE)
      fail(ACL_ERROR_INVALID_PARAM, "%d is no aclDeviceInfo", deviceInfo);
    *value = attribute_of_chip(kAttributes[deviceInfo]);
  });
}

aclError aclrtGetResInCurrentThread(aclrtDevResLimitType type, uint32_t* value) {
  return entry_point(__func__, [&] {
    require(value, "value");
    const ChipDescription chip = described_chip();
    *value = type == ACL_RT_DEV_RES_CUBE_CORE ? chip.cube_cores : chip.vector_cores;
  });
}

// Kernels only hand this address to SetSyncBaseAddr.
aclError aclrtGetHardwareSyncAddr(void** addr) {
  alignas(64) static char registers[64];
  return entry_point(__func__, [&] {
    require(addr, "addr");
    require_device();
    *addr = registers;
  });
}
