// What `te` and `tir.Schedule` are made of.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "ir_casters.h"
#include "primitives/primitives.h"
#include "support/containers.h"
#include "transform/tensor_expr.h"

namespace relaxc::python {
namespace {

using Prims = std::vector<Prim>;
using Buffers = std::vector<Buffer>;
using primitives::Draft;

PrimExprs exprs_of(const Prims& prims) {
  return mapped(prims, [](const Prim& prim) { return prim.expr; });
}
Prims prims_of(const PrimExprs& exprs) {
  return mapped(exprs, [](const PrimExpr& expr) { return Prim{expr}; });
}

void bind_tensor_exprs(nb::module_& module) {
  nb::enum_<Reducer>(module, "Reducer")
      .value("SUM", Reducer::kSum)
      .value("PRODUCT", Reducer::kProduct)
      .value("MIN", Reducer::kMin)
      .value("MAX", Reducer::kMax);
  module.def("reduced_tensor", [](const std::string& name, const Prims& shape, const Prims& indices, Reducer reducer,
                                  const std::vector<std::tuple<Prim, Prim, Prim>>& axes, const Prim& term) {
    const auto as_axis = [](const auto& axis) {
      const auto& [var, min, extent] = axis;
      return ReductionAxis{var.expr, {min.expr, extent.expr}};
    };
    return reduced_tensor(name, exprs_of(shape), exprs_of(indices), reducer, mapped(axes, as_axis), term.expr);
  });
  module.def("operator_results", operator_results);
  module.def("function_of", [](const std::vector<std::variant<Buffer, Prim>>& params) {
    return function_of(mapped(params, [](const auto& param) -> std::variant<Buffer, PrimVar> {
      if (const auto* scalar = std::get_if<Prim>(&param)) return scalar->expr;
      return std::get<Buffer>(param);
    }));
  });
  module.def("kernel_of", [](const Buffers& inputs, const Buffers& outputs) {
    const Kernel kernel = kernel_of(inputs, outputs);
    return std::pair(kernel.func, prims_of(kernel.scalars));
  });
}

void bind_drafts(nb::module_& module) {
  using namespace primitives;
  using namespace nb::literals;
  using Name = const std::string&;
  nb::class_<Draft>(module, "Draft")
      .def(nb::init<const PrimFunc&>())
      .def("copy", [](const Draft& draft) { return draft; })
      .def("finish",
           [](const Draft& draft) {
             require_marks_hold(draft);
             return draft.finish();
           })
      .def("is_ambiguous", [](const Draft& draft, Name block) { return draft.ambiguous_names.contains(block); })
      .def("block",
           [](const Draft& draft, Name block) { return meta_to_python(box(BlockOnly{draft.path_of(block).back()})); })
      .def("loop", [](const Draft& draft,
                      const Prim& loop) { return meta_to_python(box(Body{draft.path_of(loop.expr).back()})); })
      .def(
          "blocks_in",
          [](const Draft& draft, const Prim& loop) {
            std::vector<std::string> names;
            const auto collect = [&](const auto& self, const Body& body) -> void {
              for (const Stmt& stmt : body) {
                if (stmt->is<BlockStmt>()) names.push_back(stmt->to<BlockStmt>().name);
                if (stmt->is<ForStmt>()) self(self, stmt->to<ForStmt>().body);
              }
            };
            collect(collect, loop.expr ? Body{draft.path_of(loop.expr).back()} : draft.body);
            return names;
          },
          "loop"_a.none())
      .def("loops_of",
           [](const Draft& draft, Name block) {
             const Path path = draft.path_of(block);
             return mapped(loops_in(path), [](const ForStmt* loop) { return Prim{loop->var}; });
           })
      .def("split", [](Draft& draft, const Prim& loop,
                       const Prims& factors) { return prims_of(split(draft, loop.expr, exprs_of(factors))); })
      .def("fuse", [](Draft& draft, const Prims& loops) { return Prim{fuse(draft, exprs_of(loops))}; })
      .def("reorder", [](Draft& draft, const Prims& loops) { reorder(draft, exprs_of(loops)); })
      .def("mark",
           [](Draft& draft, const Prim& loop, uint8_t kind) { mark(draft, loop.expr, static_cast<LoopKind>(kind)); })
      .def("compute_at", [](Draft& draft, Name block, const Prim& loop) { compute_at(draft, block, loop.expr); })
      .def("reverse_compute_at",
           [](Draft& draft, Name block, const Prim& loop) { reverse_compute_at(draft, block, loop.expr); })
      .def("compute_inline", compute_inline)
      .def("reverse_compute_inline", reverse_compute_inline)
      .def("decompose_reduction",
           [](Draft& draft, Name block, const Prim& loop) { return decompose_reduction(draft, block, loop.expr); })
      .def("rfactor", [](Draft& draft, const Prim& loop, int64_t axis) { return rfactor(draft, loop.expr, axis); })
      .def("cache_read", cache_read)
      .def("cache_write", cache_write)
      .def(
          "transform_layout",
          [](Draft& draft, const Buffer& buffer, const Prims& from, const Prims& to, const Prim& padding) {
            IndexMap map;
            map.inputs = exprs_of(from);
            map.outputs = exprs_of(to);
            transform_layout(draft, buffer, map, padding.expr);
          },
          "buffer"_a, "indices"_a, "new_indices"_a, "padding"_a.none());
}

}  // namespace

void bind_kernels(nb::module_& module) {
  bind_tensor_exprs(module);
  bind_drafts(module);
}

}  // namespace relaxc::python
