// Prints the most that this machine can do on a number of threads: GFLOP/s in float32, then GB/s read from memory.

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

/// Enough to hide the latency of a multiply-add.
constexpr int kChains = 12;
constexpr int64_t kSteps = 5'000'000;
/// Far more than any cache holds.
constexpr size_t kBytes = size_t{512} << 20;
constexpr size_t kHugePage = size_t{2} << 20;

volatile float sink = 0;

void multiply_and_add() {
  Vector chains[kChains];
  for (Vector& chain : chains) chain = Vector{} + sink;
  for (int64_t step = 0; step < kSteps; ++step) {
#pragma unroll
    for (Vector& chain : chains) chain = chain * 0.999F + 0.001F;
  }
  for (const Vector& chain : chains) {
    for (int lane = 0; lane < kLanes; ++lane) sink = chain[lane];
  }
}

/// Some cores read several streams faster than one, and faster still if they ask ahead. Others do best left alone.
template <size_t Streams>
void read(const Vector* vectors, size_t count) {
  constexpr size_t kAhead = 1024 / sizeof(Vector);
  const size_t length = count / Streams;
  Vector sums[Streams] = {};
  for (size_t i = 0; i < length; ++i) {
    for (size_t j = 0; j < Streams; ++j) {
      const Vector* const stream = vectors + j * length;
      if (Streams > 1) __builtin_prefetch(stream + std::min(i + kAhead, length - 1));
      sums[j] += stream[i];
    }
  }
  for (const Vector& sum : sums) {
    for (int lane = 0; lane < kLanes; ++lane) sink = sum[lane];
  }
}

template <class Work>
double best_seconds(int threads, Work work) {
  double best = 1e9;
  for (int attempt = 0; attempt < 8; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    {
      std::vector<std::jthread> others;
      for (int i = 1; i < threads; ++i) others.emplace_back(work, i);
      work(0);
    }
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace

int main(int count, char** args) {
  const int threads = count > 1 ? std::max(std::atoi(args[1]), 1) : 1;
  auto* const vectors = static_cast<Vector*>(std::aligned_alloc(kHugePage, kBytes));
  madvise(vectors, kBytes, MADV_HUGEPAGE);
  std::fill_n(vectors, kBytes / sizeof(Vector), Vector{} + 1);
  const size_t share = kBytes / sizeof(Vector) / threads;
  const double computing = best_seconds(threads, [](int) { multiply_and_add(); });
  const double reading = std::min(best_seconds(threads, [&](int i) { read<1>(vectors + i * share, share); }),
                                  best_seconds(threads, [&](int i) { read<4>(vectors + i * share, share); }));
  std::printf("%.1f %.1f\n", 2e-9 * kSteps * kChains * kLanes * threads / computing, 1e-9 * kBytes / reading);
  std::free(vectors);
}
