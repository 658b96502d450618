#include <cstdint>

// The same words as shared::Offset, but another symbol.
namespace not_shared {

int64_t Offset() { return -1; }

}  // namespace not_shared
