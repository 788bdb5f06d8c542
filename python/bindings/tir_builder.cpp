// What `script.ir_builder.tir` is made of.

#include "script/read/tir_builder.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arith/build.h"
#include "ir_casters.h"
#include "script/codes.h"
#include "support/containers.h"

namespace relaxc::python {
namespace {

/// Stands where the parser would, while Python calls the functions of `T` itself.
struct HandBuilder final : script::FunctionReader {
  Meta expand(const script::Node& /*body*/) override {
    throw Error(codes::kMisplaced, {}, "a macro can be expanded only in a script");
  }
  script::TirBuilder* tir_builder() override { return &builder; }

  /// Opens what `T.serial`, `T.block` or the like gave, and gives the variables that it defines.
  std::vector<Prim> open(nb::handle header) {
    const Meta value = from_python(header);
    if (const auto* opener = value.as<script::Opener>()) {
      builder.open(*opener);
      return {{opener->attribute.thread_var}};
    }
    const auto* loops = value.as<script::Loops>();
    if (!loops) throw wrong_value("a loop's range, or the header of a `with`", value);
    const PrimExprs vars = mapped(loops->nest, [](const ForStmt& loop) { return prim_var("i", loop.extent->dtype); });
    builder.open(*loops, vars);
    return mapped(vars, [](const PrimVar& var) { return Prim{var}; });
  }

  script::TirBuilder builder;
};

/// Names are only hints, and this node is still being built, so nothing has seen the old one.
void rename(nb::handle object, const std::string& name) {
  const Meta value = from_python(object);
  const std::string* own = nullptr;
  if (const auto* prim = value.as<PrimExpr>(); prim && prim->is_var()) own = &(*prim)->text;
  if (const auto* buffer = value.as<Buffer>()) own = &(*buffer)->name;
  if (const auto* expr = value.as<Expr>(); expr && (*expr)->is<VarNode>()) own = &(*expr)->to<VarNode>().name;
  if (!own) throw wrong_value("a variable or a buffer", value);
  const_cast<std::string&>(*own) = name;  // NOLINT(cppcoreguidelines-pro-type-const-cast)
}

}  // namespace

void bind_tir_builder(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<HandBuilder>(module, "TirBuilder")
      .def(nb::init<>())
      .def("add_scalar", [](HandBuilder& self, const Prim& var) { self.builder.params.push_back({var.expr, {}}); })
      .def("add_buffer",
           [](HandBuilder& self, const Buffer& buffer) { self.builder.params.push_back(buffer_param(buffer)); })
      .def("emit",
           [](HandBuilder& self, nb::handle statements) {
             const Meta value = from_python(statements);
             for (const Stmt& stmt : unbox<Body>(value, "a statement")) self.builder.emit(stmt);
           })
      .def("open", &HandBuilder::open)
      .def("open_while", [](HandBuilder& self, const Prim& condition) { self.builder.open_while(condition.expr); })
      .def("open_then", [](HandBuilder& self, const Prim& condition) { self.builder.open_then(condition.expr); })
      .def("open_else", [](HandBuilder& self) { self.builder.open_else(); })
      .def("close", [](HandBuilder& self) { self.builder.close(); })
      .def("abandon", [](HandBuilder& self) { self.builder.abandon(); })
      .def("statements", [](const HandBuilder& self) { return meta_to_python(box(self.builder.statements())); })
      .def(
          "function",
          [](HandBuilder& self, nb::handle result_dtype) {
            return make_prim_func(self.builder.params, self.builder.function_body(), self.builder.attrs,
                                  to_dtype(from_python(result_dtype)));
          },
          "result_dtype"_a.none());
  module.def("build_with", [](HandBuilder* builder) { hand_reader = builder; }, "builder"_a.none());
  module.def("rename", rename);
}

}  // namespace relaxc::python
