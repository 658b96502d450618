// Which of a token's places are in use: its topK choices, and then the shared experts.
#pragma once

#include "window_copies.h"

namespace window_moe {

class ActiveMask {
 public:
  __aicore__ inline void Init(GM_ADDR mask, const WindowTilingData& tiling, TPipe& pipe) {
    axes_ = tiling.maskAxes;
    topK_ = tiling.topK;
    if (axes_ == 0) return;
    const uint32_t length = tiling.tokens * (axes_ == 2 ? topK_ : 1);
    values_.Init(pipe, length);
    values_.Load(mask, length);
  }

  __aicore__ inline bool IsActive(uint32_t token, uint32_t place) const {
    if (axes_ == 0) return true;
    if (axes_ == 1) return values_.Get(token) != 0;
    if (place < topK_) return values_.Get(token * topK_ + place) != 0;
    // A token goes to the shared experts only if it goes to some routed one.
    for (uint32_t choice = 0; choice < topK_; ++choice) {
      if (values_.Get(token * topK_ + choice) != 0) return true;
    }
    return false;
  }

 private:
  Table<uint8_t> values_;
  uint32_t axes_;
  uint32_t topK_;
};

}  // namespace window_moe
