#include <math.h>

#include "cbrt_key.h"
#include "kernel_operator.h"

using namespace AscendC;

__BLOCK_LOCAL__ __inline__ int32_t visits;

#if defined(__DAV_C220_CUBE__) && defined(__DAV_CUBE__) && !defined(__DAV_VEC__)
constexpr int32_t kByMacro = AIC;
#elif defined(__DAV_C220_VEC__) && !defined(__DAV_CUBE__)
constexpr int32_t kByMacro = AIV;
#endif

template <int32_t kKind = g_coreType>
__aicore__ inline int32_t ByBranch() {
  if ASCEND_IS_AIV {
    static_assert(kKind == AIV, "the other kind's branch is not instantiated");
    return 20;
  }
  if ASCEND_IS_NOT_AIV {
    static_assert(kKind == AIC, "the other kind's branch is not instantiated");
    return 10;
  }
}

template <int kTask, class T>
__global__ __aicore__ void cbrt(GM_ADDR, GM_ADDR seenGm, GM_ADDR, GM_ADDR tilingGm) {
  static_assert(std::is_same_v<T, DTYPE_X>, "a row has only the instances of its own type");
  REGISTER_TILING_DEFAULT(CbrtTiling);
  GET_TILING_DATA_MEMBER(CbrtTiling, list, list, tilingGm);
  GET_TILING_DATA_PTR_WITH_STRUCT(CbrtTiling, inGm, tilingGm);
  COPY_TILING_WITH_ARRAY(int32_t, 2, inGm->list, array);
  COPY_TILING_WITH_STRUCT(CbrtTiling::Part, &inGm->part, part);
  const int32_t root = lround(cbrt(27.0));
  const int32_t values[] = {kByMacro, ByBranch(), ++visits,    sizeof(T),
                            root,     list[1],    (*array)[0], part->value};
  GlobalTensor<int32_t> seen;
  const int64_t row = g_coreType == AIC ? 0 : 1 + GetBlockIdx();
  seen.SetGlobalBuffer(reinterpret_cast<__gm__ int32_t*>(seenGm) + 16 * row);
  uint32_t index = 0;
  for (int32_t value : values) seen.SetValue(index++, value);
  DataCacheCleanAndInvalid<int32_t, CacheLine::ENTIRE_DATA_CACHE>(seen);
}
