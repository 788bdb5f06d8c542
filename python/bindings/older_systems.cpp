// The linker sends three functions here, ours and LLVM's calls alike. Their symbols are newer than glibc 2.34 and the
// libstdc++ of GCC 11, and would alone keep the wheel off RHEL 9, Amazon Linux 2023 and Ubuntu 22.04.

#include <dlfcn.h>
#include <pthread.h>

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <random>

namespace relaxc::python {

uint32_t random_word() asm("__wrap_arc4random");
double hypotenuse(double a, double b) asm("__wrap_hypot");
void wait_for_signal(std::condition_variable& condition, std::unique_lock<std::mutex>& lock) asm(
    "__wrap__ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE");

uint32_t random_word() { return std::random_device()(); }

/// That of the system, whichever its version, since it is the one that kernels call.
double hypotenuse(double a, double b) {
  static const auto function = reinterpret_cast<double (*)(double, double)>(dlsym(RTLD_DEFAULT, "hypot"));
  return function(a, b);
}

void wait_for_signal(std::condition_variable& condition, std::unique_lock<std::mutex>& lock) {
  pthread_cond_wait(condition.native_handle(), lock.mutex()->native_handle());
}

}  // namespace relaxc::python
