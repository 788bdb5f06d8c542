#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "transform/pass.h"

namespace relaxc {

/// Keeps one line on stderr that says how far a compilation is, and erases it at the end. It writes nothing unless
/// stderr is a terminal and the compilation has taken a second.
class Progress : public PassInstrument {
 public:
  explicit Progress(size_t step_count);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() override;

  void begin_step(std::string name);
  void before(const Pass& pass, const Module& /*module*/) override { begin_step(pass.name); }

 private:
  void show();

  const size_t step_count_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  std::condition_variable finished_;
  bool is_finished_ = false;
  size_t step_ = 0;
  std::string name_;
  std::thread thread_;
};

}  // namespace relaxc
