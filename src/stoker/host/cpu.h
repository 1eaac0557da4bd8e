#pragma once

#include <filesystem>
#include <optional>

#include "stoker/host/ranks.h"

namespace stoker {

struct CpuLimits {
  int machine = 1;              ///< CPUs that are online
  int affinity = 1;             ///< those that this process may run on
  std::optional<double> quota;  ///< the tightest visible cgroup quota, in CPUs
};

CpuLimits cpu_limits(const std::filesystem::path& root = "/");

/// How many CPUs one rank can keep busy without taking them from the others: at least 1.
int cpus_per_rank(const CpuLimits& limits, LocalRanks ranks);

}  // namespace stoker
