#pragma once

struct Affine {
  float factor;
  float offset;
};
