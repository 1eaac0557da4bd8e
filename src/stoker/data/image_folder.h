#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "stoker/data/path_list.h"

namespace stoker {

/// A dataset's layout is wrong. The message names the folder and what to do.
class LayoutError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A folder of class folders, in the order of torchvision's ImageFolder.
struct ImageFolder {
  std::vector<std::string> classes;
  std::vector<std::size_t> counts;  ///< of each class's files, which follow one another in `paths`
  std::shared_ptr<PathList> paths;
};

/// `classes` fixes the numbering, and then a class may be absent. `poll` is called once for each
/// directory, and may throw to stop. Throws LayoutError, or filesystem_error for what is
/// unreadable.
ImageFolder list_image_folder(
    const std::filesystem::path& root, const std::optional<std::vector<std::string>>& classes,
    const std::function<void()>& poll = [] {});

}  // namespace stoker
