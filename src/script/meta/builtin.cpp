#include "script/meta/builtin.h"

#include "script/codes.h"
#include "script/spelling.h"
#include "support/containers.h"

namespace relaxc::script {

void for_each_part(std::string_view text, std::string_view separator, FunctionRef<void(std::string_view)> visit) {
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    visit(text.substr(0, end));
    text.remove_prefix(std::min(end + separator.size(), text.size()));
  }
}

const Value& Bound::operator[](size_t parameter) const {
  static const Value none;
  return named[parameter] ? *named[parameter] : none;
}

Signature::Signature(std::string_view text) {
  for_each_part(text, ", ", [&](std::string_view part) {
    if (part == "**") return add_keywords();
    if (part.starts_with('*')) return add_rest();
    add(part.substr(0, part.find('=')), !part.ends_with('='));
  });
}

void Signature::add(std::string_view name, bool is_required) { parameters_.push_back({name, is_required}); }

int Signature::position_of(std::string_view keyword) const {
  for (const std::string_view spelling : {keyword, classic_keyword(keyword)}) {
    const auto found = std::ranges::find(parameters_, spelling, &Parameter::name);
    if (found != parameters_.end()) return static_cast<int>(found - parameters_.begin());
  }
  return -1;
}

Bound Signature::bind(std::string_view function, const Arguments& arguments) const {
  const Values& given = arguments.positional;
  const size_t room = positional_.value_or(parameters_.size());
  if (given.size() > room && !positional_) {
    throw Error(codes::kArgumentCount, {}, "{} takes at most {}, but is given {}", function, counted(room, "argument"),
                given.size());
  }
  Bound bound;
  bound.named.resize(parameters_.size());
  const size_t taken = std::min(room, given.size());
  for (size_t i = 0; i < taken; ++i) bound.named[i] = &given[i];
  bound.rest = std::span(given).subspan(taken);
  for (const auto& keyword : arguments.keywords) {
    const auto& [name, value] = keyword;
    const int position = position_of(name);
    if (position >= 0) {
      if (!std::exchange(bound.named[position], &value)) continue;
      throw Error(codes::kArgumentCount, {}, "{} is given `{}` twice", function, name);
    }
    if (!takes_keywords_) {
      throw Error(codes::kInvalidArgument, {}, "{} has no parameter `{}`", function, name)
          .suggest(name, mapped(parameters_, [](const Parameter& p) { return std::string(p.name); }));
    }
    bound.keywords.push_back(&keyword);
  }
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (bound.named[i] || !parameters_[i].is_required) continue;
    throw Error(codes::kArgumentCount, {}, "{} needs the argument `{}`", function, parameters_[i].name);
  }
  return bound;
}

std::optional<Value> Builtin::call(Evaluator& evaluator, const Arguments& arguments) const {
  return function(evaluator, signature.bind(name, arguments));
}

std::optional<Value> Builtin::subscript(Evaluator& evaluator, const Value& index) const {
  if (!is_type) return std::nullopt;
  const auto* several = index.as<Sequence>();
  return call(evaluator, {several && several->is_tuple ? several->items : Values{index}});
}

std::optional<Value> Namespace::attribute(Evaluator& /*evaluator*/, std::string_view member) const {
  if (const Value* value = find_in(members, member)) return *value;
  const std::optional<DType> dtype =
      name == "T" && member != "int" && member != "float" ? DType::parse(member) : std::nullopt;
  return dtype ? std::optional(make_item<ScalarType>(*dtype)) : std::nullopt;
}

std::vector<std::string> Namespace::attribute_names() const {
  std::vector<std::string> names = mapped(members, [](const auto& entry) { return std::string(entry.first); });
  std::ranges::sort(names);
  return names;
}

void Namespace::set(std::string_view path, Value value) {
  const size_t dot = path.find('.');
  Value& member = members[path.substr(0, dot)];
  if (dot == std::string_view::npos) {
    member = std::move(value);
    return;
  }
  Namespace inner =
      member.as<Namespace>() ? *member.as<Namespace>() : Namespace(strf("{}.{}", name, path.substr(0, dot)));
  inner.set(path.substr(dot + 1), std::move(value));
  member = make(std::move(inner));
}

void Namespace::define(std::string_view names, std::string_view signature, const BuiltinFunction& function) {
  define_each(names, signature, function, false);
}

void Namespace::define_type(std::string_view names, std::string_view signature, const BuiltinFunction& function) {
  define_each(names, signature, function, true);
}

void Namespace::define_each(std::string_view names, std::string_view signature, const BuiltinFunction& function,
                            bool is_type) {
  for_each_part(names, " ", [&](std::string_view path) {
    Builtin builtin(name + (name.empty() ? "" : ".") + std::string(path), Signature(signature), function);
    builtin.is_type = is_type;
    set(path, make(std::move(builtin)));
  });
}

}  // namespace relaxc::script
