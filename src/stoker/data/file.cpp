#include "stoker/data/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace stoker {
namespace {

[[noreturn]] void throw_errno() {
  const std::error_code code(errno, std::generic_category());
  // These say nothing about the file, so they must not get it skipped as bad.
  if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) throw std::system_error(code);
  throw ImageError(code.message());
}

class Descriptor {
 public:
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  explicit Descriptor(const std::string& path)
      : fd_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (fd_ < 0) throw_errno();
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(fd_); }

  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

FileVersion version_of(const struct stat& status) {
  const auto seconds = static_cast<std::uint64_t>(status.st_ctim.tv_sec);
  return {status.st_size,
          static_cast<std::int64_t>(seconds * 1'000'000'000 + status.st_ctim.tv_nsec)};
}

}  // namespace

FileContent read_file(const std::string& path, Buffer& buffer) {
  const Descriptor file(path);
  struct stat status{};
  if (fstat(file.get(), &status) != 0) throw_errno();
  if (!S_ISREG(status.st_mode)) throw ImageError("it is not a regular file");
  if (status.st_size > kMaxFileBytes) {
    throw ImageError(
        fmt::format("{} bytes is more than the limit of 1 GiB a file", status.st_size));
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  std::uint8_t* const data = buffer.reserve(size);
  std::size_t done = 0;
  while (done < size) {
    const ssize_t count = read(file.get(), data + done, size - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw_errno();
    if (count > 0) done += count;
  }
  return {{data, done}, version_of(status)};
}

std::optional<FileVersion> file_version(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return version_of(status);
}

}  // namespace stoker
