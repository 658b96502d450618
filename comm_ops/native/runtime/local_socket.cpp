#include "local_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "comm_ops/communicator.h"
#include "interrupts.h"
#include "text.h"

namespace comm_ops {
namespace {

constexpr size_t kMaxFiles = kMaxRanks + 1;

struct Address {
  explicit Address(const std::string& name) {
    const size_t copied = name.copy(value.sun_path + 1, sizeof value.sun_path - 1);
    length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + copied);
  }
  const sockaddr* pointer() const { return reinterpret_cast<const sockaddr*>(&value); }

  sockaddr_un value{AF_UNIX, {}};
  socklen_t length;
};

// One message, with room for descriptors.
struct Envelope {
  Envelope(const void* message, size_t bytes, size_t file_count)
      : part{const_cast<void*>(message), bytes} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    if (file_count == 0) return;
    header.msg_control = control;
    header.msg_controllen = CMSG_SPACE(file_count * sizeof(int));
  }

  iovec part;
  msghdr header{};
  alignas(cmsghdr) char control[CMSG_SPACE(kMaxFiles * sizeof(int))] = {};
};

Descriptor open_socket() {
  Descriptor opened(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!opened) fail_system_call("open a local socket");
  return opened;
}

// Anyone may connect to an abstract address, or take a free one, so both sides check.
Descriptor only_if_own_user(Descriptor socket) {
  ucred peer{};
  socklen_t bytes = sizeof peer;
  const bool known = getsockopt(socket.number(), SOL_SOCKET, SO_PEERCRED, &peer, &bytes) == 0;
  return known && peer.uid == geteuid() ? std::move(socket) : Descriptor();
}

}  // namespace

Descriptor listen_at(const std::string& address) {
  Descriptor listener = open_socket();
  const Address where(address);
  if (bind(listener.number(), where.pointer(), where.length) != 0 ||
      listen(listener.number(), 2 * kMaxRanks) != 0) {
    if (errno == EADDRINUSE)
      fail(ACLNN_ERR_PARAM_INVALID, "another rank 0 is using the same root info");
    fail_system_call("listen on a local socket");
  }
  return listener;
}

Descriptor accept_own_user(const Descriptor& listener) {
  Descriptor accepted(accept4(listener.number(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!accepted && (errno == EMFILE || errno == ENFILE))
    fail_system_call("accept a rank (see ulimit -n)");
  return only_if_own_user(std::move(accepted));
}

Descriptor connect_own_user(const std::string& address) {
  Descriptor connection = open_socket();
  const Address where(address);
  if (connect(connection.number(), where.pointer(), where.length) != 0) return {};
  return only_if_own_user(std::move(connection));
}

std::vector<size_t> wait_readable(const std::vector<int>& sockets, double deadline) {
  std::vector<pollfd> watched;
  for (const int socket : sockets) watched.push_back({socket, POLLIN, 0});
  std::vector<size_t> ready;
  for (double left; ready.empty() && (left = deadline - monotonic_seconds()) > 0;) {
    const double nap = std::min<double>(left * 1000 + 1, kInterruptMilliseconds);
    const int count = poll(watched.data(), watched.size(), static_cast<int>(nap));
    if (count < 0 && errno != EINTR) fail_system_call("wait on a local socket");
    if (count <= 0) {
      fail_if_interrupted("the communicator was being made");
      continue;
    }
    for (size_t index = 0; index < watched.size(); ++index) {
      if (watched[index].revents != 0) ready.push_back(index);
    }
  }
  return ready;
}

bool send_message(const Descriptor& socket, const void* message, size_t bytes,
                  const std::vector<int>& files) {
  Envelope envelope(message, bytes, files.size());
  if (cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.header)) {
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(files.size() * sizeof(int));
    std::memcpy(CMSG_DATA(rights), files.data(), files.size() * sizeof(int));
  }
  if (sendmsg(socket.number(), &envelope.header, MSG_NOSIGNAL) >= 0) return true;
  if (errno == EPIPE || errno == ECONNRESET) return false;
  fail_system_call("send to a rank");
}

bool receive_message(const Descriptor& socket, void* message, size_t bytes, double deadline,
                     std::vector<Descriptor>* files) {
  if (wait_readable({socket.number()}, deadline).empty()) return false;
  Envelope envelope(message, bytes, files ? kMaxFiles : 0);
  const ssize_t received = recvmsg(socket.number(), &envelope.header, MSG_CMSG_CLOEXEC);
  if (received <= 0) return false;
  if (const cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.header)) {
    std::vector<int> numbers((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(rights), numbers.size() * sizeof(int));
    for (const int number : numbers) files->emplace_back(number);
  }
  if (files && (envelope.header.msg_flags & MSG_CTRUNC)) {
    fail(ACL_ERROR_RT_INTERNAL_ERROR,
         "cannot take the other ranks' memory: too many open files (see ulimit -n)");
  }
  return static_cast<size_t>(received) == bytes && !(envelope.header.msg_flags & MSG_TRUNC);
}

}  // namespace comm_ops
