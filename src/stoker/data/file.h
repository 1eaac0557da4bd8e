#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "stoker/image/image.h"

namespace stoker {

inline constexpr std::int64_t kMaxFileBytes = std::int64_t{1} << 30;

/// Differs after a file has been written or replaced.
struct FileVersion {
  std::int64_t size = 0;
  std::int64_t changed_ns = 0;

  bool operator==(const FileVersion&) const = default;
};

struct FileContent {
  Bytes bytes;
  FileVersion version;
};

/// Reads a whole regular file into `buffer`, or throws ImageError with the reason.
FileContent read_file(const std::string& path, Buffer& buffer);

/// Nothing if the file cannot be reached.
std::optional<FileVersion> file_version(const std::string& path);

}  // namespace stoker
