#include "runtime/state.h"

#include "runtime/codes.h"
#include "support/containers.h"

namespace relaxc {
namespace {

constexpr int64_t kMostSequences = 1 << 16;
constexpr int64_t kMostRows = int64_t{1} << 40;
constexpr int64_t kFirstCapacity = 256;

bool is_symbol(const Dimension& dimension) { return dimension.kind == Dimension::Kind::kSymbol; }

Tensor zeros(DType dtype, const Extents& shape) {
  return {dtype, {}, shape, Bytes::zeros(Tensor::size_in_bytes(dtype, shape))};
}

Extents with_extent(const Extents& shape, int axis, int64_t extent) {
  Extents result;
  for (const int64_t own : shape) result.push_back(std::ssize(result) == axis ? extent : own);
  return result;
}

}  // namespace

State::State(std::shared_ptr<const Executable> executable, const ProgramFunction& function, int64_t sequences,
             int64_t limit)
    : executable_(std::move(executable)),
      function_(function),
      limit_(limit == 0 ? kMostRows : std::min(limit, kMostRows)) {
  if (sequences < 1 || sequences > kMostSequences)
    throw Error(codes::kInvalidArgument, {}, "a state has from 1 to {} sequences, not {}", kMostSequences, sequences);
  if (limit < 0) throw Error(codes::kInvalidArgument, {}, "the limit of a state cannot be {}", limit);
  lengths_.resize(sequences);
  for (const Parameter& parameter : function.params) {
    if (parameter.tied_result < 0) parameters_.push_back(parameter);
    if (parameter.tied_result >= 0) held_.push_back(held_for(parameter));
  }
  if (!held_.empty()) return;
  throw Error(codes::kInvalidArgument, {}, "`{}` has no state", function.name)
      .help("name the parameters that are state when compiling it");
}

State::Held State::held_for(const Parameter& parameter) {
  const int axis = parameter.updated_axis;
  const std::vector<Dimension> declared = parameter.shape.value_or(std::vector<Dimension>());
  const auto refusal = [&] {
    return Error(codes::kInvalidArgument, {}, "a state of {} cannot hold `{}`, which is {}",
                 counted(lengths_.size(), "sequence"), parameter.name, parameter.type)
        .help(
            "its first axis counts the sequences, unless it is the one that is updated, and only those two can have "
            "symbols; `--dim` or `dims=` fixes others when compiling");
  };
  if (axis < 0) {
    throw Error(codes::kInvalidArgument, {}, "a state cannot hold `{}`, which has no axis along which it fills",
                parameter.name)
        .help("call the function with a tensor for it, which is updated in place");
  }
  if (parameter.kind != Parameter::Kind::kTensor || parameter.dtype.is_void() || axis >= std::ssize(declared))
    throw refusal();
  const int64_t sequences = std::ssize(lengths_);
  Extents shape;
  for (const Dimension& dimension : declared) {
    const bool is_updated = std::ssize(shape) == axis;
    if (dimension.kind != Dimension::Kind::kConstant && !(is_symbol(dimension) && (is_updated || shape.size() == 0)))
      throw refusal();
    if (is_updated && !is_symbol(dimension)) limit_ = std::min(limit_, dimension.value);
    shape.push_back(is_symbol(dimension) ? (is_updated ? 0 : sequences) : dimension.value);
  }
  const bool is_batched = axis > 0 && shape[0] == sequences;
  if (sequences > 1 && !is_batched) throw refusal();
  return {&parameter, zeros(parameter.dtype, shape), is_batched};
}

State::State(const State& other)
    : executable_(other.executable_), function_(other.function_), parameters_(other.parameters_), limit_(other.limit_) {
  const auto locked = other.lock();
  lengths_ = other.lengths_;
  capacity_ = other.capacity_;
  for (const Held& held : other.held_) {
    held_.push_back({held.parameter, zeros(held.tensor.dtype, held.tensor.shape), held.is_batched});
    copy_rows(held, held_.back().tensor);
  }
}

std::unique_lock<std::mutex> State::lock() const {
  if (std::unique_lock locked(in_use_, std::try_to_lock); locked) return locked;
  throw Error(codes::kInvalidArgument, {}, "the state is in use by another call")
      .help("give each thread a state of its own");
}

std::vector<int64_t> State::lengths() const {
  const auto locked = lock();
  return lengths_;
}

void State::require_sequences(int64_t first, int64_t count) const {
  if (first >= 0 && count >= 1 && first <= std::ssize(lengths_) - count) return;
  throw Error(codes::kIndexOutOfRange, {}, "the state has {}, not {} from number {} on",
              counted(lengths_.size(), "sequence"), count, first);
}

void State::truncate(int64_t sequence, int64_t length) {
  const auto locked = lock();
  require_sequences(sequence, 1);
  if (length < 0 || length > lengths_[sequence])
    throw Error(codes::kIndexOutOfRange, {}, "a sequence of length {} cannot be cut to {}", lengths_[sequence], length);
  lengths_[sequence] = length;
}

void State::copy_rows(const Held& from, const Tensor& to) const {
  const int axis = from.parameter->updated_axis;
  const Extents& shape = from.tensor.shape;
  const int64_t lines = Extents(std::span(shape.begin(), axis)).volume();
  const size_t row = Tensor::size_in_bytes(to.dtype, Extents(std::span(shape.begin() + axis + 1, shape.end())));
  for (int64_t line = 0; line < lines; ++line) {
    const int64_t length = lengths_[line / (lines / std::ssize(lengths_))];
    std::copy_n(from.tensor.bytes.data() + line * shape[axis] * row, length * row,
                to.bytes.data() + line * to.shape[axis] * row);
  }
}

void State::reserve(int64_t rows) {
  if (rows <= capacity_) return;
  const int64_t capacity = std::min(std::max({rows, 2 * capacity_, kFirstCapacity}), limit_);
  // Only this can fail, and it takes no memory yet.
  const std::vector<Tensor> grown = mapped(held_, [&](const Held& held) {
    const int axis = held.parameter->updated_axis;
    const bool grows = is_symbol(held.parameter->shape.value()[axis]);
    return grows ? zeros(held.tensor.dtype, with_extent(held.tensor.shape, axis, capacity)) : held.tensor;
  });
  for (size_t i = 0; i < held_.size(); ++i) {
    if (!grown[i].bytes.shares_owner_with(held_[i].tensor.bytes)) copy_rows(held_[i], grown[i]);
    held_[i].tensor = grown[i];
  }
  capacity_ = capacity;
}

Value State::append(std::span<const int64_t> counts, Arguments args, int64_t first) {
  const auto locked = lock();
  const int64_t sequences = std::ssize(counts);
  require_sequences(first, sequences);
  if (args.size() != parameters_.size()) {
    throw Error(codes::kArgumentCount, {}, "besides its state `{}` takes {} ({}), but is given {}", function_.name,
                counted(parameters_.size(), "argument"),
                join(mapped(parameters_, [](const Parameter& p) { return p.name; })), args.size());
  }
  const auto [fewest, most] = std::ranges::minmax(counts);
  if (fewest < 0) throw Error(codes::kInvalidArgument, {}, "a call cannot add {} rows", fewest);
  const std::span lengths = std::span(lengths_).subspan(first, sequences);
  const int64_t longest = std::ranges::max(lengths);
  if (most > limit_ - longest)
    throw Error(codes::kContextFull, {}, "the state holds {} of at most {} rows, and has no room for {} more", longest,
                limit_, most);
  reserve(longest + most);

  auto given = args.begin();
  auto held = held_.begin();
  args_.clear();
  for (const Parameter& parameter : function_.params) {
    if (parameter.tied_result < 0) {
      args_.push_back(*given++);
      continue;
    }
    Tensor part = held->tensor;
    if (held++->is_batched) {
      const size_t each = part.bytes.size() / lengths_.size();
      part = {part.dtype, {}, with_extent(part.shape, 0, sequences), part.bytes.slice(first * each, sequences * each)};
    }
    args_.emplace_back(std::move(part));
  }
  const Value all = executable_->call(function_, args_);
  args_.clear();
  const Arguments results = all.as<Values>() ? Arguments(all.tuple()) : Arguments(&all, 1);
  Values others;
  for (int32_t i = 0; i < std::ssize(results); ++i) {
    if (std::ranges::none_of(held_, [&](const Held& own) { return own.parameter->tied_result == i; }))
      others.push_back(results[i]);
  }
  Value result = others.size() == 1 ? others[0] : Value(std::move(others));
  for (int64_t i = 0; i < sequences; ++i) lengths[i] += counts[i];
  return result;
}

}  // namespace relaxc
