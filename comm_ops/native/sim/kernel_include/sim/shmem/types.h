// The types and constants of shmem, with the library's own values.
#pragma once

#include <climits>
#include <cstddef>
#include <cstdint>

#define ACLSHMEM_DEVICE __aicore__ inline
#define ACLSHMEM_GLOBAL __global__ __aicore__
#define ACLSHMEM_GLOBAL_VECTOR __global__ __vector__
#define ACLSHMEM_HOST_API __attribute__((visibility("default")))
#define ACLSHMEM_MAJOR_VERSION 1
#define ACLSHMEM_MINOR_VERSION 1
#define ACLSHMEM_MAX_NAME_LEN 256
#define ACLSHMEM_MAX_IP_PORT_LEN 64
#define ACLSHMEM_MAX_PES 16384
#define ACLSHMEM_MAX_TEAMS 2048
#define ACLSHMEM_MAX_AIV_PER_NPU 48
#define ACLSHMEM_MAX_LOCAL_SIZE (40UL << 30)
#define ACLSHMEM_PAGE_SIZE (2UL << 20)
#define ACLSHMEM_SYNCBIT_SIZE 64
#define SCALAR_DATA_CACHELINE_SIZE 64
#define L2_CACHELINE_SIZE 512
#ifndef ALIGN_UP
#define ALIGN_UP(value, unit) (((value) + (unit) - 1) & ~((unit) - 1))
#endif

constexpr int DEFAULT_TIMEOUT = 120;
constexpr uint16_t ACLSHMEM_UNIQUE_ID_INNER_LEN = 124;

enum aclshmem_error_code_t : int {
  ACLSHMEM_SUCCESS = 0,
  ACLSHMEM_INVALID_PARAM = -1,
  ACLSHMEM_INVALID_VALUE = -2,
  ACLSHMEM_SMEM_ERROR = -3,
  ACLSHMEM_INNER_ERROR = -4,
  ACLSHMEM_NOT_INITED = -5,
  ACLSHMEM_BOOTSTRAP_ERROR = -6,
  ACLSHMEM_TIMEOUT_ERROR = -7,
  ACLSHMEM_MALLOC_FAILED = -8,
  ACLSHMEM_NOT_SUPPORTED = -100,
};

enum aclshmemx_bootstrap_t : int {
  ACLSHMEMX_INIT_WITH_DEFAULT = 1,
  ACLSHMEMX_INIT_WITH_MPI = 2,
  ACLSHMEMX_INIT_WITH_UNIQUEID = 8,
};

enum aclshmemx_init_status_t {
  ACLSHMEM_STATUS_NOT_INITIALIZED,
  ACLSHMEM_STATUS_SHM_CREATED,
  ACLSHMEM_STATUS_IS_INITIALIZED,
  ACLSHMEM_STATUS_INVALID = INT_MAX,
};

enum data_op_engine_type_t {
  ACLSHMEM_DATA_OP_MTE = 1,
  ACLSHMEM_DATA_OP_SDMA = 2,
  ACLSHMEM_DATA_OP_ROCE = 4,
  ACLSHMEM_DATA_OP_UDMA = 8,
};

enum aclshmem_mem_type_t { HOST_SIDE, DEVICE_SIDE };
enum aclshmem_team_index_t { ACLSHMEM_TEAM_INVALID = -1, ACLSHMEM_TEAM_WORLD };
enum aclshmem_signal_op_type_t { ACLSHMEM_SIGNAL_SET, ACLSHMEM_SIGNAL_ADD };
enum aclshmem_cmp_op_type_t {
  ACLSHMEM_CMP_EQ,
  ACLSHMEM_CMP_NE,
  ACLSHMEM_CMP_GT,
  ACLSHMEM_CMP_GE,
  ACLSHMEM_CMP_LT,
  ACLSHMEM_CMP_LE,
};

using aclshmem_team_t = int;

struct aclshmem_init_optional_attr_t {
  int version;
  data_op_engine_type_t data_op_engine_type;
  uint32_t shm_init_timeout;  // all three in seconds
  uint32_t shm_create_timeout;
  uint32_t control_operation_timeout;
  int32_t sockFd = 0;
};

struct aclshmemx_init_attr_t {
  int my_pe;
  int n_pes;
  char ip_port[ACLSHMEM_MAX_IP_PORT_LEN] = {};
  uint64_t local_mem_size;
  aclshmem_init_optional_attr_t option_attr = {(1 << 16) + sizeof(aclshmem_init_optional_attr_t),
                                               ACLSHMEM_DATA_OP_MTE, DEFAULT_TIMEOUT,
                                               DEFAULT_TIMEOUT, DEFAULT_TIMEOUT};
  void* comm_args = nullptr;
  uint64_t instance_id = 0;
};

struct aclshmemx_uniqueid_t {
  int32_t version;
  int my_pe;
  int n_pes;
  char internal[ACLSHMEM_UNIQUE_ID_INNER_LEN];
};

constexpr int32_t ACLSHMEM_UNIQUEID_VERSION = (1 << 16) + sizeof(aclshmemx_uniqueid_t);
#define ACLSHMEM_UNIQUEID_INITIALIZER   \
  {                                     \
    ACLSHMEM_UNIQUEID_VERSION, 0, 0, {} \
  }
