#include "stoker/load/cache.h"

#include <algorithm>
#include <utility>

// Note: noticing dropped pages.
// The kernel drops a lent page without a word, even while we read it, and from then on it reads as
// zeros. So for each page of an image we remember where one byte that is not zero stands. If that
// witness is still there after a read, the page was there all through it. A page without such a
// byte has nothing to lose.

namespace stoker {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{8} << 20;
constexpr std::uint16_t kNoWitness = UINT16_MAX;

// Calls visit(part) for the part of the pixels in each page.
template <class Visit>
void for_each_page(const ImageView& pixels, const Visit& visit) {
  for (Bytes rest{pixels.data, pixels.bytes()}; !rest.empty();) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(rest.data()) % Chunk::kPage;
    const std::size_t size = std::min(Chunk::kPage - offset, rest.size());
    visit(rest.first(size));
    rest = rest.subspan(size);
  }
}

}  // namespace

struct Cache::Filling {
  explicit Filling(const std::shared_ptr<Chunk>& fresh) : chunk(fresh), left(fresh->size()) {}
  Filling(const Filling&) = delete;
  Filling& operator=(const Filling&) = delete;
  ~Filling() {
    if (const auto filled = chunk.lock()) filled->lend();
  }

  std::weak_ptr<Chunk> chunk;
  std::size_t left;
};

Cache::Cache(std::shared_ptr<CacheMemory> memory, std::size_t limit)
    : memory_(std::move(memory)), limit_(limit) {}

Cache::~Cache() {
  memory_->release_if([&](const Chunk& chunk) { return chunk.account() == account_.get(); });
}

std::optional<Cache::Hit> Cache::find(std::uint64_t id) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end()) return {};
  if (auto chunk = found->second->chunk.lock()) return Hit{found->second, std::move(chunk)};
  entries_.erase(found);
  return {};
}

bool Cache::intact(const Hit& hit) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  bool whole = true;
  auto witness = hit.entry->witnesses.begin();
  for_each_page(hit.entry->pixels, [&](Bytes page) {
    whole &= *witness == kNoWitness || page[*witness] != 0;
    ++witness;
  });
  if (!whole) memory_->release_if([&](const Chunk& chunk) { return &chunk == hit.chunk.get(); });
  return whole;
}

bool Cache::fits_filling(std::size_t bytes) const {
  return filling_ && filling_->left >= bytes && !filling_->chunk.expired();
}

std::size_t Cache::room() const {
  return std::min(memory_->room(), limit_ - std::min(bytes(), limit_));
}

bool Cache::has_room(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  return fits_filling(bytes) || round_up(bytes, Chunk::kPage) <= room();
}

void Cache::put(std::uint64_t id, const ImageView& pixels, const Progress& progress,
                FileVersion version) {
  const std::size_t size = pixels.bytes();
  std::unique_lock lock(mutex_);
  std::shared_ptr<Filling> filling = filling_;
  if (!fits_filling(size)) {
    // A large image gets a chunk to itself, which leaves no large gap in a shared one.
    const bool large = size > kChunkBytes / 4;
    const std::size_t most = std::min(large ? round_up(size, Chunk::kPage) : kChunkBytes, room());
    const auto fresh = memory_->allocate(size, most, account_);
    if (!fresh) return;
    filling = std::make_shared<Filling>(fresh);
    if (!large) filling_ = filling;
  }
  const std::shared_ptr<Chunk> chunk = filling->chunk.lock();
  if (!chunk) return;
  std::uint8_t* const place = chunk->data() + chunk->size() - filling->left;
  filling->left -= size;
  lock.unlock();

  auto entry =
      std::make_shared<Entry>(Entry{copy_tight(pixels, place), progress, version, chunk, {}});
  entry->witnesses.reserve(size / Chunk::kPage + 2);
  for_each_page(entry->pixels, [&](Bytes page) {
    const auto witness = std::find_if(page.begin(), page.end(), [](int byte) { return byte != 0; });
    entry->witnesses.push_back(witness == page.end() ? kNoWitness : witness - page.begin());
  });
  lock.lock();
  entries_[id] = std::move(entry);
}

}  // namespace stoker
