#pragma once

#include <array>
#include <optional>
#include <variant>
#include <vector>

#include "stoker/image/axis.h"
#include "stoker/image/color.h"
#include "stoker/image/image.h"

/// torchvision's transforms as plain values, with torchvision's meanings.
namespace stoker::step {

using Range = std::array<double, 2>;

/// To `exact`, or else by the short side, the limit on the long side, or both. Unused sides are 0.
struct Resize {
  Size exact;
  int short_side = 0;
  int max_side = 0;
  Filter filter = Filter::kBilinear;

  bool operator==(const Resize&) const = default;
};

struct CenterCrop {
  Size size;

  bool operator==(const CenterCrop&) const = default;
};

struct Pad {
  std::array<int, 4> sides{};  ///< left, top, right, bottom; none negative
  PadMode mode = PadMode::kConstant;
  Color fill{};

  bool operator==(const Pad&) const = default;
};

struct RandomCrop {
  Size size;
  Pad pad;
  bool pad_if_needed = false;

  bool operator==(const RandomCrop&) const = default;
};

struct RandomResizedCrop {
  Size size;
  Range scale{};
  Range ratio{};
  Filter filter = Filter::kBilinear;

  bool operator==(const RandomResizedCrop&) const = default;
};

struct Flip {
  bool vertical = false;
  double probability = 0;

  bool operator==(const Flip&) const = default;
};

struct Grayscale {
  int channels = 1;
  double probability = 1;  ///< below 1 only if the channels stay as they are
  Rounding rounding = Rounding::kPillow;

  bool operator==(const Grayscale&) const = default;
};

struct ColorJitter {
  std::array<std::optional<Range>, 4> ranges;  ///< by Adjustment
  Rounding rounding = Rounding::kPillow;

  bool operator==(const ColorJitter&) const = default;
};

/// Each erased value is `value + noise * N(0, 1)` of its channel.
struct RandomErasing {
  double probability = 0;
  Range scale{};
  Range ratio{};
  std::array<float, 3> value{};
  std::array<float, 3> noise{};
  bool on_output = false;  ///< erase the float32 output, after all other steps, and not the bytes

  bool operator==(const RandomErasing&) const = default;
};

}  // namespace stoker::step

namespace stoker {

using Step = std::variant<step::Resize, step::CenterCrop, step::Pad, step::RandomCrop,
                          step::RandomResizedCrop, step::Flip, step::Grayscale, step::ColorJitter,
                          step::RandomErasing>;

/// A whole transform: steps on bytes, then a table from each byte to its output value.
struct Plan {
  std::vector<Step> steps;
  std::vector<std::uint8_t> table;  ///< [channel][256] values, or empty for the bytes themselves
  int value_bytes = 1;              ///< 1, 2, 4 or 8

  bool operator==(const Plan&) const = default;
};

}  // namespace stoker
