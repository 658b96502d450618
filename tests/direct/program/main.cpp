// Plain C++, which may use names that Ascend C takes for itself.
#include "common.h"

[[maybe_unused]] static const int half = 2, block_idx = 0, GM_ADDRESS = 0;
[[maybe_unused]] static const char kText[] = "<<< __global__ >>>";

int main(int, char** arguments) {
  aclInit(nullptr);
  aclrtSetDevice(0);
  aclrtCreateStream(&stream);
  scenarios().at(arguments[1])();
  return 0;
}
