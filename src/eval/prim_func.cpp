#include "eval/prim_func.h"

#include "eval/scalar_machine.h"
#include "support/cancellation.h"
#include "support/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

/// One run of a PrimFunc.
class Run {
 public:
  Value call(const PrimFuncNode& func, std::string_view name, Arguments args) {
    if (args.size() != func.params.size()) {
      throw Error(codes::kArgumentCount, {}, "`{}` takes {}, but is given {}", name,
                  counted(func.params.size(), "argument"), args.size());
    }
    for (size_t i = 0; i < args.size(); ++i) {
      const PrimVar& var = func.params[i].var;
      var->dtype.is_handle() ? machine_.bind_handle(var, args[i]) : machine_.bind(var, args[i].scalar());
    }
    // An extent may mention a variable that only a later parameter defines.
    std::vector<BufferView> views(args.size());
    PrimExprs defined;
    for (size_t i = 0; i < args.size(); ++i) {
      const Buffer& buffer = func.params[i].buffer;
      if (!buffer) continue;
      views[i] = view_of(args[i].tensor(), buffer, name);
      machine_.bind_handle(buffer->data, args[i]);
      define_layout(buffer, views[i], defined);
    }
    for (size_t i = 0; i < args.size(); ++i) {
      if (func.params[i].buffer) declare_matched(func.params[i].buffer, std::move(views[i]));
    }
    run(func.body);
    return func.result_dtype.is_void() ? Value(Values()) : Value(result_.cast(func.result_dtype));
  }

 private:
  /// How a statement ends.
  enum class Flow : uint8_t { kNext, kBreak, kContinue, kReturn };

  static BufferView view_of(const Tensor& tensor, const Buffer& buffer, std::string_view function) {
    if (tensor.dtype != buffer->dtype || tensor.shape.size() != buffer->shape.size()) {
      throw Error(tensor.dtype != buffer->dtype ? codes::kDTypeMismatch : codes::kRankMismatch, {},
                  "`{}` of `{}` must be {} with shape {}, but is {}", buffer->name, function, buffer->dtype,
                  tuple_text(buffer->shape), describe(tensor));
    }
    BufferView view{tensor.bytes, {tensor.shape.begin(), tensor.shape.end()}, Ints(tensor.shape.size(), 1)};
    for (size_t axis = view.extents.size(); axis-- > 1;)
      view.strides[axis - 1] = view.strides[axis] * view.extents[axis];
    return view;
  }

  /// Gives a value to each variable that stands alone in the layout of `buffer` and has none, and lists those.
  void define_layout(const Buffer& buffer, const BufferView& view, PrimExprs& defined) {
    const auto define = [&](const PrimExpr& part, int64_t value) {
      if (part && part.is_var() && !machine_.is_bound(part))
        machine_.bind(defined.emplace_back(part), Scalar{kInt64, value});
    };
    for (size_t axis = 0; axis < buffer->shape.size(); ++axis) define(buffer->shape[axis], view.extents[axis]);
    for (size_t axis = 0; axis < buffer->strides.size(); ++axis) define(buffer->strides[axis], view.strides[axis]);
    define(buffer->elem_offset, view.offset);
  }

  void declare_matched(const Buffer& buffer, BufferView view) {
    const auto numbers = [&](const PrimExprs& exprs) {
      return mapped(exprs, [&](const PrimExpr& expr) { return machine_.integer(expr); });
    };
    if (const Ints wanted = numbers(buffer->shape); wanted != view.extents) {
      throw Error(codes::kShapeMismatch, {}, "`{}` must have the shape {}, but has {}", buffer->name,
                  tuple_text(wanted), tuple_text(view.extents));
    }
    const Ints strides = numbers(buffer->strides);
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      if (strides[axis] == view.strides[axis] || view.extents[axis] <= 1) continue;
      throw Error(codes::kShapeMismatch, {}, "`{}` must have the strides {}, but has {}", buffer->name,
                  tuple_text(strides), tuple_text(view.strides));
    }
    machine_.declare(buffer, std::move(view));
  }

  void declare_sub_buffer(const SubBuffer& part, PrimExprs& defined) {
    const BufferView& source = machine_.view(part.source.buffer);
    const std::vector<IndexRange>& ranges = part.source.ranges;
    BufferView view{.memory = source.memory, .offset = source.offset};
    for (size_t axis = 0; axis < ranges.size(); ++axis) {
      const int64_t first = machine_.integer(ranges[axis].min);
      const int64_t extent = machine_.integer(ranges[axis].extent);
      if (first < 0 || extent < 0 || first > source.extents[axis] - extent) {
        throw Error(codes::kIndexOutOfRange, {}, "{}:{} is out of range for axis {} of `{}`, whose shape is {}", first,
                    first + extent, axis, part.source.buffer->name, tuple_text(source.extents));
      }
      view.offset += first * source.strides[axis];
      if (axis + part.buffer->shape.size() < ranges.size()) continue;
      view.extents.push_back(extent);
      view.strides.push_back(source.strides[axis]);
    }
    // With no variable to hold the offset, `data` itself points to the first element.
    const bool names_offset = part.buffer->elem_offset && part.buffer->elem_offset.is_var();
    const size_t skipped = names_offset ? 0 : std::min(view.offset * part.buffer->dtype.size(), view.memory.size());
    if (part.buffer->data != part.source.buffer->data) {
      machine_.bind_handle(part.buffer->data, view.memory.slice(skipped, view.memory.size() - skipped));
    }
    define_layout(part.buffer, view, defined);
    declare_matched(part.buffer, std::move(view));
  }

  Flow run(const Body& body) {
    stop_if_asked();
    for (const Stmt& stmt : body) {
      try {
        if (const Flow flow = run(stmt); flow != Flow::kNext) return flow;
      } catch (Error& error) {
        throw error.locate(stmt->span);
      }
    }
    return Flow::kNext;
  }

  Flow run(const Stmt& stmt) {
    switch (stmt->kind) {
      case StmtKind::kStore: {
        const auto& write = stmt->to<StoreStmt>();
        machine_.store(write.buffer, write.indices, write.value, write.mask);
        break;
      }
      case StmtKind::kLet: machine_.bind(stmt->to<LetStmt>().var, stmt->to<LetStmt>().value); break;
      case StmtKind::kBuffer: {
        const auto& definition = stmt->to<BufferStmt>();
        definition.allocates ? machine_.allocate(definition.buffer) : machine_.declare(definition.buffer);
        break;
      }
      case StmtKind::kEvaluate: {
        const PrimExpr& value = stmt->to<EvaluateStmt>().value;
        for (int lane = 0; lane < value->dtype.lanes; ++lane) machine_.evaluate(value, lane);
        break;
      }
      case StmtKind::kAssert:
        if (machine_.holds(stmt->to<AssertStmt>().condition)) break;
        throw Error(codes::kAssertionFailed, {}, "{}", stmt->to<AssertStmt>().message);
      case StmtKind::kFor: return run_loop(stmt->to<ForStmt>());
      case StmtKind::kWhile: return run_while(stmt->to<WhileStmt>());
      case StmtKind::kIf: {
        const auto& branch = stmt->to<IfStmt>();
        return run(machine_.holds(branch.condition) ? branch.then_body : branch.else_body);
      }
      case StmtKind::kAttr:
        if (stmt->to<AttrStmt>().thread_var) throw Error(codes::kUnsupported, {}, "GPU threads cannot run on a CPU");
        return run(stmt->to<AttrStmt>().body);
      case StmtKind::kBlock: return run_block(stmt->to<BlockStmt>());
      case StmtKind::kJump: return jump(stmt->to<JumpStmt>());
    }
    return Flow::kNext;
  }

  Flow run_loop(const ForStmt& loop) {
    const int64_t first = machine_.integer(loop.min);
    const int64_t extent = machine_.integer(loop.extent);
    const int64_t step = loop.step ? machine_.integer(loop.step) : 1;
    if (step <= 0) throw Error(codes::kInvalidArgument, {}, "the step of a loop must be positive, but is {}", step);
    for (int64_t done = 0; done < extent; done += std::min(step, extent - done)) {
      machine_.bind(loop.var, Scalar::of(loop.var->dtype, first + done));
      const Flow flow = run(loop.body);
      if (flow == Flow::kReturn) return flow;
      if (flow == Flow::kBreak) break;
    }
    return Flow::kNext;
  }

  Flow run_while(const WhileStmt& loop) {
    while (machine_.holds(loop.condition)) {
      const Flow flow = run(loop.body);
      if (flow == Flow::kReturn) return flow;
      if (flow == Flow::kBreak) break;
    }
    return Flow::kNext;
  }

  Flow run_block(const BlockStmt& block) {
    if (block.predicate && !machine_.holds(block.predicate)) return Flow::kNext;
    bool is_first = block.init.has_value();
    for (const BlockAxis& axis : block.axes) {
      const Scalar value = machine_.evaluate(axis.value);
      machine_.bind(axis.var, value);
      is_first = is_first && (axis.kind != AxisKind::kReduce || value.integer == machine_.integer(axis.domain.min));
    }
    for (const Buffer& buffer : block.allocations) machine_.allocate(buffer);
    PrimExprs defined;
    for (const SubBuffer& part : block.sub_buffers) declare_sub_buffer(part, defined);
    Flow flow = block.init && is_first ? run(*block.init) : Flow::kNext;
    if (flow == Flow::kNext) flow = run(block.body);
    for (const PrimVar& var : defined) machine_.unbind(var);
    return flow;
  }

  Flow jump(const JumpStmt& stmt) {
    if (stmt.value) result_ = machine_.evaluate(stmt.value);
    if (stmt.target == JumpStmt::Target::kReturn) return Flow::kReturn;
    return stmt.target == JumpStmt::Target::kBreak ? Flow::kBreak : Flow::kContinue;
  }

  ScalarMachine machine_;
  Scalar result_{kInt64};
};

}  // namespace

Value run_prim_func(const PrimFuncNode& func, std::string_view name, Arguments args) {
  return Run().call(func, name, args);
}

}  // namespace relaxc
