#include "symmetric.h"

#include <unistd.h>

#include <cstdlib>
#include <future>

#include "comm_ops/symmetric.h"
#include "hash.h"
#include "interrupts.h"
#include "rendezvous.h"
#include "stream.h"

namespace comm_ops {
namespace {

// Streams may still copy while the program's static objects are destroyed.
std::shared_ptr<WatchedMemory>& watched = *new std::shared_ptr<WatchedMemory>;
std::atomic<bool> ever_watched = false;

std::shared_ptr<WatchedMemory> watched_memory() {
  return ever_watched ? std::atomic_load(&watched) : nullptr;
}

}  // namespace

void watch_memory(std::shared_ptr<WatchedMemory> memory) {
  std::atomic_store(&watched, std::move(memory));
  ever_watched = true;
}

void copy_bytes(void* destination, const void* source, size_t bytes) {
  if (bytes == 0) return;
  const auto memory = watched_memory();
  if (memory && (memory->holds(destination) || memory->holds(source)))
    return memory->copy(destination, source, bytes);
  std::memmove(destination, source, bytes);
}

void fill_bytes(void* destination, int value, size_t bytes) {
  if (bytes == 0) return;
  const auto memory = watched_memory();
  if (memory && memory->holds(destination)) return memory->fill(destination, value, bytes);
  std::memset(destination, value, bytes);
}

HcclRootInfo root_info_named(const std::string& name, double seconds) {
  // Such a secret can be guessed, so only the check of the user keeps others out.
  Invitation invitation = Invitation::make();
  invitation.secret = invitation.group = mix_bytes(getuid(), name.data(), name.size());
  if (std::getenv("HCCL_CONNECT_TIMEOUT") == nullptr) invitation.seconds = seconds;
  HcclRootInfo info = {};
  std::memcpy(info.internal, &invitation, sizeof invitation);
  return info;
}

void wait_for_queued_work(int32_t device) {
  const auto ended = std::make_shared<std::promise<void>>();
  const std::future<void> end = ended->get_future();
  after_queued_work(device, [ended] { ended->set_value(); });
  while (end.wait_for(std::chrono::milliseconds(kInterruptMilliseconds)) !=
         std::future_status::ready) {
    fail_if_interrupted("it waited for its streams");
  }
}

}  // namespace comm_ops
