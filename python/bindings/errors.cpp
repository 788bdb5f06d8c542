#include <new>

#include "bindings.h"
#include "runtime/codes.h"
#include "support/cancellation.h"
#include "support/codes.h"

namespace relaxc::python {
namespace {

void raise(std::string_view text, std::string_view code) {
  // Messages quote files and names, which may hold any bytes.
  const nb::object message = nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
  const nb::object exception =
      nb::module_::import_("relaxc.error").attr("_make")(message, nb::str(code.data(), code.size()));
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

}  // namespace

void bind_errors(nb::module_& /*module*/) {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raise(error.what(), error.code().name);
    } catch (const InternalError& error) {
      raise(error.what(), "internal");
    } catch (const Cancelled& stop) {
      raise(Error(codes::kCancelled, {}, "{}", stop.what()).what(), codes::kCancelled.name);
    } catch (const std::bad_alloc&) {
      raise(Error(codes::kOutOfMemory, {}, "out of memory").what(), codes::kOutOfMemory.name);
    }
  });
}

}  // namespace relaxc::python
