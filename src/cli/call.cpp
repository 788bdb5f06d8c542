#include "cli/call.h"

#include <ostream>

#include "cli/timing.h"
#include "codegen/signature.h"
#include "driver/compile.h"
#include "driver/inputs.h"
#include "driver/load.h"
#include "driver/npy.h"
#include "llm/import.h"
#include "support/codes.h"
#include "support/containers.h"
#include "support/file.h"
#include "support/printable.h"

namespace relaxc::cli {
namespace {

void add_parts(const std::string& name, const Value& value, std::vector<std::pair<std::string, Value>>& parts) {
  const auto* fields = value.as<Values>();
  if (!fields) parts.emplace_back(name, value);
  for (size_t i = 0; fields && i < fields->size(); ++i) add_parts(strf("{}_{}", name, i), (*fields)[i], parts);
}

Tensor as_array(const std::string& name, const Value& value) {
  if (const auto* tensor = value.as<Tensor>()) return *tensor;
  if (const auto* scalar = value.as<Scalar>()) return Tensor::scalar(*scalar);
  const auto* shape = value.as<Extents>();
  if (!shape) throw Error(codes::kUnsupported, {}, "`{}` is {}, which an .npz file cannot hold", name, describe(value));
  Tensor array = Tensor::allocate(kInt64, {std::ssize(*shape)});
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, Scalar::of(kInt64, (*shape)[i]));
  return array;
}

void require_options_to_apply(const CallOptions& options, bool is_from_artifact) {
  const Span file = Span::named(options.file);
  const CompileFlags& flags = options.compiling;
  for (const auto& [flag, is_given] : {std::pair("--target", flags.targets != "host"),
                                       {"--quantize", flags.quantize.has_value()},
                                       {"--state", !options.reading.state.empty()},
                                       {"--cache", !options.reading.cache.is_void()},
                                       {"--dump-dir", !flags.dump_dir.empty()}}) {
    if (!is_from_artifact || !is_given) continue;
    throw Error(codes::kInvalidArgument, file, "an artifact is compiled already, so it takes no `{}`", flag)
        .help("give that to `relaxc compile`, with the model");
  }
  if (!is_from_artifact && options.verify_weights)
    throw Error(codes::kInvalidArgument, file, "only an artifact has a checksum for `--verify-weights` to check");
}

}  // namespace

std::map<std::string, Tensor> GivenValues::read_inputs() const {
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, path] : input_files) tensors[name] = read_npy(path);
  return tensors;
}

PreparedCall::PreparedCall(const CallOptions& options, const Console& console) {
  const std::map<std::string, Tensor> given = options.given.read_inputs();
  std::optional<Module> module;
  preparing_seconds = seconds_for([&] {
    const bool is_language_model = is_meant_as_language_model(options.file);
    const Bytes content = is_language_model ? Bytes() : read_file(options.file);
    is_from_artifact = is_meant_as_artifact(content, options.file);
    require_options_to_apply(options, is_from_artifact);
    if (is_from_artifact) {
      executable = Executable::load(content, options.file, options.threads,
                                    {.huge_pages = options.huge_pages, .verify_weights = options.verify_weights});
      return;
    }
    const CompileOptions compiling = options.compiling.resolved();
    ReadOptions reading = options.reading;
    reading.quantization = compiling.passes.quantization;
    module = (is_language_model ? load_modules(options.file, reading)
                                : load_modules(Bytes::copy_of(content.view()), options.file, reading))
                 .back();
    executable = compile(*module, compiling, options.threads);
  });
  function = options.function.empty() ? &executable->entry() : &executable->function(options.function);
  const Types types =
      module ? module->find(function->name)->type->to<FuncType>().params.value_or(Types()) : types_of(function->params);
  Inputs inputs = complete_inputs(mapped(function->params, [](const Parameter& param) { return param.name; }), types,
                                  given, options.given.dims);
  for (const std::string& note : inputs.notes) console.err << "note: " << printable(note) << '\n';
  args = std::move(inputs.args);
}

std::vector<std::pair<std::string, Value>> PreparedCall::named(const Value& result) const {
  const Values results = result.as<Values>() ? result.tuple() : Values{result};
  const std::vector<std::string>& names = function->result_names;
  std::vector<std::pair<std::string, Value>> parts;
  for (size_t i = 0; i < results.size(); ++i)
    add_parts(i < names.size() ? names[i] : strf("output{}", i), results[i], parts);
  return parts;
}

void PreparedCall::save(const Value& result, const std::string& path) const {
  write_file(path, encode_npz(mapped(named(result), [](const auto& part) {
               return std::pair(part.first, as_array(part.first, part.second));
             })));
}

}  // namespace relaxc::cli
