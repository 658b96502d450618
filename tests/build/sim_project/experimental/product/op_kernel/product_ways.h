#pragma once

enum Way {
  kAllAtOnce,
  kTileByTile,
  kThroughUb,
  kDeferred,
  kSplitK,
  kPartialSums,
  kRowsTooShort,
  kBaseTooLarge,
  kPastTheEnd,
  kFetchFirst,
  kZzTiling,
  kPartWiderThanWhole,
  kTiledForBfloat16Bias,
};
