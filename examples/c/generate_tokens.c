// Continues a sequence of token ids with a language model, always taking the likeliest. It needs only the runtime:
//
//     relaxc compile HuggingFaceTB/SmolLM2-135M-Instruct --quantize q8 -o model.rlx
//     cc generate_tokens.c $(pkg-config --cflags --libs relaxc-runtime) -o generate_tokens
//     ./generate_tokens model.rlx 20 504 3575 282 4649 314

#include <inttypes.h>
#include <relaxc/runtime.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status) {
  if (status == 0) return;
  fprintf(stderr, "%s\n", relaxc_last_error());
  exit(1);
}

static int64_t number(const char* text) {
  char* end = NULL;
  const int64_t value = strtoll(text, &end, 10);
  if (end == text || *end) check(relaxc_fail("the count and the tokens must be integers"));
  return value;
}

static int is_among(int64_t token, const DLTensor* tokens) {
  for (int64_t i = 0; i < tokens->shape[0]; ++i) {
    if (((const int64_t*)tokens->data)[i] == token) return 1;
  }
  return 0;
}

/// Appends the tokens, and gives the likeliest one after them.
static int64_t feed(RelaxcState* state, int64_t* tokens, int64_t count) {
  int64_t start = 0;
  check(relaxc_state_lengths(state, &start));
  int64_t shape[] = {1, count};
  const DLDevice cpu = {kDLCPU, 0};
  const DLDataType int64 = {kDLInt, 64, 1};
  const DLTensor inputs[] = {{.data = tokens, .device = cpu, .ndim = 2, .dtype = int64, .shape = shape},
                             {.data = &start, .device = cpu, .ndim = 1, .dtype = int64, .shape = shape}};
  const RelaxcValue args[] = {{.kind = RELAXC_TENSOR, .as.tensor = &inputs[0]},
                              {.kind = RELAXC_TENSOR, .as.tensor = &inputs[1]}};
  RelaxcValue result;
  check(relaxc_state_append(state, &count, args, 2, NULL, &result));
  const float* logits = result.as.tensor->data;
  int64_t best = 0;
  for (int64_t token = 1; token < result.as.tensor->shape[1]; ++token) {
    if (logits[token] > logits[best]) best = token;
  }
  relaxc_release(&result);
  return best;
}

int main(int argc, char** argv) {
  if (argc < 4) check(relaxc_fail("usage: generate_tokens FILE.rlx COUNT TOKEN..."));
  RelaxcExecutable* model = NULL;
  check(relaxc_load(argv[1], 0, &model));
  RelaxcValue limits;
  RelaxcValue ends;
  check(relaxc_call(model, "limits", NULL, 0, &limits));
  check(relaxc_call(model, "end_tokens", NULL, 0, &ends));
  // A model with a restart length would have to be fed again beyond it.
  const int64_t context = limits.as.extents[2] > 0 ? limits.as.extents[2] : limits.as.extents[0];
  RelaxcState* state = NULL;
  check(relaxc_state_create(model, "main", 1, context, &state));

  int64_t count = argc - 3;
  int64_t* tokens = calloc(count, sizeof(int64_t));
  if (!tokens) check(relaxc_fail("out of memory"));
  for (int64_t i = 0; i < count; ++i) tokens[i] = number(argv[3 + i]);
  for (int64_t left = number(argv[2]); left > 0; --left, count = 1) {
    tokens[0] = feed(state, tokens, count);
    if (is_among(tokens[0], ends.as.tensor)) break;
    printf("%" PRId64 "\n", tokens[0]);
  }

  free(tokens);
  relaxc_state_destroy(state);
  relaxc_release(&ends);
  relaxc_release(&limits);
  relaxc_unload(model);
  return 0;
}
