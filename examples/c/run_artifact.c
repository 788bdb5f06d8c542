// Loads an artifact, prints its signatures, and calls it on tensors of zeros. It needs only the installed runtime:
//
//     cc run_artifact.c $(pkg-config --cflags --libs relaxc-runtime) -o run_artifact
//     ./run_artifact model.rlx batch_size=1 sequence_length=128

#include <inttypes.h>
#include <relaxc/runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void* zeros(size_t count, size_t size) {
  void* memory = calloc(count > 0 ? count : 1, size);
  if (!memory) fail("out of memory");
  return memory;
}

/// The N of a word NAME=N, or 1.
static int64_t dimension(const char* name, char** words) {
  const size_t length = strlen(name);
  for (; *words; ++words) {
    if (strncmp(*words, name, length) == 0 && (*words)[length] == '=') return atoll(*words + length + 1);
  }
  return 1;
}

static DLTensor make_input(const RelaxcParameter* parameter, char** words) {
  if (parameter->kind != RELAXC_TENSOR || parameter->rank < 0) fail("this program only makes tensors of known rank");
  DLTensor tensor = {.device = parameter->device, .ndim = parameter->rank, .dtype = parameter->dtype};
  tensor.shape = zeros(tensor.ndim, sizeof(int64_t));
  size_t count = 1;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    const int64_t fixed = parameter->extents[axis];
    tensor.shape[axis] = fixed >= 0 ? fixed : dimension(parameter->extent_names[axis], words);
    count *= tensor.shape[axis];
  }
  tensor.data = zeros(count, tensor.dtype.bits / 8);
  return tensor;
}

static void print_result(const RelaxcValue* value) {
  for (size_t i = 0; value->kind == RELAXC_TUPLE && i < value->count; ++i) print_result(&value->as.fields[i]);
  if (value->kind != RELAXC_TENSOR) return;
  const DLTensor* tensor = value->as.tensor;
  int is_empty = 0;
  printf("result of shape");
  for (int axis = 0; axis < tensor->ndim; ++axis) {
    printf(" %" PRId64, tensor->shape[axis]);
    is_empty |= tensor->shape[axis] == 0;
  }
  if (!is_empty && tensor->dtype.code == kDLFloat && tensor->dtype.bits == 32)
    printf(", starting with %.4f", *(const float*)tensor->data);
  printf("\n");
}

int main(int argc, char** argv) {
  if (argc < 2) fail("usage: run_artifact FILE.rlx [NAME=N]...");
  RelaxcExecutable* model = NULL;
  if (relaxc_load(argv[1], 0, &model) != 0) fail(relaxc_last_error());

  const RelaxcSignature* entry = relaxc_signature(model, 0);
  const RelaxcSignature* each = NULL;
  for (size_t i = 0; (each = relaxc_signature(model, i)); ++i) {
    printf("%s gives %s\n", each->name, each->result->type);
    for (size_t j = 0; j < each->parameter_count; ++j)
      printf("  %s: %s\n", each->parameters[j]->name, each->parameters[j]->type);
    if (strcmp(each->name, "main") == 0) entry = each;
  }
  if (!entry) fail("the artifact has no public function");

  const size_t count = entry->parameter_count;
  DLTensor* inputs = zeros(count, sizeof(DLTensor));
  RelaxcValue* args = zeros(count, sizeof(RelaxcValue));
  for (size_t i = 0; i < count; ++i) {
    inputs[i] = make_input(entry->parameters[i], argv + 2);
    args[i] = (RelaxcValue){.kind = RELAXC_TENSOR, .as.tensor = &inputs[i]};
  }
  RelaxcValue result;
  if (relaxc_call(model, entry->name, args, count, &result) != 0) fail(relaxc_last_error());
  print_result(&result);

  relaxc_release(&result);
  relaxc_unload(model);
  for (size_t i = 0; i < count; ++i) {
    free(inputs[i].data);
    free(inputs[i].shape);
  }
  free(inputs);
  free(args);
  return 0;
}
