#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <exception>

#include "stoker/host/cpu.h"
#include "stoker/host/memory.h"

namespace stoker {
namespace {

constexpr int kWrongCall = 2;

double gigabytes(std::int64_t bytes) { return static_cast<double>(bytes) / (1 << 30); }

void print_status() {
  const CpuLimits cpus = cpu_limits();
  const LocalRanks ranks = local_ranks().value_or(LocalRanks{});
  fmt::print("CPUs  {} for this job, of {} on the machine", cpus_per_rank(cpus, {}), cpus.machine);
  if (ranks.count > 1)
    fmt::print("; {} for each of {} ranks", cpus_per_rank(cpus, ranks), ranks.count);
  fmt::print("\n");

  const std::vector<MemoryPool> pools = MemoryLimits().pools();
  if (pools.empty()) return fmt::print("RAM   unknown: /proc/meminfo cannot be read\n");
  const auto limit = std::ranges::min(pools, {}, &MemoryPool::limit).limit;
  const auto headroom = std::ranges::min(pools, {}, &MemoryPool::headroom).headroom();
  const std::string ours = limit < pools.front().limit
                               ? fmt::format("{:.1f} GB for this job, of", gigabytes(limit))
                               : "no visible limit;";
  fmt::print("RAM   {} {:.1f} GB on the machine; {:.1f} GB free for the job\n", ours,
             gigabytes(pools.front().limit), gigabytes(headroom));
}

int run(int argc, char** argv) {
  CLI::App app("Stoker keeps a PyTorch training job fed.", "stoker");
  app.set_version_flag("--version", "stoker " STOKER_VERSION);
  app.require_subcommand(1);
  app.add_subcommand("status", "Show the CPUs and RAM that a job started here may use")
      ->callback(print_status);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongCall;
  }
  return 0;
}

}  // namespace
}  // namespace stoker

int main(int argc, char** argv) {
  try {
    return stoker::run(argc, argv);
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "stoker: %s\n", error.what());
    return 1;
  }
}
