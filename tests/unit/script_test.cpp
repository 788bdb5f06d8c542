// What the file tests cannot show: bytes, lengths, depths, hosts, and IR that only a pass would make.

#include <pthread.h>

#include <cmath>

#include "arith/build.h"
#include "ir/builder.h"
#include "ir/regions.h"
#include "ops/kernel.h"
#include "ops/registry.h"
#include "script/codes.h"
#include "script/library/library.h"
#include "script/meta/convert.h"
#include "script/meta/operators.h"
#include "script/spelling.h"
#include "unit/round_trip.h"

namespace relaxc {
namespace {

const std::string kRelax = "@R.function\ndef main(x: R.Tensor((2,), \"float32\"), c: R.Tensor((), \"bool\")):\n";
const std::string kKernel = "@T.prim_func\ndef main(A: T.Buffer((2,), \"int32\"), n: T.int32):\n";

std::string repeated(std::string_view text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  script::for_each_part(text, from, [&](std::string_view part) { (result += part) += to; });
  return text.ends_with(from) ? result : result.substr(0, result.size() - to.size());
}

std::string_view code_of(const std::string& text) {
  try {
    parse_text(text);
    return "none";
  } catch (const Error& error) {
    return error.code().name;
  }
}

void run_with_stack(size_t bytes, std::function<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_t thread;
  const auto start = [](void* erased) -> void* {
    EXPECT_NO_THROW((*static_cast<std::function<void()>*>(erased))());
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &body), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(Script, ReadsTextHoweverItWasSaved) {
  const std::string text = kRelax + "    größe = R.add(\n        x, x)  # ±\n\n    return \\\n größe\n";
  const Module plain = parse_text(text);
  for (const std::string& variant :
       {"\xEF\xBB\xBF" + text, replaced(text, "\n", "\r\n"), replaced(text, "\n", "\r"), replaced(text, "    ", "\t"),
        "  " + replaced(text, "\n", "\n  "), text.substr(0, text.size() - 1), "# Latin-1: \xE9\n" + text}) {
    EXPECT_TRUE(structural_equal(parse_text(variant), plain)) << variant;
  }
  EXPECT_EQ(code_of(std::string("\xFF\xFE@\0R\0", 6)), "syntax");
  EXPECT_EQ(code_of(replaced(text, "x, x", "x,\u00A0x")), "syntax");
}

TEST(Script, CountsColumnsInCodePoints) {
  try {
    parse_text(kRelax + "    größe = zork\n");
    FAIL();
  } catch (const Error& error) {
    const Span& span = error.diagnostics().at(0).span;
    EXPECT_EQ(std::tuple(span.line, span.column, span.end_column), std::tuple(3U, 13U, 17U));
  }
}

TEST(Script, NoPrefixOfAFileCausesAnInternalError) {
  const std::string text =
      print_script(parse_text(kKernel + "    for i in range(2):\n        A[i] = T.max(n, -1)\n" +
                              replaced(kRelax, "main", "other") + "    return R.sum(x, axis=[0])\n"));
  int accepted = 0;
  for (size_t size = 0; size <= text.size(); ++size) accepted += code_of(text.substr(0, size)) == "none" ? 1 : 0;
  EXPECT_GT(accepted, 0);
}

TEST(Script, TheCommentOutranksTheOptionAndTheOptionTheGuess) {
  const std::string text = "@T.prim_func\ndef main(A: T.Buffer(1)):\n    A[0] = T.round(A[0])\n";
  const auto rounding = [](const std::string& program, Dialect dialect) {
    return parse_text(program, {.dialect = dialect})
        .find("main")
        ->to<PrimFuncNode>()
        .body[0]
        ->to<StoreStmt>()
        .value->kind;
  };
  EXPECT_EQ(rounding(text, Dialect::kAuto), PrimKind::kRound);
  EXPECT_EQ(rounding(text, Dialect::kCurrent), PrimKind::kNearbyint);
  EXPECT_EQ(rounding("from tvm.script import tirx as T\n" + text, Dialect::kAuto), PrimKind::kNearbyint);
  EXPECT_EQ(rounding("from tvm.script import tirx as T\n" + text, Dialect::kClassic), PrimKind::kRound);
  EXPECT_EQ(rounding("# TVMScript dialect: classic\n" + text, Dialect::kCurrent), PrimKind::kRound);
}

TEST(Script, LongFunctionsNeedLittleStack) {
  run_with_stack(size_t{128} << 10, [] {
    const Module module =
        parse_text(kRelax + "    with R.dataflow():\n" + repeated("        x = R.add(x, x)\n", 100'000) +
                   "        R.output(x)\n    return x\n");
    EXPECT_EQ(module.find("main")->to<FunctionNode>().sequence().blocks.at(0).bindings.size(), 100'000U);
    EXPECT_TRUE(structural_equal(module, parse_text(print_script(module))));
    expect_round_trip(parse_text(kKernel + repeated("    A[0] = A[1] + n\n", 5'000)));
  });
}

TEST(Script, DepthAndWorkAreBounded) {
  constexpr int kDeep = 20'000;
  for (const std::string& text : {
           kRelax + "    return " + repeated("(", kDeep) + "x" + repeated(")", kDeep),
           kRelax + "    return " + repeated("-", kDeep) + "x",
           kRelax + "    return x" + repeated(" + x", kDeep),
           kRelax + "    return " + repeated("x if 0 else ", kDeep) + "x",
           kRelax + "    if c:\n        y = x\n" + repeated("    elif c:\n        y = x\n", kDeep),
           kRelax + repeated("    x = (x,)\n", 300) + "    return x",
           kRelax + "    return [0] * 10**12",
           "f = lambda x: f(x)\n" + kRelax + "    return f(x)",
           "@T.macro\ndef m(k):\n    if k:\n        m(k - 1)\n        m(k - 1)\n" + kKernel + "    m(60)",
           kKernel + repeated("    T.attr(0, \"key\", 1)\n", kDeep),
           kKernel + "    for i in T.grid(*[2] * 1000):\n        pass",
       }) {
    EXPECT_EQ(code_of(text), "limit") << text.substr(0, 200);
  }
  expect_round_trip(parse_text(kKernel + "    A[0] = " + repeated("n - (", 990) + "n" + repeated(")", 990)));
}

TEST(Script, AsksTheHostForNamesAttributesAndCalls) {
  using script::Value;
  struct Config final : script::Item {
    std::string describe() const override { return "the configuration"; }
    std::optional<Value> attribute(script::Evaluator&, std::string_view name) const override {
      return name == "width" ? std::optional<Value>(int64_t{2}) : std::nullopt;
    }
    std::optional<Value> call(script::Evaluator& e, const script::Arguments& arguments) const override {
      return script::call_operator(e, "exp", arguments.positional);
    }
  };
  struct Python final : script::Host {
    std::optional<Value> lookup(std::string_view name) const override {
      return name == "config" ? std::optional<Value>(make(Config())) : std::nullopt;
    }
  } const host;
  const Module module =
      parse_text(replaced(kRelax, "(2,)", "(config.width,)") + "    return config(x)", {.host = &host});
  EXPECT_TRUE(structural_equal(module, parse_text(kRelax + "    return R.exp(x)")));
}

TEST(Script, ConstructorsWorkOutsideAScript) {
  script::Evaluator evaluator({}, Dialect::kClassic, script::predefined_names());
  const script::Value tensor = *script::find_import(evaluator, "tvm.script.relax.Tensor");
  const script::Value type =
      evaluator.call(tensor, {{script::tuple_of({int64_t{3}})}, {{"dtype", std::string("int8")}}});
  EXPECT_TRUE(structural_equal(script::to_type(evaluator, type), tensor_type({3}, kInt8)));
}

TEST(Script, ReadsTheTableOfConstantsThatTVMPrints) {
  // The int8 vector [5, -3], in TVM's format for tensors.
  const std::string bytes(
      "\x3F\xA1\xB4\x96\xF0\x40\x5E\xDD"
      "\0\0\0\0\0\0\0\0"
      "\1\0\0\0\0\0\0\0"
      "\1\0\0\0"
      "\0\x08\1\0"
      "\2\0\0\0\0\0\0\0"
      "\2\0\0\0\0\0\0\0"
      "\x05\xFD",
      50);
  const std::string before = R"({"root": 1, "b64ndarrays": ["DATA"], "nodes": [{}, {"keys": ["relax.expr.Constant"],
      "data": [2]}, {"data": [3]}, {"attrs": {"data": "0"}}]})";
  const std::string since = R"({"root_index": 4, "nodes": [{"data": "relax.expr.Constant"}, {"data": "DATA"},
      {"data": {"data": 1}}, {"data": [2]}, {"data": [0, 3]}]})";
  const Module wanted = parse_text(kRelax + "    return R.const([5, -3], \"int8\")");
  for (const std::string& json : {before, since}) {
    const std::string table =
        "metadata = tvm.ir.load_json('''" + replaced(json, "DATA", script::to_base64(bytes)) + "''')\n";
    EXPECT_TRUE(
        structural_equal(parse_text(table + kRelax + "    return metadata[\"relax.expr.Constant\"][0]"), wanted));
  }
}

TEST(Print, MakesAnyNamesValidAndDistinct) {
  const std::vector<std::string> names = {"",  "x",   "x", "x_1", "/layer.0/out:0", "if",
                                          "R", "cls", "_", "9",   "\xFF\"\n",       "π"};
  Builder builder;
  Vars params;
  for (const std::string& name : names) params.push_back(make_var(name, tensor_type({prim_var(name)}, kFloat32)));
  builder.begin_sequence(params);
  Exprs results;
  for (const Var& param : params) {
    const Var own = make_var("x", object_type());
    builder.module().functions[param->name] = make_function({own}, with_type(make_seq({}, own), own->type), own->type);
    results.emplace_back(builder.emit(make_call(builder.module().global(param->name), {param}), param->name));
    results.push_back(make_string(param->name));
  }
  builder.module().functions["main"] = builder.end_function(params, make_tuple(results));
  expect_round_trip(builder.module());
}

TEST(Print, KeepsEveryBitOfAConstant) {
  Exprs constants;
  for (const DType dtype : {kBool, kInt8, kUInt64, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64}) {
    // 0x15AE43FD is the float32 whose shortest digits round wrongly by way of a double.
    for (const uint64_t bits :
         {0UL, 1UL, 0x7C00UL, 0x8000UL, 0x15AE43FDUL, 0x7F7FFFFFUL, 0xFF800000UL, 1UL << 63, ~0UL}) {
      const Scalar value = Scalar::from_bits(dtype, bits);
      constants.insert(constants.end(), {make_constant(Tensor::scalar(value)), make_prim_value(prim_const(value))});
    }
    for (const Extents& shape : {Extents{0}, Extents{2, 0, 3}, Extents{2, 3}, Extents{5, 13}}) {
      const Tensor tensor = Tensor::allocate(dtype, shape);
      for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, Scalar::of(kFloat64, std::tan(i)));
      constants.push_back(make_constant(tensor));
    }
  }
  Builder builder;
  builder.begin_sequence();
  const Module module{{{"main", builder.end_function({}, make_tuple(constants))}}};
  expect_round_trip(module);
  EXPECT_EQ(code_of(print_script(module)), "missing-constants");
}

TEST(Print, KeepsTreesThatTheOperatorsWouldFold) {
  std::vector<PrimParam> params;
  Body body;
  for (const DType dtype : {kBool, kInt32, kInt64, kUInt8, kFloat32, kInt64.with_lanes(4)}) {
    const PrimVar x = params.emplace_back(prim_var("x", dtype)).var;
    const PrimExprs operands = {x, prim_const(dtype, 0), prim_const(dtype, 1), prim_const(dtype, -2)};
    for (const PrimOp& op : prim_ops()) {
      const std::array suits = {true, dtype.is_float(), !dtype.is_float(), dtype.is_bool(), dtype == kInt32};
      for (size_t i = 0; suits.at(static_cast<size_t>(op.domain)) && i < (op.arity == 1 ? 4U : 16U); ++i) {
        const PrimExpr node =
            exact_op(op.kind, op.arity == 1 ? PrimExprs{operands[i]} : PrimExprs{operands[i / 4], operands[i % 4]});
        body.insert(body.end(), {evaluate(node), evaluate(exact_op(PrimKind::kEq, {node, node}))});
      }
    }
  }
  const PrimVar c = params[0].var;
  const PrimVar n = params[2].var;
  for (const PrimExpr& expr :
       {select(c, n, 1), if_then_else(c, 2, n), cast(kFloat32, n), checked(c, n, codes::kLimit, "{}", {n})}) {
    body.push_back(evaluate(substitute(expr, {{c, prim_bool(true)}, {n, 3}})));
  }
  expect_round_trip(Module{{{"main", make_prim_func(params, body)}}});
}

TEST(Print, KeepsRangesThatAreNotSimplified) {
  const PrimVar n = prim_var("n");
  const PrimExpr unfolded = exact_op(PrimKind::kAdd, {n, 0});
  const Buffer buffer = make_buffer("A", kFloat32, {unfolded});
  Body body;
  for (const IndexRange& range :
       std::vector<IndexRange>{{0, unfolded}, {0, n + n}, {2, 3}, {n, unfolded}, {n + 1, n - 1}, {unfolded, 1}}) {
    BlockStmt block;
    block.axes = {{prim_var("v"), AxisKind::kSpatial, range, 0}};
    block.reads = {{buffer, {range}}};
    block.writes = {{buffer, {{prim_const(kInt32, 1), range.extent}}}};
    body.push_back(
        edit(loop(prim_var("i"), range.extent, {make(block)})->to<ForStmt>(), [&](ForStmt& l) { l.min = range.min; }));
  }
  expect_round_trip(Module{{{"main", make_prim_func({buffer_param(buffer), {n}}, rooted({}, body))}}});
}

TEST(Print, KeepsAVariableThatIsVaguerThanItsValue) {
  const Var x = make_var("x", tensor_type({2}, kFloat32));
  const Var y = make_var("y", object_type());
  Builder builder;
  builder.begin_sequence({x});
  builder.append({y, x});
  expect_round_trip(Module{{{"main", builder.end_function({x}, y)}}});
}

TEST(Print, PrintsOneFunctionAlone) {
  const Module module = parse_text(replaced(kRelax, "main", "entry") + "    entry = R.exp(x)\n    return entry");
  EXPECT_TRUE(structural_equal(parse_text(print_script(module.find("entry"))), module));
}

}  // namespace
}  // namespace relaxc
