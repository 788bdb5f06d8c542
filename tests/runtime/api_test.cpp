// Loading, signatures, values and registered functions, through the C API.

#include <fstream>

#include "runtime/fixture.h"

namespace relaxc {
namespace {

bool last_error_has(const char* text) { return std::string(relaxc_last_error()).find(text) != std::string::npos; }

TEST_F(RuntimeTest, LoadsFromMemoryAndRefusesWhatIsCutShort) {
  std::ifstream file(kPath);
  const std::string content(std::istreambuf_iterator<char>(file), {});
  relaxc_unload(executable);
  EXPECT_EQ(relaxc_load_bytes(content.data(), content.size() - 1, 0, &executable), -1);
  EXPECT_STREQ(relaxc_last_error_code(), "invalid-artifact");
  EXPECT_EQ(executable, nullptr);
  EXPECT_EQ(relaxc_load("absent.rlx", 0, &executable), -1);
  EXPECT_TRUE(last_error_has("absent.rlx: error[io]"));
  EXPECT_EQ(relaxc_load(kPath, 64, &executable), -1);
  const unsigned flags = RELAXC_LOAD_HUGE_PAGES | RELAXC_LOAD_VERIFY_WEIGHTS;
  ASSERT_EQ(relaxc_load_bytes(content.data(), content.size(), flags, &executable), 0);
  EXPECT_TRUE(main_is_right(5));
}

TEST_F(RuntimeTest, ListsSignatures) {
  const RelaxcSignature* found = nullptr;
  for (size_t i = 0; const RelaxcSignature* each = relaxc_signature(executable, i); ++i) {
    EXPECT_STRNE(each->name, "scale") << "it is private";
    if (std::string(each->name) == "arithmetic") found = each;
    if (std::string(each->name) != "main") continue;
    EXPECT_EQ(std::vector(each->result->extents, each->result->extents + each->result->rank),
              std::vector<int64_t>({-1, 3}));
    EXPECT_STREQ(each->result->extent_names[0], "n");
  }
  ASSERT_TRUE(found && found->parameter_count == 3);
  const RelaxcParameter& x = *found->parameters[1];
  EXPECT_STREQ(x.name, "x");
  EXPECT_STREQ(x.extent_names[0], "a + 1");
  EXPECT_TRUE(x.kind == RELAXC_TENSOR && x.dtype.code == kDLInt && x.dtype.bits == 8 && x.device.device_type == kDLCPU);
  EXPECT_EQ(found->parameters[0]->kind, RELAXC_SHAPE);
  ASSERT_EQ(found->parameters[2]->field_count, 2U);
  EXPECT_EQ(found->parameters[2]->fields[0]->kind, RELAXC_FLOAT);
}

TEST_F(RuntimeTest, PassesAndReturnsEachKindOfValue) {
  const int64_t extents[] = {7, 2};
  Array<int8_t> x{{8}, std::vector<int8_t>(8)};
  const RelaxcValue pair[] = {integer(3), {.kind = RELAXC_STRING, .as = {.string = "any"}}};
  const Result result =
      call("arithmetic", {{RELAXC_SHAPE, 2, {.extents = extents}}, x.value(), {RELAXC_TUPLE, 2, {.fields = pair}}});
  ASSERT_TRUE(result.kind == RELAXC_TUPLE && result.count == 7) << relaxc_last_error();
  const RelaxcValue* fields = result.as.fields;
  EXPECT_EQ(std::vector(fields[0].as.extents, fields[0].as.extents + fields[0].count),
            std::vector<int64_t>({9, 13, 3, 1, 2, 7, 9}));
  EXPECT_TRUE(fields[1].kind == RELAXC_BOOL && fields[1].as.integer == 0);
  EXPECT_STREQ(fields[2].as.string, "any");
  EXPECT_TRUE(fields[3].kind == RELAXC_FLOAT && fields[3].as.real == 3);
  EXPECT_STREQ(fields[5].as.string, "int8");
  EXPECT_EQ(fields[6].kind, RELAXC_NONE);
}

TEST_F(RuntimeTest, AResultStatesItsStrides) {
  Array<float> x{{5, 4}, std::vector<float>(20)};
  const Result result = call("main", {x.value()});
  ASSERT_TRUE(result.status == 0 && result.as.tensor->strides);
  EXPECT_EQ(std::vector(result.as.tensor->strides, result.as.tensor->strides + 2), std::vector<int64_t>({3, 1}));
}

TEST_F(RuntimeTest, AClosureCanBePassedBack) {
  const Result closure = call("scaler", {integer(3)});
  Array<float> x{{2}, {1, 2}};
  EXPECT_EQ(elements_of<float>(call("apply", {closure, x.value()})), std::vector<float>({9, 18}));
}

TEST_F(RuntimeTest, TakesStridesAndOffsets) {
  Array<int32_t> x{{2, 2}, {0, 1, 2, 3, 4}};
  const RelaxcValue transposed = x.value();
  int64_t strides[] = {1, 2};
  x.tensor.strides = strides;
  x.tensor.byte_offset = 4;
  EXPECT_EQ(elements_of<int32_t>(call("views", {transposed}).as.fields[1]), std::vector({1, 3, 2, 4}));
}

TEST_F(RuntimeTest, ResultsOutliveArgumentsAndTheExecutable) {
  Array<int32_t> x{{2, 2}, {1, 2, 3, 4}};
  const Result views = call("views", {x.value()});
  std::ranges::fill(x.elements, 0);
  relaxc_unload(std::exchange(executable, nullptr));
  EXPECT_EQ(elements_of<int32_t>(views.as.fields[1]), std::vector({1, 2, 3, 4}));
}

TEST_F(RuntimeTest, BadCallsAreExplainedAndDoNoHarm) {
  Array<float> x{{1, 5}, std::vector<float>(5)};
  const RelaxcValue argument = x.value();
  EXPECT_EQ(call("main", {argument}).failure(), "shape-mismatch");
  EXPECT_TRUE(last_error_has("`x` must have extent 4 at axis 1"));
  EXPECT_EQ(call("main", {argument, argument}).failure(), "argument-count");
  EXPECT_EQ(call("mian", {argument}).failure(), "undefined-name");
  EXPECT_EQ(call("main", {{.kind = RELAXC_TENSOR}}).failure(), "invalid-argument");
  EXPECT_EQ(call("main", {{.kind = 99}}).failure(), "invalid-argument");
  EXPECT_EQ(call("notify", {integer(int64_t{1} << 40)}).failure(), "dtype-mismatch");
  x.shape[0] = INT64_MAX;
  EXPECT_EQ(call("main", {argument}).failure(), "limit");
  x.tensor.dtype.bits = 8;
  EXPECT_EQ(call("main", {argument}).failure(), "dtype-mismatch");
  x.tensor.device.device_type = kDLCUDA;
  EXPECT_EQ(call("main", {argument}).failure(), "type-mismatch");
  EXPECT_EQ(Result(nullptr, "main", {}).failure(), "invalid-argument");
  EXPECT_EQ(relaxc_set_threads(executable, -1), -1);
  EXPECT_EQ(relaxc_threads(executable), 3U);
  EXPECT_TRUE(main_is_right(2));
}

TEST_F(RuntimeTest, CallsRegisteredFunctions) {
  struct Counts {
    int calls = 0;
    int finalized = 0;
  } counts;
  const auto relay = [](void* context, const RelaxcValue* args, size_t /*count*/, RelaxcValue* result) {
    if (++static_cast<Counts*>(context)->calls % 2 == 0) return relaxc_copy(&args[0], result);
    *result = args[0];
    return 0;
  };
  const auto fill = [](void* /*context*/, const RelaxcValue* args, size_t /*count*/, RelaxcValue* /*result*/) {
    std::fill_n(static_cast<int32_t*>(args[1].as.tensor->data), 2, elements_of<int32_t>(args[0])[1]);
    return 0;
  };
  relaxc_register_function("version1.relay", relay, &counts,
                           [](void* done) { ++static_cast<Counts*>(done)->finalized; });
  relaxc_register_function("version1.fill", fill, nullptr, nullptr);
  Array<int32_t> x{{2}, {1, 2}};
  EXPECT_EQ(elements_of<int32_t>(call("foreign", {x.value()})), std::vector({2, 2}));
  EXPECT_EQ(call("notify", {integer(41)}).as.integer, 42);
  EXPECT_TRUE(counts.calls == 5 && counts.finalized == 0);

  const auto refuse = [](void*, const RelaxcValue*, size_t, RelaxcValue*) { return relaxc_fail("not today"); };
  relaxc_register_function("version1.relay", refuse, nullptr, nullptr);
  EXPECT_EQ(counts.finalized, 1);
  EXPECT_EQ(call("notify", {integer(1)}).failure(), "function-failed");
  EXPECT_TRUE(last_error_has("`version1.relay` failed: not today"));
  relaxc_register_function("version1.relay", nullptr, nullptr, nullptr);
  EXPECT_EQ(call("relay", {integer(1)}).failure(), "undefined-name");
}

}  // namespace
}  // namespace relaxc
