// The facts of every chip. chips.h and declaration/socs.py both read this file, so each row is one
// line of plain literals.
// clang-format off

// The SoC, __NPU_ARCH__ and __CCE_AICORE__. Then sizes in KiB: of a core's UB, L1, L0A, L0B, L0C,
// bias table and fixpipe buffer; of the UB that TOTAL_VEC_LOCAL_SIZE leaves to a kernel; and of the
// chip's L2. Last, the bytes of UB and of L1 that CANN keeps for messages between cores.
COMM_OPS_CHIP("ascend910b",   2201, 220, 192, 512, 64, 64, 128, 1, 2, 184, 196608, 256)
COMM_OPS_CHIP("ascend910_93", 2201, 220, 192, 512, 64, 64, 128, 1, 2, 184, 196608, 256)
COMM_OPS_CHIP("ascend950",    3510, 310, 248, 512, 64, 64, 256, 4, 4, 248, 131072, 0)

// The SoC, a model's full name, and its cube and vector cores. A SoC's default model comes first.
COMM_OPS_CHIP_MODEL("ascend910b",   "Ascend910B1",      24, 48)
COMM_OPS_CHIP_MODEL("ascend910b",   "Ascend910B3",      20, 40)
COMM_OPS_CHIP_MODEL("ascend910_93", "Ascend910_9391",   24, 48)
COMM_OPS_CHIP_MODEL("ascend910_93", "Ascend910_9362",   20, 40)
COMM_OPS_CHIP_MODEL("ascend950",    "Ascend950PR_9589", 32, 64)
COMM_OPS_CHIP_MODEL("ascend950",    "Ascend950PR_9579", 28, 56)
COMM_OPS_CHIP_MODEL("ascend950",    "Ascend950PR_9599", 36, 72)
