#include "core.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "comm_ops/gemm.h"
#include "comm_ops/group_control.h"
#include "comm_ops/tensor.h"

#define RUNTIME(name) reinterpret_cast<decltype(&name)>(standInFunction(#name))

struct StandInCall {
  std::vector<std::string> groups;
  std::list<comm_ops::Tensor> dense_twins;
};

namespace {

constexpr int32_t kUnknownGroup = 361001;
constexpr int32_t kServerFailed = 507018;
constexpr int32_t kInnerError = 561000;

std::mutex state_mutex;
std::map<HcclComm, std::string> live_names;
std::map<int32_t, std::string> served_on_card;
std::map<aclOpExecutor*, std::unique_ptr<StandInCall>> staged;

std::string variable(const char* name) { return getenv(name) ? getenv(name) : ""; }

void* open_backend(const std::string& name) {
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&standInFunction), &self);
  const std::string file = self.dli_fname;
  const std::string link = file.substr(0, file.rfind('/')) + "/../backend/" + name;
  // It finds its own libraries beside its real place.
  char path[PATH_MAX];
  void* const library = realpath(link.c_str(), path) ? dlopen(path, RTLD_NOW) : nullptr;
  if (library == nullptr) {
    fprintf(stderr, "the stand-in cannot load %s: %s\n", link.c_str(), dlerror());
    abort();
  }
  return library;
}

int32_t plain_gemm(const CommOpsGemmArguments* job) {
  if (job->dtype != ACL_FLOAT) return COMM_OPS_GEMM_DECLINED;
  const auto* a = static_cast<const float*>(job->a);
  const auto* bias = static_cast<const float*>(job->bias);
  const int64_t n = job->n;
  std::vector<float> b(job->k * n);
  for (int64_t k = 0; k < job->k; ++k) {
    for (int64_t j = 0; j < n; ++j)
      b[k * n + j] = static_cast<const float*>(job->b)[k * job->bStrides[0] + j * job->bStrides[1]];
  }
  for (int64_t i = 0; i < job->m; ++i) {
    float* const row = static_cast<float*>(job->c) + i * n;
    std::fill_n(row, n, 0.0f);
    for (int64_t k = 0; k < job->k; ++k) {
      const float factor = a[i * job->k + k];
      for (int64_t j = 0; j < n; ++j) row[j] += factor * b[k * n + j];
    }
    for (int64_t j = 0; bias && j < n; ++j) row[j] += bias[j];
  }
  return 0;
}

void* open_runtime() {
  void* const runtime = open_backend("runtime.so");
#define CALL(name) reinterpret_cast<decltype(&name)>(dlsym(runtime, #name))
  CALL(commOpsSetSimulation)(1);
  CALL(commOpsSetSoc)(variable("STAND_IN_SOC").c_str(), 0);
  CALL(commOpsSetGemm)(plain_gemm);
  return runtime;
}

// CANN keeps the reason for aclGetRecentErrMsg, and also logs it.
int32_t refuse(int32_t code, const std::string& reason) {
  RUNTIME(commOpsRecordError)(reason.c_str());
  const std::string logs = variable("ASCEND_PROCESS_LOG_PATH");
  if (logs.empty()) return code;
  mkdir((logs + "/debug").c_str(), 0777);
  if (FILE* log = fopen((logs + "/debug/plog-" + std::to_string(getpid()) + ".log").c_str(), "a")) {
    fprintf(log, "[ERROR] %s\n", reason.c_str());
    fclose(log);
  }
  return code;
}

int32_t take_server(const std::string& group) {
  int32_t card = 0;
  RUNTIME(aclrtGetDevice)(&card);
  const std::string& served = served_on_card.emplace(card, group).first->second;
  if (served == group) return 0;
  return refuse(kServerFailed, "the AICPU server has " + served + ", so it refuses " + group);
}

}  // namespace

void* standInFunction(const char* name) {
  static void* const runtime = open_runtime();
  return dlsym(runtime, name);
}

void* standInKernel(const char* operator_name, const char* name) {
  void* const library = open_backend(std::string(operator_name) + ".so");
  // A card has no sanitizer.
  if (void* const sanitize = dlsym(library, "comm_ops_sim_set_sanitize"))
    reinterpret_cast<void (*)(int)>(sanitize)(0);
  return dlsym(library, name);
}

bool standInFault(const char* function, int32_t* code) {
  static const std::string fault = variable("STAND_IN_FAULT");
  if (fault.empty() || fault.substr(0, fault.find(':')) != function) return false;
  const std::string kind = fault.substr(fault.find(':') + 1);
  if (kind == "hang") refuse(kInnerError, std::string(function) + " hangs");
  while (kind == "hang") pause();
  if (kind == "unreachable") {
    sleep(std::stoi(variable("HCCL_CONNECT_TIMEOUT")));
    *code = refuse(HCCL_E_TIMEOUT, "no link to a peer was made in time");
  } else {
    *code = kind == "ignore"
                ? 0
                : refuse(kInnerError, std::string("a fault was planted in ") + function);
  }
  return true;
}

void standInRemember(HcclComm comm, const char* name) {
  const std::lock_guard lock(state_mutex);
  live_names[comm] = name;
  // CANN does not count the calls that a rank refuses, so its peers' next calls go on.
  RUNTIME(commOpsCommCountRefusals)(comm, 0);
}

void standInForget(HcclComm comm) {
  const std::lock_guard lock(state_mutex);
  for (auto card = served_on_card.begin(); card != served_on_card.end();)
    card = card->second == live_names[comm] ? served_on_card.erase(card) : std::next(card);
  live_names.erase(comm);
}

StandInCall* standInBegin() { return new StandInCall; }

int32_t standInGroup(StandInCall* call, const char* name) {
  // An empty name stands for no communicator. Only the operator itself may object.
  if (name == nullptr || *name == '\0') return 0;
  const std::lock_guard lock(state_mutex);
  const auto is_named = [&](const auto& live) { return live.second == name; };
  if (std::none_of(live_names.begin(), live_names.end(), is_named))
    return refuse(kUnknownGroup, std::string("no communicator is named ") + name);
  call->groups.push_back(name);
  return 0;
}

aclTensor* standInInput(StandInCall* call, const aclTensor* tensor) {
  const auto* const given = reinterpret_cast<const comm_ops::Tensor*>(tensor);
  if (variable("STAND_IN_REFUSES_VIEWS").empty() || !given || given->is_contiguous())
    return const_cast<aclTensor*>(tensor);
  // Stage one only notes the view, and checks the rest as if it were dense.
  comm_ops::Tensor& twin = call->dense_twins.emplace_back(*given);
  int64_t stride = 1;
  for (size_t axis = twin.shape.size(); axis-- > 0; stride *= twin.shape[axis])
    twin.strides.values[axis] = stride;
  return reinterpret_cast<aclTensor*>(&twin);
}

int32_t standInEnd(StandInCall* call, int32_t status, aclOpExecutor** executor) {
  std::unique_ptr<StandInCall> owned(call);
  const std::lock_guard lock(state_mutex);
  if (status == 0) staged[*executor] = std::move(owned);
  return status;
}

int32_t standInLaunch(aclOpExecutor* executor) {
  const std::lock_guard lock(state_mutex);
  const auto found = staged.find(executor);
  if (found == staged.end()) return 0;
  const StandInCall& call = *found->second;
  int32_t status = 0;
  if (!call.dense_twins.empty())
    status = refuse(kInnerError, "an input is not contiguous, and the OpDef has no AutoContiguous");
  for (const std::string& group : call.groups) {
    if (status == 0 && variable("STAND_IN_SOC") == "ascend910b") status = take_server(group);
  }
  if (status != 0) RUNTIME(aclDestroyAclOpExecutor)(executor);
  staged.erase(found);
  return status;
}
