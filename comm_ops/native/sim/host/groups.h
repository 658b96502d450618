// The communicators of one call.
#pragma once

#include "comm_ops/communicator.h"
#include "comm_ops/signature.h"

namespace comm_ops::host {

class Groups {
 public:
  // The attributes in HcclGroup, and their values. Throws unless each value names a communicator;
  // the second may also be empty.
  Groups(const std::vector<std::string>& attributes, const std::vector<std::string>& names);

  // Collective over both groups. If any two ranks of the launch disagree, it throws on all of them.
  void RequireAgreement(Signature signature) const;

 private:
  std::vector<std::string> attributes_;
  std::shared_ptr<Communicator> first_;
  std::shared_ptr<Communicator> second_;
};

}  // namespace comm_ops::host
