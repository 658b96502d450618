#include "host/groups.h"

#include <optional>

#include "comm_ops/call.h"

namespace comm_ops::host {
namespace {

// A disagreement leaves the communicator usable, so it is returned. Other errors are thrown.
std::optional<Error> Disagreement(Communicator& communicator, const Signature& signature) {
  try {
    Call call(communicator, signature);
    call.barrier();
    call.finish();
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() != ACLNN_ERR_PARAM_INVALID) throw;
    return error;
  }
}

}  // namespace

Groups::Groups(const std::vector<std::string>& attributes, const std::vector<std::string>& names)
    : attributes_(attributes) {
  try {
    for (const std::string& name : names) {
      if (!name.empty()) found_.push_back(find_communicator(name.c_str()));
    }
  } catch (const Error& error) {
    // To CANN's entry, a failed look-up is an error of the runtime.
    throw Error(ACLNN_ERR_RUNTIME_ERROR, error.what());
  }
}

void Groups::RequireAgreement(Signature signature) const {
  if (found_.empty()) return;
  Communicator* const first = found_[0].get();
  Communicator* const second = found_.size() > 1 ? found_[1].get() : nullptr;
  if (attributes_.size() > 1) {
    signature.integer("rank count of " + attributes_[1], second ? second->size() : 0);
  }
  std::optional<Error> refusal = Disagreement(*first, signature);
  if (second && second->size() > 1) {
    // The ranks form a grid, and all of them take part in the launch. So a refusal in one row is
    // passed along the columns, and one in a column along the rows.
    const auto with_verdict_of = [&](const std::string& group) {
      return Signature(signature).text("call on " + group, refusal ? "a refusal" : "no refusal");
    };
    if (refusal) {
      try {
        Disagreement(*second, with_verdict_of(attributes_[0]));
      } catch (const Error&) {
        // The first refusal is the cause, so it is the one to report.
      }
    } else {
      refusal = Disagreement(*second, with_verdict_of(attributes_[0]));
      const std::optional<Error> in_row = Disagreement(*first, with_verdict_of(attributes_[1]));
      if (!refusal) refusal = in_row;
    }
  }
  if (refusal) throw *refusal;
}

}  // namespace comm_ops::host
