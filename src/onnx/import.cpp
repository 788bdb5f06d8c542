#include "onnx/import.h"

#include <map>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "arith/build.h"
#include "frontend/sequence.h"
#include "onnx/node_order.h"
#include "onnx/phases.h"
#include "onnx/translators.h"
#include "ops/registry.h"
#include "support/cancellation.h"
#include "support/containers.h"

namespace relaxc {
namespace onnx {
namespace {

/// What a name in a graph stands for.
struct GraphValue {
  /// Null for an optional value that is not there.
  Expr expr;
  Coding coding = {};
};
using GraphValues = std::vector<GraphValue>;

/// The names that one graph defines.
struct Scope {
  explicit Scope(const Graph& graph) {
    for (const StoredTensor& initializer : graph.initializers) initializers[initializer.name] = &initializer;
  }

  std::unordered_map<std::string, const StoredTensor*> initializers;
  /// Each initializer that was used, as the file holds it.
  std::unordered_map<std::string, Expr> constants;
  std::unordered_map<std::string, GraphValue> values;
};

/// Its name, or its position in `graph` if it has none.
std::string label(const Node& node, const Graph& graph) {
  return node.name.empty() ? strf("#{}", &node - graph.nodes.data()) : strf("'{}'", node.name);
}

/// The graph of the model, or one call of a function, which sees nothing of its caller.
struct Frame {
  const Opsets* opsets;
  const LocalFunction* function = nullptr;
  /// What the caller gave, and then the defaults.
  std::vector<Attribute> attributes = {};
  std::vector<Scope> scopes = {};
};

int64_t opset_of(const Node& node, const Opsets& opsets) {
  const int64_t* version = find_in(opsets, node.domain);
  // ONNX Runtime's optimisers use their domain without importing it.
  return version ? *version : (node.domain == kMicrosoft ? 1 : 0);
}

/// The rank of what such a node gives may take a branch to find.
bool squeezes_any_axis(const Node& node) {
  return node.op_type == "Squeeze" && node.attributes.empty() && (node.inputs.size() < 2 || node.inputs[1].empty());
}

class Importer {
 public:
  explicit Importer(const ModelFile& file)
      : model_(file.model), path_(file.path), tensors_(file.external_data, StringTable(file.model)) {
    for (const LocalFunction& function : model_.functions)
      functions_[{function.domain, function.name, function.overload}] = &function;
  }

  Module run(const InputShapes& shapes, const std::vector<std::string>& state) {
    open();
    const Vars params = parameters(shapes);
    GraphBuilder builder(params, has_control_flow_);
    for (const Var& param : params) {
      if (std::ranges::any_of(state, [&](const std::string& pattern) { return matches(param->name, pattern); }))
        builder.make_state(param);
    }
    translate_nodes(model_.graph, builder);
    const Exprs results =
        mapped(model_.graph.outputs, [&](const ValueInfo& output) { return result(output, builder); });
    const auto names = mapped(model_.graph.outputs, [](const ValueInfo& output) { return output.name; });
    builder.set_origin(Span::named(path_), "");
    return builder.finish(results,
                          {{std::string(attr::kGlobalSymbol), "main"}, {std::string(attr::kResultNames), names}});
  }

  std::map<std::string, Expr> run_in(GraphBuilder& builder, const std::map<std::string, Expr>& values) {
    open();
    for (const auto& [name, value] : values) define(name, {value});
    translate_nodes(model_.graph, builder);
    std::map<std::string, Expr> results;
    for (const ValueInfo& output : model_.graph.outputs) results[output.name] = subgraph_result(output, builder);
    return results;
  }

 private:
  void open() {
    survey(model_.graph, model_.opsets);
    require_supported_operators();
    frames_.push_back({&model_.opsets});
    scopes().emplace_back(model_.graph);
  }

  std::vector<Scope>& scopes() { return frames_.back().scopes; }

  const LocalFunction* function_for(const Node& node) const {
    const auto* found = find_in(functions_, std::tuple(node.domain, node.op_type, node.overload));
    return found ? *found : nullptr;
  }

  /// Finds what the operators that `graph` can reach ask of the importer.
  void survey(const Graph& graph, const Opsets& opsets) {
    std::vector<std::pair<const Graph*, const Opsets*>> pending = {{&graph, &opsets}};
    std::unordered_set<const LocalFunction*> seen;
    for (size_t next = 0; next < pending.size(); ++next) {
      const auto [current, versions] = pending[next];
      for (const Node& node : current->nodes) {
        for (const Attribute& attribute : node.attributes) {
          if (attribute.graph) pending.emplace_back(attribute.graph.get(), versions);
        }
        const int64_t opset = opset_of(node, *versions);
        if (const Translator* translator = find_translator(node.domain, node.op_type, opset)) {
          has_control_flow_ |= translator->has_control_flow || squeezes_any_axis(node);
        } else if (const LocalFunction* function = function_for(node)) {
          if (seen.insert(function).second) pending.emplace_back(&function->body, &function->opsets);
        } else {
          const std::string domain = node.domain.empty() ? "" : node.domain + ".";
          unsupported_[strf("{}{} in opset {}", domain, node.op_type, opset)].push_back(label(node, *current));
        }
      }
    }
  }

  void require_supported_operators() const {
    static constexpr size_t kMostNames = 3;
    if (unsupported_.empty()) return;
    const auto items = mapped(unsupported_, [](const auto& entry) {
      const std::span<const std::string> nodes = entry.second;
      const std::string rest = nodes.size() > kMostNames ? strf(" and {} more", nodes.size() - kMostNames) : "";
      return strf("{} (node{} {}{})", entry.first, nodes.size() == 1 ? "" : "s",
                  join(nodes.first(std::min(nodes.size(), kMostNames))), rest);
    });
    throw Error(codes::kUnsupportedOperator, {}, "this model uses {}: {}",
                counted(items.size(), "unsupported operator"), join(items, "; "));
  }

  /// An input that has an initializer is a constant.
  Vars parameters(const InputShapes& shapes) {
    std::map<std::string, PrimVar> symbols;
    Vars params;
    for (const ValueInfo& input : model_.graph.inputs) {
      const std::vector<Dimension>* given = find_in(shapes, input.name);
      if (!given && scopes().back().initializers.contains(input.name)) continue;
      const Span span = Span::named(strf("{}: input '{}'", path_, input.name));
      if (input.data_type == 0) throw Error(codes::kUnsupported, span, "only tensors can be inputs");
      if (input.data_type == kStringType) {
        throw Error(codes::kUnsupported, span, "an input cannot hold strings")
            .help("export the model from the step at which its text has become numbers");
      }
      if (!given && !input.shape) throw Error(codes::kUnknownShape, span, "an input must have a known rank");
      PrimExprs shape;
      for (const Dimension& dimension : given ? *given : *input.shape) {
        if (dimension.value && *dimension.value >= 0) {
          shape.emplace_back(*dimension.value);
        } else if (dimension.name.empty() || dimension.name == "?") {
          shape.push_back(prim_var(strf("{}_dim{}", input.name, shape.size())));
        } else {
          shape.push_back(symbols.try_emplace(dimension.name, prim_var(dimension.name)).first->second);
        }
      }
      try {
        params.push_back(make_var(input.name, tensor_type(shape, held_dtype(input.data_type)), false, span));
        define(input.name, {params.back(), Coding::of(input.data_type)});
      } catch (Error& error) {
        throw error.locate(span);
      }
    }
    return params;
  }

  void define(const std::string& name, const GraphValue& value) {
    if (!scopes().back().values.emplace(name, value).second)
      throw Error(codes::kInvalidModel, {}, "'{}' is defined twice", name);
  }

  GraphValue value(const std::string& name, GraphBuilder& graph) {
    if (name.empty()) return {};
    for (Scope& scope : reversed(scopes())) {
      if (const GraphValue* known = find_in(scope.values, name)) return *known;
      const auto* stored = find_in(scope.initializers, name);
      if (!stored) continue;
      Expr& constant = scope.constants[name];
      if (!constant) constant = make_constant(tensors_.read(**stored));
      // It is unpacked for each use, as the first may be inside a branch.
      return {unpacked_constant({graph, constant}, **stored), Coding::of((*stored)->data_type)};
    }
    throw Error(codes::kInvalidModel, {}, "'{}' is used, but nothing defines it", name);
  }

  GraphValue present_value(const ValueInfo& output, GraphBuilder& graph) {
    if (GraphValue found = value(output.name, graph); found.expr) return found;
    throw Error(codes::kUnsupported, {}, "the output '{}' is an optional value that is not there", output.name);
  }

  Expr subgraph_result(const ValueInfo& output, GraphBuilder& graph) {
    const GraphValue found = present_value(output, graph);
    const auto [small, is_string] = found.coding;
    if (!small && !is_string) return found.expr;
    throw Error(codes::kUnsupported, {}, "'{}' is {}, which a branch or a loop cannot give", output.name,
                name_of(small ? small->data_type : kStringType));
  }

  Expr result(const ValueInfo& output, GraphBuilder& graph) {
    if (output.key_type != 0 && !zipped_keys(model_.graph, output.name))
      throw Error(codes::kUnsupported, {}, "the output '{}' holds maps, which only a ZipMap in the main graph can give",
                  output.name);
    Expr found = present_value(output, graph).expr;
    if (is_tensor(found) || Sequence(graph, found).listed()) return found;
    const auto [elements, shapes] = Sequence(graph, found).pack();
    return call_op("builtin.unpack_sequence", {elements, shapes});
  }

  /// A function is translated for each call, and a loop's body until its shapes settle, so nesting multiplies.
  void count_repeats(const Graph& graph) {
    static constexpr size_t kMostNodes = 200'000;
    static constexpr size_t kNodesPerGraph = 10;
    if (!translated_.insert(&graph).second) repeated_nodes_ += graph.nodes.size() + kNodesPerGraph;
    if (repeated_nodes_ > kMostNodes)
      throw Error(codes::kLimit, {}, "the model's functions and loops expand to more than {} nodes", kMostNodes);
  }

  /// The scope of `graph` is the innermost.
  void translate_nodes(const Graph& graph, GraphBuilder& builder) {
    static constexpr int kDeepest = 100;
    if (++depth_ > kDeepest)
      throw Error(codes::kUnsupported, {}, "graphs and functions are nested more than {} deep", kDeepest);
    count_repeats(graph);
    const LocalFunction* function = frames_.back().function;
    const std::string place = function ? strf("{}: function '{}'", path_, function->name) : path_;
    const PhaseFinder phases(graph);
    for (const Node* next : in_dependency_order(graph)) {
      const Node& node = *next;
      const Span span = Span::named(strf("{}: node {} ({})", place, label(node, graph), node.op_type));
      try {
        builder.set_origin(span, node.outputs.empty() ? "" : node.outputs[0]);
        if (const Expr phase = phase_given_by(node, phases, builder)) {
          define(node.outputs[0], {phase});
        } else if (function) {
          translate(resolved(node), builder);
        } else {
          translate(node, builder);
        }
      } catch (Error& error) {
        throw error.locate(span);
      }
    }
    --depth_;
  }

  /// Null unless `node` gives the phase of a Fourier transform.
  Expr phase_given_by(const Node& node, const PhaseFinder& phases, GraphBuilder& graph) {
    const auto parts = phases.parts_of(node, [&](const std::string& name) -> std::optional<double> {
      const Expr given = value(name, graph).expr;
      const auto* constant = given ? given->as<ConstantNode>() : nullptr;
      if (!constant || !constant->value.shape.empty()) return std::nullopt;
      return constant->value.get(0).as_double();
    });
    if (!parts) return {};
    const Exprs operands = {value(parts->imaginary, graph).expr, value(parts->real, graph).expr};
    return graph.in_each_case(operands,
                              [&](const Exprs& given) { return Exprs{graph.elementwise("atan2", given)}; })[0];
  }

  /// `node`, with the caller's attributes in place of those that refer to them.
  Node resolved(Node node) const {
    const std::vector<Attribute>& given = frames_.back().attributes;
    for (const Attribute& own : std::exchange(node.attributes, {})) {
      const auto meant = std::ranges::find(given, own.reference, &Attribute::name);
      if (own.reference.empty()) {
        node.attributes.push_back(own);
      } else if (meant != given.end()) {
        node.attributes.emplace_back(*meant).name = own.name;
      }
    }
    return node;
  }

  GraphValues run_translator(const Translator& translator, const Node& node, int64_t opset, const GraphValues& inputs,
                             GraphBuilder& graph) {
    const auto codings = mapped(inputs, [](const GraphValue& input) { return input.coding; });
    const Exprs exprs = mapped(inputs, [](const GraphValue& input) { return input.expr; });
    GraphValues results(node.outputs.size());
    const Exprs outputs = graph.in_each_case(exprs, [&](const Exprs& given) {
      NodeContext context(node, opset, given, codings, graph, tensors_,
                          [&](const Graph& inner, const Exprs& args) { return run_subgraph(inner, args, graph); });
      Exprs made = translator.translate(context);
      context.require_all_read();
      for (size_t i = 0; i < results.size(); ++i) results[i].coding = context.given_coding(i);
      // Branches can pass on an empty tuple in the place of what is not wanted.
      made.resize(std::min(made.size(), node.outputs.size()));
      for (size_t i = 0; i < made.size(); ++i) made[i] = context.wants_output(i) ? made[i] : make_tuple({});
      return made;
    });
    results.resize(outputs.size());
    for (size_t i = 0; i < results.size(); ++i) results[i].expr = outputs[i];
    return results;
  }

  void translate(const Node& node, GraphBuilder& graph) {
    stop_if_asked();
    GraphValues inputs = mapped(node.inputs, [&](const std::string& name) { return value(name, graph); });
    const int64_t opset = opset_of(node, *frames_.back().opsets);
    GraphValues outputs;
    if (const Translator* translator = find_translator(node.domain, node.op_type, opset)) {
      outputs = run_translator(*translator, node, opset, inputs, graph);
    } else if (const LocalFunction* function = function_for(node)) {
      outputs = inline_call(*function, node, std::move(inputs), graph);
    } else {
      // A graph that is passed to a function is read under that function's opsets.
      throw Error(codes::kUnsupportedOperator, {}, "{} is not supported in opset {}", node.op_type, opset);
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= outputs.size()) throw Error(codes::kUnsupported, {}, "output {} is not supported", i);
      define(node.outputs[i], outputs[i]);
    }
  }

  void enter(const Graph& graph, const GraphValues& args) {
    const Scope& scope = scopes().emplace_back(graph);
    std::vector<std::string> names = mapped(graph.inputs, [](const ValueInfo& input) { return input.name; });
    // Before IR version 4, every initializer had to be listed as an input too.
    if (names.size() > args.size())
      std::erase_if(names, [&](const std::string& name) { return scope.initializers.contains(name); });
    if (args.size() != names.size()) {
      throw Error(codes::kInvalidModel, {}, "its body takes {}, but is given {}", counted(names.size(), "input"),
                  args.size());
    }
    for (size_t i = 0; i < args.size(); ++i) define(names[i], args[i]);
  }

  Exprs run_subgraph(const Graph& graph, const Exprs& args, GraphBuilder& builder) {
    const auto leave = [this, frames = std::ssize(frames_), outer = std::ssize(scopes()), depth = depth_] {
      frames_.erase(frames_.begin() + frames, frames_.end());
      scopes().erase(scopes().begin() + outer, scopes().end());
      depth_ = depth;
    };
    try {
      enter(graph, mapped(args, [](const Expr& arg) { return GraphValue{arg}; }));
      translate_nodes(graph, builder);
      Exprs results = mapped(graph.outputs, [&](const ValueInfo& output) { return subgraph_result(output, builder); });
      leave();
      return results;
    } catch (const Error&) {
      leave();  // The import goes on if this was a branch.
      throw;
    }
  }

  GraphValues inline_call(const LocalFunction& function, const Node& node, GraphValues args, GraphBuilder& builder) {
    for (const Attribute& given : node.attributes) {
      if (given.is_internal() || contains(function.attribute_names, given.name)) continue;
      if (std::ranges::count(function.defaults, given.name, &Attribute::name) > 0) continue;
      throw Error(codes::kUnsupportedAttribute, {}, "the function has no attribute `{}`", given.name);
    }
    if (std::ranges::count(frames_, &function, &Frame::function) > 0)
      throw Error(codes::kInvalidModel, {}, "the function '{}' calls itself", function.name);
    frames_.push_back({&function.opsets, &function, concatenated(node.attributes, function.defaults)});
    args.resize(std::max(args.size(), function.body.inputs.size()));
    enter(function.body, args);
    translate_nodes(function.body, builder);
    GraphValues results =
        mapped(function.body.outputs, [&](const ValueInfo& output) { return value(output.name, builder); });
    frames_.pop_back();
    return results;
  }

  const Model& model_;
  const std::string& path_;
  TensorReader tensors_;
  std::map<std::tuple<std::string, std::string, std::string>, const LocalFunction*> functions_;
  /// The nodes of each operator that has neither a translator nor a function.
  std::map<std::string, std::vector<std::string>> unsupported_;
  bool has_control_flow_ = false;
  std::vector<Frame> frames_;
  int depth_ = 0;
  std::unordered_set<const Graph*> translated_;
  size_t repeated_nodes_ = 0;
};

}  // namespace
}  // namespace onnx

Module import_onnx(const onnx::ModelFile& file, const InputShapes& shapes, const std::vector<std::string>& state) {
  try {
    return onnx::Importer(file).run(shapes, state);
  } catch (Error& error) {
    throw error.locate(Span::named(file.path));
  }
}

std::map<std::string, Expr> inline_onnx(const onnx::ModelFile& file, frontend::GraphBuilder& graph,
                                        const std::map<std::string, Expr>& values) {
  try {
    return onnx::Importer(file).run_in(graph, values);
  } catch (Error& error) {
    throw error.locate(Span::named(file.path));
  }
}

}  // namespace relaxc
