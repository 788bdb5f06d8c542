// call ARTIFACT SHAPE...
//
// Calls an artifact on float32 tensors of these shapes, each written as "2,3", whose elements are on standard input.
// Writes the elements of the result to standard output.

#include <relaxc/runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMostArguments = 8, kMostAxes = 8 };

static size_t size_of(const DLTensor* tensor) {
  size_t size = 1;
  for (int axis = 0; axis < tensor->ndim; ++axis) size *= (size_t)tensor->shape[axis];
  return size;
}

int main(int count, char** words) {
  static int64_t shapes[kMostArguments][kMostAxes];
  static DLTensor tensors[kMostArguments];
  static RelaxcValue args[kMostArguments];
  for (int i = 0; i < count - 2; ++i) {
    DLTensor* tensor = &tensors[i];
    *tensor = (DLTensor){.device = {kDLCPU, 0}, .dtype = {kDLFloat, 32, 1}, .shape = shapes[i]};
    for (char* extent = strtok(words[2 + i], ","); extent; extent = strtok(NULL, ",")) {
      tensor->shape[tensor->ndim++] = atoll(extent);
    }
    tensor->data = calloc(size_of(tensor), sizeof(float));
    if (fread(tensor->data, sizeof(float), size_of(tensor), stdin) != size_of(tensor)) return 1;
    args[i] = (RelaxcValue){.kind = RELAXC_TENSOR, .as.tensor = tensor};
  }
  RelaxcExecutable* executable = NULL;
  RelaxcValue result;
  if (relaxc_load(words[1], 0, &executable) || relaxc_call(executable, "main", args, (size_t)count - 2, &result)) {
    fprintf(stderr, "%s\n", relaxc_last_error());
    return 1;
  }
  fwrite(result.as.tensor->data, sizeof(float), size_of(result.as.tensor), stdout);
  return 0;
}
