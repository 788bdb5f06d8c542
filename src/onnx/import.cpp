#include "onnx/import.h"

#include <map>
#include <unordered_map>

#include "arith/build.h"
#include "onnx/translators.h"
#include "support/containers.h"

namespace relaxc {
namespace onnx {
namespace {

/// The names that one graph defines.
struct Scope {
  explicit Scope(const Graph& graph) {
    for (const StoredTensor& initializer : graph.initializers) initializers[initializer.name] = &initializer;
  }

  std::unordered_map<std::string, const StoredTensor*> initializers;
  std::unordered_map<std::string, Expr> values;
};

/// Its name, or its position in `graph` if it has none.
std::string label(const Node& node, const Graph& graph) {
  return node.name.empty() ? strf("#{}", &node - graph.nodes.data()) : strf("'{}'", node.name);
}

class Importer {
 public:
  Importer(const Model& model, const std::string& path) : model_(model), path_(path), tensors_(path) {}

  Function run() {
    require_supported_operators();
    scopes_.emplace_back(model_.graph);
    GraphBuilder builder(parameters(), contains(mapped(model_.graph.nodes, std::mem_fn(&Node::op_type)), "If"));
    const Exprs results = translate(model_.graph, builder);
    const auto names = mapped(model_.graph.outputs, [](const ValueInfo& output) { return output.name; });
    builder.set_origin(Span::named(path_), "");
    return builder.finish(results,
                          {{std::string(attr::kGlobalSymbol), "main"}, {std::string(attr::kResultNames), names}});
  }

 private:
  using NodesByOperator = std::map<std::string, std::vector<std::string>>;

  int64_t opset_of(const Node& node) const {
    const int64_t* version = find_in(model_.opsets, node.domain);
    return version ? *version : 0;
  }

  void find_unsupported(const Graph& graph, NodesByOperator& missing) const {
    for (const Node& node : graph.nodes) {
      for (const Attribute& attribute : node.attributes) {
        if (attribute.graph) find_unsupported(*attribute.graph, missing);
      }
      if (find_translator(node.domain, node.op_type, opset_of(node))) continue;
      const std::string domain = node.domain.empty() ? "" : node.domain + ".";
      missing[strf("{}{} in opset {}", domain, node.op_type, opset_of(node))].push_back(label(node, graph));
    }
  }

  void require_supported_operators() const {
    static constexpr size_t kMostNames = 3;
    NodesByOperator missing;
    find_unsupported(model_.graph, missing);
    if (missing.empty()) return;
    const auto items = mapped(missing, [](const auto& entry) {
      const std::span<const std::string> nodes = entry.second;
      const std::string rest = nodes.size() > kMostNames ? strf(" and {} more", nodes.size() - kMostNames) : "";
      return strf("{} (node{} {}{})", entry.first, nodes.size() == 1 ? "" : "s",
                  join(nodes.first(std::min(nodes.size(), kMostNames))), rest);
    });
    throw Error(codes::kUnsupportedOperator, {}, "this model uses {}: {}",
                counted(items.size(), "unsupported operator"), join(items, "; "));
  }

  /// An input that has an initializer is a constant.
  Vars parameters() {
    std::map<std::string, PrimVar> symbols;
    Vars params;
    for (const ValueInfo& input : model_.graph.inputs) {
      if (scopes_.back().initializers.contains(input.name)) continue;
      const Span span = Span::named(strf("{}: input '{}'", path_, input.name));
      if (input.data_type == 0) throw Error(codes::kUnsupported, span, "only tensors can be inputs");
      if (!input.shape) throw Error(codes::kUnknownShape, span, "an input must have a known rank");
      PrimExprs shape;
      for (const Dimension& dimension : *input.shape) {
        if (dimension.value && *dimension.value >= 0) {
          shape.emplace_back(*dimension.value);
        } else if (dimension.name.empty() || dimension.name == "?") {
          shape.push_back(prim_var(strf("{}_dim{}", input.name, shape.size())));
        } else {
          shape.push_back(symbols.try_emplace(dimension.name, prim_var(dimension.name)).first->second);
        }
      }
      try {
        define(input.name,
               params.emplace_back(make_var(input.name, tensor_type(shape, dtype_of(input.data_type)), false, span)));
      } catch (Error& error) {
        throw error.locate(span);
      }
    }
    return params;
  }

  void define(const std::string& name, const Expr& value) {
    if (!scopes_.back().values.emplace(name, value).second)
      throw Error(codes::kInvalidModel, {}, "'{}' is defined twice", name);
  }

  Expr value(const std::string& name) {
    for (Scope& scope : reversed(scopes_)) {
      if (const Expr* known = find_in(scope.values, name)) return *known;
      if (const auto* stored = find_in(scope.initializers, name))
        return scope.values[name] = make_constant(tensors_.read(**stored));
    }
    throw Error(codes::kInvalidModel, {}, "'{}' is used, but nothing before it defines it", name);
  }

  /// Gives the outputs of `graph`, whose scope is the innermost.
  Exprs translate(const Graph& graph, GraphBuilder& builder) {
    for (const Node& node : graph.nodes) {
      const Span span = Span::named(strf("{}: node {} ({})", path_, label(node, graph), node.op_type));
      try {
        builder.set_origin(span, node.outputs.empty() ? "" : node.outputs[0]);
        translate(node, builder);
      } catch (Error& error) {
        throw error.locate(span);
      }
    }
    return mapped(graph.outputs, [&](const ValueInfo& output) { return value(output.name); });
  }

  void translate(const Node& node, GraphBuilder& graph) {
    Exprs inputs = mapped(node.inputs, [&](const std::string& name) { return name.empty() ? Expr() : value(name); });
    NodeContext context(node, opset_of(node), std::move(inputs), graph, tensors_, [&](const Graph& inner) {
      scopes_.emplace_back(inner);
      Exprs results = translate(inner, graph);
      scopes_.pop_back();
      return results;
    });
    const Exprs outputs = find_translator(node.domain, node.op_type, opset_of(node))->translate(context);
    context.require_attributes_read();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!context.wants_output(i)) continue;
      if (i >= outputs.size()) throw Error(codes::kUnsupported, {}, "output {} is not supported", i);
      define(node.outputs[i], outputs[i]);
    }
  }

  const Model& model_;
  const std::string& path_;
  TensorReader tensors_;
  std::vector<Scope> scopes_;
};

}  // namespace
}  // namespace onnx

Module import_onnx(const Bytes& content, const std::string& path) {
  try {
    Module module;
    module.functions["main"] = onnx::Importer(onnx::read_model(content), path).run();
    return module;
  } catch (Error& error) {
    throw error.locate(Span::named(path));
  }
}

}  // namespace relaxc
