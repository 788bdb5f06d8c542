#include "onnx/import.h"

#include <map>
#include <unordered_map>

#include "arith/build.h"
#include "onnx/translators.h"
#include "support/containers.h"

namespace relaxc {
namespace onnx {
namespace {

class Importer {
 public:
  Importer(const Model& model, const std::string& path) : model_(model), path_(path), tensors_(path) {
    for (const StoredTensor& initializer : model.graph.initializers) initializers_[initializer.name] = &initializer;
  }

  Function run() {
    require_supported_operators();
    GraphBuilder graph(parameters());
    for (const Node& node : model_.graph.nodes) {
      const Span span = Span::named(strf("{}: node {} ({})", path_, label(node), node.op_type));
      try {
        graph.set_origin(span, node.outputs.empty() ? "" : node.outputs[0]);
        translate(node, graph);
      } catch (Error& error) {
        throw error.locate(span);
      }
    }
    const auto names = mapped(model_.graph.outputs, [](const ValueInfo& output) { return output.name; });
    graph.set_origin(Span::named(path_), "");
    return graph.finish(mapped(names, [&](const std::string& name) { return value(name); }),
                        {{std::string(attr::kGlobalSymbol), "main"}, {std::string(attr::kResultNames), names}});
  }

 private:
  /// Its name, or its position if it has none.
  std::string label(const Node& node) const {
    return node.name.empty() ? strf("#{}", &node - model_.graph.nodes.data()) : strf("'{}'", node.name);
  }

  int64_t opset_of(const Node& node) const {
    const int64_t* version = find_in(model_.opsets, node.domain);
    return version ? *version : 0;
  }

  void require_supported_operators() const {
    static constexpr size_t kMostNames = 3;
    std::map<std::string, std::vector<std::string>> missing;
    for (const Node& node : model_.graph.nodes) {
      if (find_translator(node.domain, node.op_type, opset_of(node))) continue;
      const std::string domain = node.domain.empty() ? "" : node.domain + ".";
      missing[strf("{}{} in opset {}", domain, node.op_type, opset_of(node))].push_back(label(node));
    }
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
      if (initializers_.contains(input.name)) continue;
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
    if (!values_.emplace(name, value).second) throw Error(codes::kInvalidModel, {}, "'{}' is defined twice", name);
  }

  Expr value(const std::string& name) {
    if (const Expr* known = find_in(values_, name)) return *known;
    const StoredTensor* const* stored = find_in(initializers_, name);
    if (!stored) throw Error(codes::kInvalidModel, {}, "'{}' is used, but nothing before it defines it", name);
    return values_[name] = make_constant(tensors_.read(**stored));
  }

  void translate(const Node& node, GraphBuilder& graph) {
    Exprs inputs = mapped(node.inputs, [&](const std::string& name) { return name.empty() ? Expr() : value(name); });
    NodeContext context(node, opset_of(node), std::move(inputs), graph, tensors_);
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
  std::unordered_map<std::string, const StoredTensor*> initializers_;
  std::unordered_map<std::string, Expr> values_;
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
