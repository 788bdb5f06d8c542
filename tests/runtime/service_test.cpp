// What a service that stays up relies on: threads, forks and memory.

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <deque>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "runtime/fixture.h"

namespace relaxc {
namespace {

constexpr int64_t kMB = 1 << 20;
#if defined(__has_feature)
/// A sanitizer keeps freed memory, and maps terabytes for itself.
constexpr bool kIsSanitized = __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
constexpr bool kIsSanitized = false;
#endif

struct Memory {
  int64_t mapped = 0;
  int64_t resident = 0;
};

Memory memory() {
  Memory pages;
  std::ifstream("/proc/self/statm") >> pages.mapped >> pages.resident;
  return {pages.mapped * getpagesize(), pages.resident * getpagesize()};
}

bool holds_in_a_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(600);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

size_t sleeping_threads() {
  size_t count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    count += status.find(") S ") == std::string::npos ? 0 : 1;
  }
  return count;
}

TEST_F(RuntimeTest, ManyThreadsCallOneExecutableWhileItsSettingsChange) {
  std::vector<std::jthread> callers;
  for (int32_t thread = 1; thread <= 4; ++thread) {
    callers.emplace_back([this, thread] {
      for (int32_t i = 0; i < 100; ++i) {
        EXPECT_TRUE(main_is_right(i * 37 * thread));
        EXPECT_TRUE(shifted_is_right(i * 101 * thread));
        EXPECT_EQ(thread % 2 == 0 ? call("main", {}).failure() : ones(-1).failure(),
                  thread % 2 == 0 ? "argument-count" : "shape-mismatch");
        if (i % 10 == thread) relaxc_release_memory();
        if (i % 10 == 0) relaxc_set_threads(executable, thread);
      }
    });
  }
}

TEST_F(RuntimeTest, AFailureInAWorkerLeavesItUsable) {
  Array<int32_t> a{{50'000}, std::vector<int32_t>(50'000)};
  Array<int32_t> b = a;
  for (const int64_t shift : {1, -1, 50'000}) {
    EXPECT_EQ(call("shifted", {a.value(), integer(shift), b.value()}).failure(), "index-out-of-range");
    EXPECT_TRUE(shifted_is_right(50'000));
  }
}

TEST_F(RuntimeTest, IdleWorkersGoToSleep) {
  ASSERT_TRUE(shifted_is_right(50'000));
  const auto others =
      static_cast<size_t>(std::distance(std::filesystem::directory_iterator("/proc/self/task"), {})) - 1;
  ASSERT_GE(others, 2U);
  for (int tries = 0; tries < 10'000 && sleeping_threads() < others; ++tries) usleep(1000);
  EXPECT_EQ(sleeping_threads(), others);
}

TEST_F(RuntimeTest, TheDefaultThreadCountRespectsAffinity) {
  EXPECT_TRUE(holds_in_a_child([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    return sched_setaffinity(0, sizeof one, &one) == 0 && relaxc_load(kPath, 0, &executable) == 0 &&
           relaxc_threads(executable) == 1;
  }));
}

TEST_F(RuntimeTest, AChildWorksThoughItWasForkedInTheMiddleOfCalls) {
  if (kIsSanitized) GTEST_SKIP() << "a sanitizer's own locks do not survive such a fork";
  ASSERT_TRUE(main_is_right(5000) && shifted_is_right(5000));
  const std::jthread caller([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(main_is_right(5000) && shifted_is_right(5000));
  });
  for (int i = 0; i < 50; ++i) {
    EXPECT_TRUE(holds_in_a_child([&] {
      relaxc_release_memory();
      return main_is_right(20'000) && shifted_is_right(20'000);
    }));
  }
}

TEST_F(RuntimeTest, MemoryStaysFlatOver100000CallsAtChangingShapes) {
  if (kIsSanitized) GTEST_SKIP() << "a sanitizer keeps freed memory";
  relaxc_set_threads(executable, 1);
  std::mt19937 random;
  const auto run = [&](int calls) {
    for (int i = 0; i < calls; i += 4) {
      const auto size = [&](int bits) { return static_cast<int32_t>(random() % (2 << random() % bits)); };
      ASSERT_TRUE(main_is_right(size(11)) && shifted_is_right(size(14)));
      ASSERT_EQ(ones(size(21)).status + call("main", {}).status, -1);
    }
  };
  run(10'000);
  const int64_t settled = memory().resident;
  run(100'000);
  EXPECT_LT(memory().resident, settled + 2 * kMB);
}

TEST_F(RuntimeTest, ResultsThatGrowAsADecodersDoAreRecycled) {
  relaxc_release_memory();
  std::deque<Result> live;
  std::set<const void*> buffers;
  for (int64_t token = 0; token < 20; ++token) {
    const int64_t size = 200'000 + 768 * token;
    for (int i = 0; i < 60; ++i) {
      const RelaxcValue shape{RELAXC_SHAPE, 1, {.extents = &size}};
      buffers.insert(live.emplace_back(executable, "ones", std::vector{shape}).as.tensor->data);
    }
    while (live.size() > 60) live.pop_front();
  }
  EXPECT_EQ(buffers.size(), 120U);
}

TEST_F(RuntimeTest, MemoryIsGivenBackAfterAHugeCall) {
  if (kIsSanitized) GTEST_SKIP() << "a sanitizer keeps freed memory";
  relaxc_release_memory();
  const int64_t before = memory().resident;
  const auto call_hugely = [&] {
    ASSERT_EQ(ones(100 * kMB).status, 0);
    EXPECT_GT(memory().resident, before + 90 * kMB) << "it is kept for the next call";
  };
  call_hugely();
  std::jthread([&] { EXPECT_TRUE(shifted_is_right(1'000'000)); }).join();
  EXPECT_TRUE(shifted_is_right(6'000'000));
  relaxc_release_memory();
  EXPECT_LT(memory().resident, before + 10 * kMB);

  call_hugely();
  for (int i = 0; i < 40'000; ++i) ASSERT_EQ(ones(1).status, 0);
  EXPECT_LT(memory().resident, before + 10 * kMB) << "what goes unused is freed unasked";
}

TEST_F(RuntimeTest, RunningOutOfMemoryLeavesItUsable) {
  EXPECT_EQ(ones(int64_t{1} << 47).failure(), "out-of-memory");
  EXPECT_TRUE(main_is_right(100));
  if (kIsSanitized) return;
  EXPECT_TRUE(holds_in_a_child([&] {
    Array<int32_t> large{{16 * kMB}, std::vector<int32_t>(16 * kMB)};
    relaxc_release_memory();
    const auto most = static_cast<rlim_t>(memory().mapped + 48 * kMB);
    const rlimit limit{most, most};
    return setrlimit(RLIMIT_AS, &limit) == 0 && ones(64 * kMB).failure() == "out-of-memory" &&
           call("shifted", {large.value(), integer(0), large.value()}).failure() == "out-of-memory" &&
           main_is_right(100) && shifted_is_right(100) && ones(7 * kMB).status == 0 && ones(24 * kMB).status == 0;
  }));
}

}  // namespace
}  // namespace relaxc
