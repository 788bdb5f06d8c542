// For deploy.py: `deploy MINILM.rlx FLAGS` prints the seconds to load and to make the first call, the bytes resident
// after 20 calls at 1 x 128, and the seconds of CPU that the process then uses in a fifth of a second of rest.

#include <relaxc/runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { kLength = 128, kVocabulary = 30522 };

static double seconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static void check(int status) {
  if (status == 0) return;
  fprintf(stderr, "%s\n", relaxc_last_error());
  exit(1);
}

static void call(const RelaxcExecutable* model) {
  int64_t shape[] = {1, kLength};
  int64_t elements[3][kLength];
  DLTensor tensors[3];
  RelaxcValue args[3];
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < kLength; ++j) elements[i][j] = i == 0 ? rand() % kVocabulary : i % 2;
    tensors[i] = (DLTensor){elements[i], {kDLCPU, 0}, 2, {kDLInt, 64, 1}, shape};
    args[i] = (RelaxcValue){.kind = RELAXC_TENSOR, .as.tensor = &tensors[i]};
  }
  RelaxcValue result;
  check(relaxc_call(model, NULL, args, 3, &result));
  relaxc_release(&result);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  RelaxcExecutable* model = NULL;
  const double start = seconds(CLOCK_MONOTONIC);
  check(relaxc_load(argv[1], atoi(argv[2]), &model));
  const double loaded = seconds(CLOCK_MONOTONIC);
  call(model);
  const double called = seconds(CLOCK_MONOTONIC);
  for (int i = 1; i < 20; ++i) call(model);

  const double busy = seconds(CLOCK_PROCESS_CPUTIME_ID);
  usleep(200000);
  const double idle = seconds(CLOCK_PROCESS_CPUTIME_ID) - busy;
  long pages = 0;
  FILE* status = fopen("/proc/self/statm", "r");
  if (!status || fscanf(status, "%*s %ld", &pages) != 1) return 1;
  printf("%f %f %ld %f\n", loaded - start, called - loaded, pages * getpagesize(), idle);
  return 0;
}
