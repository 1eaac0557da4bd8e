#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <string>
#include <string_view>

#include "stoker/data/source.h"

namespace stoker::python {

namespace nb = nanobind;

/// An ImageSource, and the Python object whose memory it reads, if any.
struct Source {
  std::shared_ptr<const ImageSource> images;
  nb::object owner;
};

/// A file name or a message about one, as os.fsdecode gives it: it need not be valid UTF-8.
inline nb::str decode_path(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeFSDefaultAndSize(text.data(), static_cast<Py_ssize_t>(text.size()));
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

void bind_data(nb::module_& module);
void bind_steps(nb::module_& module);
void bind_engine(nb::module_& module);

}  // namespace stoker::python
