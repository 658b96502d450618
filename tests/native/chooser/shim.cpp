// The chooser for ctypes, so that a test can be its machine and its clock.
#include <memory>

#include "choices.h"

using namespace comm_ops;

namespace {
std::unique_ptr<Choices> choices;
Chooser* chooser = nullptr;
}  // namespace

extern "C" {

void forget() { choices = std::make_unique<Choices>(); }

void look_up(uint32_t variants, uint64_t placement, uint64_t call_bytes, Reader reader) {
  chooser = &choices->chooser_for({"test", variants, placement, call_bytes, reader}, 1);
}

int next_variant() { return static_cast<int>(chooser->next().variant); }
uint64_t next_bytes() { return chooser->next().bytes; }
bool next_is_timed() { return chooser->next().timed; }
void record(uint64_t bytes, uint64_t nanoseconds) { chooser->record(bytes, nanoseconds); }

const char* report() {
  static std::string text;
  return (text = choices->json()).c_str();
}
}
