// Messages and file descriptors between processes of one user on one host. Addresses are in the
// abstract namespace, so they leave nothing behind.
#pragma once

#include <string>
#include <vector>

#include "system.h"

namespace comm_ops {

Descriptor listen_at(const std::string& address);
// These two give an empty descriptor if nobody is there, or a process of another user.
Descriptor accept_own_user(const Descriptor& listener);
Descriptor connect_own_user(const std::string& address);

// The indexes of the sockets that can be read; none once monotonic_seconds() passes `deadline`.
std::vector<size_t> wait_readable(const std::vector<int>& sockets, double deadline);

// Both are false if the other side has gone. A message of another size counts as that.
bool send_message(const Descriptor& socket, const void* message, size_t bytes,
                  const std::vector<int>& files = {});
bool receive_message(const Descriptor& socket, void* message, size_t bytes, double deadline,
                     std::vector<Descriptor>* files = nullptr);

}  // namespace comm_ops
