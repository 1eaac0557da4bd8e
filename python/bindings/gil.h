#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace stoker::python {

/// Runs `call`, which may take the GIL.
///
/// Before 3.14, Python ends any thread that asks for the GIL during shutdown by unwinding it, which
/// aborts the process at the first noexcept frame. Such a thread sleeps here until the exit
/// instead.
template <class Call>
[[gnu::noinline]] auto outliving_shutdown(const Call& call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    outliving_shutdown([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

class WithGil {
 public:
  WithGil() : state_(outliving_shutdown(PyGILState_Ensure)) {}
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

}  // namespace stoker::python
