// The communicators of one call.
#pragma once

#include "comm_ops/communicator.h"
#include "comm_ops/signature.h"

namespace comm_ops::host {

class Groups {
 public:
  // The attributes in HcclGroup, and their values. Throws unless each value is empty or names a
  // communicator.
  Groups(const std::vector<std::string>& attributes, const std::vector<std::string>& names);

  // Those that are not empty.
  const std::vector<std::shared_ptr<Communicator>>& communicators() const { return found_; }

  // Collective over both groups. If any two ranks of the launch disagree, it throws on all of them.
  void RequireAgreement(Signature signature) const;

 private:
  std::vector<std::string> attributes_;
  std::vector<std::shared_ptr<Communicator>> found_;
};

}  // namespace comm_ops::host
