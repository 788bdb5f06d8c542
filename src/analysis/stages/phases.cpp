#include "analysis/stages/phases.h"

#include <unordered_set>

#include "analysis/stages/find_stages.h"
#include "analysis/stages/private_scalars.h"
#include "arith/analyzer.h"
#include "arith/build.h"
#include "ir/stmt_traverse.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// The memory that a statement touches, by the variables that hold it.
struct Footprint {
  explicit Footprint(const Stmt& stmt) {
    walk({stmt}, [&](const Stmt& s) {
      if (const auto* write = s->as<StoreStmt>()) written.insert(write->buffer->data);
    });
    walk_exprs({stmt}, [&](const PrimExpr& e) {
      const PrimVar data = e->buffer ? e->buffer->data : e;
      if (data.is_var() && data->dtype.is_handle() && !written.contains(data)) only_read.insert(data);
    });
  }

  PrimVarSet written;
  PrimVarSet only_read;
};

bool has_axes(const Phases& phases) {
  return std::ranges::any_of(phases, [](const Phase& phase) {
    const auto* found = std::get_if<Stages>(&phase.what);
    return found ? std::ranges::any_of(found->stages, [](const Stage& stage) { return !stage.axes.empty(); })
                 : std::holds_alternative<Sequential>(phase.what);
  });
}

class PhaseFinder {
 public:
  explicit PhaseFinder(const PrimFuncNode& func) : func_(func) {}

  Phases find(const Body& body) const {
    if (std::optional<Stages> whole = find_stages(func_, body)) return {{std::move(*whole)}};
    const std::vector<Part> parts = cut(body);
    // Memory that one run alone uses is its own, and can be merged away.
    std::unordered_map<PrimVar, std::unordered_set<const Part*>> users;
    for (const Part& part : parts) {
      for (const PrimVar& data : part.touched) users[data].insert(&part);
    }
    std::unordered_map<const Part*, Body> owned;
    Phases phases;
    for (const Part& part : parts) {
      for (const Stmt& allocation : part.allocations) {
        const auto& own_users = users[allocation->to<BufferStmt>().buffer->data];
        if (own_users.size() == 1 && (*own_users.begin())->is_run) {
          owned[*own_users.begin()].push_back(allocation);
        } else {
          phases.push_back({allocation});
        }
      }
      const Body all = concatenated(owned[&part], part.statements);
      if (std::optional<Stages> found = part.is_run ? find_stages(func_, all) : std::nullopt) {
        phases.push_back({std::move(*found)});
      } else {
        for (const Stmt& stmt : all) phases.push_back(alone(stmt));
      }
    }
    return phases;
  }

 private:
  /// One statement, or a *run* of those that are stages.
  struct Part {
    /// They come before it, or among its statements.
    Body allocations;
    Body statements;
    bool is_run = false;
    PrimVarSet touched;
  };

  static bool is_definition(const Stmt& stmt) { return stmt->is<LetStmt>() || stmt->is<BufferStmt>(); }

  /// A run ends where something that it has read is written over.
  std::vector<Part> cut(const Body& body) const {
    std::vector<Part> parts(1);
    PrimVarSet read;
    for (const Stmt& stmt : body) {
      if (stmt->is<BufferStmt>()) {
        if (!parts.back().is_run && !parts.back().statements.empty()) parts.emplace_back();
        parts.back().allocations.push_back(stmt);
        continue;
      }
      const Footprint own(stmt);
      const bool is_stages = !is_definition(stmt) && find_stages(func_, {stmt});
      const bool overwrites =
          std::ranges::any_of(own.written, [&](const PrimVar& data) { return read.contains(data); });
      if (!parts.back().statements.empty() && !(parts.back().is_run && is_stages && !overwrites)) parts.emplace_back();
      Part& part = parts.back();
      if (part.statements.empty()) read.clear();
      part.statements.push_back(stmt);
      part.is_run = is_stages;
      part.touched.insert(own.written.begin(), own.written.end());
      part.touched.insert(own.only_read.begin(), own.only_read.end());
      read.insert(own.only_read.begin(), own.only_read.end());
    }
    return parts;
  }

  Phase alone(const Stmt& stmt) const {
    const auto* nest = stmt->as<ForStmt>();
    if (!nest) return {stmt};
    if (std::optional<Stages> found = find_stages(func_, {stmt})) return {std::move(*found)};
    bool jumps = false;
    walk(nest->body, [&](const Stmt& inner) { jumps |= inner->is<JumpStmt>(); });
    if (jumps || nest->step || !is_index_dtype(nest->var->dtype) || has_load(nest->min + nest->extent) ||
        has_independent_iterations(*nest))
      return {stmt};
    const Axis axis{prim_var(nest->var->text), cast(kInt64, nest->extent)};
    Phases phases = find(instantiate(nest->body, {{nest->var, cast(nest->var->dtype, nest->min + axis.var)}}));
    return has_axes(phases) ? Phase{Sequential{axis, std::move(phases)}} : Phase{stmt};
  }

  const PrimFuncNode& func_;
};

}  // namespace

Phases find_phases(const PrimFuncNode& func) { return PhaseFinder(func).find(with_private_scalars(func.body)); }

bool has_independent_iterations(const ForStmt& nest) {
  std::unordered_set<Buffer> own;
  std::unordered_map<Buffer, std::vector<PrimExprs>> written;
  bool is_simple = true;
  walk(nest.body, [&](const Stmt& stmt) {
    is_simple &= !stmt->is<JumpStmt>() && !stmt->is<AttrStmt>();
    if (const auto* definition = stmt->as<BufferStmt>()) own.insert(definition->buffer);
    if (const auto* write = stmt->as<StoreStmt>(); write && !own.contains(write->buffer))
      written[write->buffer].push_back(write->indices);
  });
  walk_exprs(nest.body, [&](const PrimExpr& expr) {
    is_simple &= !is_opaque_call(expr);
    if (written.contains(expr->buffer)) written[expr->buffer].push_back(expr->indices());
  });
  return is_simple && std::ranges::all_of(written, [&](const auto& entry) {
           const std::vector<PrimExprs>& accesses = entry.second;
           const int position = index_of(accesses[0], nest.var);
           return position >= 0 &&
                  std::ranges::all_of(accesses, [&](const PrimExprs& i) { return i[position] == nest.var; });
         });
}

}  // namespace relaxc
