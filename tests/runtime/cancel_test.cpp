// Stopping a call through the C API.

#include <thread>

#include "runtime/fixture.h"

namespace relaxc {
namespace {

class CancelTest : public RuntimeTest {
 protected:
  CancelTest() { EXPECT_EQ(relaxc_cancellation_create(&cancellation), 0); }
  ~CancelTest() override { relaxc_cancellation_destroy(cancellation); }

  /// The code of the call's failure, or "".
  std::string failure_of(const char* function, const std::vector<RelaxcValue>& args) const {
    RelaxcValue result;
    const int status = relaxc_call_cancellable(executable, function, args.data(), args.size(), cancellation, &result);
    relaxc_release(&result);
    return status == 0 ? "" : relaxc_last_error_code();
  }

  RelaxcCancellation* cancellation = nullptr;
};

TEST_F(CancelTest, ItStandsUntilItIsResetAndOnlyForTheCallsThatHaveIt) {
  const std::vector<RelaxcValue> args = {integer(3), integer(1)};
  EXPECT_EQ(failure_of("count", args), "");
  relaxc_cancel(cancellation);
  EXPECT_EQ(failure_of("count", args), "cancelled");
  EXPECT_EQ(failure_of("count", args), "cancelled");
  EXPECT_TRUE(main_is_right(5));
  relaxc_cancellation_reset(cancellation);
  EXPECT_EQ(failure_of("count", args), "");
}

TEST_F(CancelTest, AnotherThreadStopsACallThatIsUnderWay) {
  // `foreign` calls this first, and has more to do afterwards.
  const RelaxcPackedFunction fill = [](void* context, const RelaxcValue*, size_t, RelaxcValue*) {
    std::thread(relaxc_cancel, static_cast<RelaxcCancellation*>(context)).join();
    return 0;
  };
  const RelaxcPackedFunction relay = [](void* context, const RelaxcValue*, size_t, RelaxcValue* result) {
    const RelaxcValue args[] = {integer(3), integer(1)};
    return relaxc_call(static_cast<RelaxcExecutable*>(context), "count", args, 2, result);
  };
  ASSERT_EQ(relaxc_register_function("version1.fill", fill, cancellation, nullptr), 0);
  ASSERT_EQ(relaxc_register_function("version1.relay", relay, executable, nullptr), 0);
  Array<int32_t> x{{2}, {1, 2}};
  EXPECT_EQ(failure_of("foreign", {x.value()}), "cancelled");
  for (const char* name : {"version1.fill", "version1.relay"})
    relaxc_register_function(name, nullptr, nullptr, nullptr);
  EXPECT_TRUE(shifted_is_right(1000));
}

}  // namespace
}  // namespace relaxc
