#include <algorithm>
#include <cctype>
#include <chrono>
#include <ctime>
#include <ostream>
#include <thread>

#include "cli/call.h"
#include "cli/difference.h"
#include "cli/peer.h"
#include "cli/timing.h"
#include "llm/import.h"
#include "support/codes.h"
#include "support/containers.h"
#include "support/file.h"
#include "support/printable.h"

namespace relaxc::cli {
namespace {

/// The engines take turns, so that a change in the machine's load falls on both.
constexpr int kTurns = 5;
constexpr double kSecondsInTurn = 0.2;

/// As a POSIX shell reads it back.
std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || contains(std::string_view("+,-./:=_"), c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  return "'" + join(split(word, '\''), "'\\''") + "'";
}

/// After a call, an engine's workers spin for a while, on the cores that the other engine is about to need.
void wait_for_workers_to_sleep() {
  // The time of other threads is accounted at the scheduler's ticks, so a nap spans several.
  constexpr auto kNap = std::chrono::milliseconds(20);
  constexpr std::clock_t kIdleInNap = CLOCKS_PER_SEC / 1000;
  constexpr int kMostNaps = 100;
  for (int nap = 0; nap < kMostNaps; ++nap) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(kNap);
    if (std::clock() - before < kIdleInNap) return;
  }
}

void take_turn(Timings& times, FunctionRef<void()> call) {
  wait_for_workers_to_sleep();
  for (double spent = 0; spent < kSecondsInTurn;) spent += times.measure(call);
}

/// A sequence is compared item by item.
void print_difference(const std::string& name, const Value& ours, const Value& theirs, std::ostream& out) {
  const auto* items = ours.as<Values>();
  if (!items || items->empty() || !theirs.as<Values>() || theirs.tuple().size() != items->size()) {
    out << printable(name) << ": " << difference_text(ours, theirs) << '\n';
    return;
  }
  for (size_t i = 0; i < items->size(); ++i)
    print_difference(strf("{}_{}", name, i), (*items)[i], theirs.tuple()[i], out);
}

}  // namespace

int CompareCommand::run(const Console& console) const {
  if (const Bytes content = is_meant_as_language_model(file) ? Bytes() : read_file(file);
      is_meant_as_artifact(content, file) || !is_meant_as_onnx(content, file)) {
    throw Error(codes::kInvalidArgument, Span::named(file), "this is not an ONNX model, so ONNX Runtime cannot run it")
        .help("give `compare` the `.onnx` file; `relaxc bench` times TVMScript and artifacts");
  }
  if (!peer) {
    throw Error(codes::kUnsupported, {}, "ONNX Runtime is a Python package, which this native command cannot load")
        .help("with the Python packages `relaxc` and `onnxruntime` installed, run: python -m relaxc {}",
              join(mapped(command_line, shell_word), " "));
  }
  const std::string peer_name = peer->open();
  const PreparedCall call(*this, console);
  const int thread_count = call.executable->threads();
  const Value ours = call();
  if (!output.empty()) call.save(ours, output);
  const std::vector<std::string> inputs =
      mapped(call.function->params, [](const Parameter& param) { return param.name; });
  const Values theirs = peer->start(file, thread_count, inputs, call.args);
  const std::vector<std::string>& names = call.function->result_names;
  RELAXC_ASSERT(names.size() == theirs.size());
  for (size_t i = 0; i < names.size(); ++i)
    print_difference(names[i], names.size() == 1 ? ours : ours.tuple()[i], theirs[i], console.out);
  console.out.flush();

  Timings our_times;
  Timings their_times;
  for (int turn = 0; turn < kTurns; ++turn) {
    take_turn(our_times, [&] { call(); });
    take_turn(their_times, [&] { peer->repeat(); });
  }
  console.out << strf("\nrelaxc{}: {}\n{}: {}\nspeed-up: {:.2f}x\n",
                      compiling.quantize ? ", " + *compiling.quantize : "", our_times.summary(thread_count), peer_name,
                      their_times.summary(thread_count), their_times.median() / our_times.median());
  return kSuccess;
}

}  // namespace relaxc::cli
