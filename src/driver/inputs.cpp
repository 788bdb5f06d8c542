#include "driver/inputs.h"

#include <random>

#include "arith/build.h"
#include "ir/codes.h"
#include "ir/lattice.h"
#include "support/containers.h"

namespace relaxc {
namespace {

class Generator {
 public:
  Substitution symbols;

  Value generate(const std::string& name, const Type& type) {
    if (const auto* tuple = type->as<TupleType>()) {
      return Value(mapped(tuple->fields, [&](const Type& field) { return generate(name, field); }));
    }
    if (const auto* prim = type->as<PrimType>()) return prim->value ? value_of(prim->value) : element(prim->dtype);
    const std::optional<PrimExprs> extents = extents_of(type);
    const auto* tensor = type->as<TensorType>();
    if (!extents || (tensor && !is_computable(tensor->dtype))) {
      throw Error(codes::kInvalidArgument, {}, "`{}` cannot be generated, as it is only known to be {}", name, type)
          .help("give it with `--input {}=FILE.npy`", name);
    }
    const Extents shape = mapped(*extents, [&](const PrimExpr& extent) { return value_of(extent).integer; });
    if (!tensor) return shape;
    Tensor result = Tensor::allocate(tensor->dtype, shape);
    for (int64_t i = 0; i < result.size(); ++i) result.set(i, element(result.dtype));
    return result;
  }

 private:
  Scalar value_of(const PrimExpr& expr) const {
    const PrimExpr value = Analyzer().simplify(substitute(expr, symbols));
    if (value->kind != PrimKind::kConst)
      throw Error(codes::kInvalidArgument, {}, "`{}` has no value for these dimensions", expr);
    return value->value;
  }

  Scalar element(DType dtype) {
    const double fraction = static_cast<double>(random_()) / static_cast<double>(std::mt19937::max());
    return Scalar::of(dtype, dtype.is_float() ? 2 * fraction - 1 : std::round(fraction));
  }

  std::mt19937 random_;
};

/// A `.npy` file holds an array, which may stand for a scalar or a shape.
Value as_argument(const Tensor& array, const Type& type) {
  if (type->is<PrimType>() && array.shape.empty()) return array.get(0);
  if (!type->is<ShapeType>() || array.shape.size() != 1 || !array.dtype.is_integer()) return array;
  Extents shape;
  for (int64_t i = 0; i < array.size(); ++i) shape.push_back(array.get(i).integer);
  return shape;
}

Type type_of(const Value& value) {
  if (const auto* scalar = value.as<Scalar>()) return prim_type(prim_const(*scalar));
  if (const auto* shape = value.as<Extents>()) return shape_type({shape->begin(), shape->end()});
  return make_constant(value.tensor())->type;
}

template <class Given>
void require_known(const Given& given, const std::vector<std::string>& known, std::string_view what) {
  for (const auto& [name, value] : given) {
    if (contains(known, name)) continue;
    Error error(codes::kUndefinedName, {}, "the function has no {} `{}`", what, name);
    throw known.empty() ? std::move(error) : error.help("it has: {}", join(known));
  }
}

}  // namespace

Inputs complete_inputs(const std::vector<std::string>& names, const Types& types,
                       const std::map<std::string, Tensor>& given, const std::map<std::string, int64_t>& dims) {
  const PrimExprs symbols = definable_symbols(tuple_type(types));
  require_known(given, names, "parameter");
  require_known(dims, mapped(symbols, [](const PrimVar& symbol) { return symbol->text; }), "dimension");

  Inputs inputs{Values(names.size()), {}};
  Generator generator;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!given.contains(names[i])) continue;
    inputs.args[i] = as_argument(given.at(names[i]), types[i]);
    match_symbols(types[i], type_of(inputs.args[i]), generator.symbols);
  }
  for (const PrimVar& symbol : symbols) {
    const int64_t* chosen = find_in(dims, symbol->text);
    const auto [entry, is_new] = generator.symbols.try_emplace(symbol, prim_const(symbol->dtype, chosen ? *chosen : 1));
    if (is_new && !chosen)
      inputs.notes.push_back(strf("`{}` is taken to be 1; set it with `--dim {}=N`", symbol, symbol));
    if (chosen && !is_new && !entry->second.is_int(*chosen)) {
      throw Error(codes::kShapeMismatch, {}, "`{}` is set to {}, but the inputs make it {}", symbol, *chosen,
                  entry->second);
    }
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (!inputs.args[i].is_null()) continue;
    inputs.args[i] = generator.generate(names[i], types[i]);
    inputs.notes.push_back(strf("generated `{}`, {}", names[i], describe(inputs.args[i])));
  }
  return inputs;
}

}  // namespace relaxc
