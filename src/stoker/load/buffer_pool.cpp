#include "stoker/load/buffer_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace stoker {
namespace {

void prefer_huge_pages(std::uint8_t* data, std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  void* start = data;
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr) {
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
}

}  // namespace

BufferPool::BufferPool(std::size_t spare) : spare_(spare) {}

std::shared_ptr<std::uint8_t> BufferPool::take(std::size_t bytes) {
  Block block = reuse(bytes);
  std::uint8_t* const data = block.buffer.reserve(bytes);
  if (block.bytes == 0) {
    block.bytes = bytes;
    prefer_huge_pages(data, bytes);
  }
  return {data,
          [block = std::move(block), pool = weak_from_this(), owner = getpid()](auto*) mutable {
            // In a forked child the lock may be held by a thread that was left behind.
            if (getpid() != owner) return;
            if (const auto alive = pool.lock()) alive->give_back(std::move(block));
          }};
}

BufferPool::Block BufferPool::reuse(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  // The newest is the likeliest to be in the CPU's cache.
  const auto fit = std::find_if(idle_.begin(), idle_.end(), [&](const Block& block) {
    return block.bytes >= bytes && block.bytes / 2 <= bytes;
  });
  if (fit == idle_.end()) return {};
  Block block = std::move(*fit);
  idle_.erase(fit);
  return block;
}

void BufferPool::give_back(Block block) {
  const std::lock_guard lock(mutex_);
  idle_.push_front(std::move(block));
  if (idle_.size() > spare_) idle_.pop_back();
}

}  // namespace stoker
