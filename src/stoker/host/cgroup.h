#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace stoker {

/// This process's cgroup for one controller.
struct Cgroup {
  bool v2 = false;
  /// Its directory, then those of its visible ancestors. Empty if it is not mounted.
  std::vector<std::filesystem::path> levels;
};

/// `root` is where /proc and /sys are found: "/", except in tests.
Cgroup find_cgroup(std::string_view controller, const std::filesystem::path& root);

}  // namespace stoker
