#include <fmt/core.h>
#include <libdeflate.h>
#include <spng.h>

#include <algorithm>
#include <new>

#include "stoker/image/codec/codecs.h"

// Note: inflating twice.
// Most of a PNG's cost is inflating, which libdeflate does far faster than the zlib under libspng.
// So libdeflate inflates, and libspng is given the same image with its data stored uncompressed,
// which leaves it the filters, the interlacing and the pixel formats.

namespace stoker {
namespace {

constexpr std::size_t kHeaderBytes = 33;    // the signature and IHDR
constexpr std::size_t kChunkOverhead = 12;  // length, type and CRC
constexpr std::size_t kStoredBlock = 65535;
constexpr std::size_t kStoredOverhead = 5;

using Context = std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)>;

void check(int status) {
  if (status == SPNG_IO_EOF) throw ImageError("the PNG is truncated");
  if (status != SPNG_OK && status != SPNG_EOI) {
    throw ImageError(fmt::format("the PNG is corrupt: {}", spng_strerror(status)));
  }
}

Context open_context(Bytes png) {
  Context context(spng_ctx_new(SPNG_CTX_IGNORE_ADLER32), spng_ctx_free);
  if (!context) throw std::bad_alloc();
  check(spng_set_png_buffer(context.get(), png.data(), png.size()));
  return context;
}

std::uint32_t big_endian(const std::uint8_t* bytes) {
  return __builtin_bswap32(load<std::uint32_t>(bytes));
}

template <class T>
std::uint8_t* put(std::uint8_t* out, T value) {
  std::memcpy(out, &value, sizeof value);
  return out + sizeof value;
}

struct Chunks {
  Bytes palette;  // the whole chunk
  Bytes data;     // the content of all IDAT chunks
};

Chunks read_chunks(Bytes file, Buffer& joined) {
  Chunks chunks;
  std::uint8_t* const data = joined.reserve(file.size());
  std::uint8_t* end = data;
  for (Bytes rest = file.subspan(kHeaderBytes);;) {
    if (rest.size() < 8) throw ImageError("the PNG is truncated");
    const std::size_t length = big_endian(rest.data());
    const std::string_view type = as_text(rest.subspan(4, 4));
    if (type == "IEND" || (type != "IDAT" && end != data)) break;
    if (length + kChunkOverhead > rest.size()) throw ImageError("the PNG is truncated");
    if (type == "IDAT") end = std::copy_n(rest.data() + 8, length, end);
    if (type == "PLTE") {
      chunks.palette = rest.first(length + kChunkOverhead);
      if (libdeflate_crc32(0, &rest[4], length + 4) != big_endian(&rest[length + 8])) {
        check(SPNG_ECHUNK_CRC);
      }
    }
    rest = rest.subspan(length + kChunkOverhead);
  }
  chunks.data = {data, end};
  return chunks;
}

std::size_t inflate(Bytes data, std::span<std::uint8_t> out) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  std::size_t size = 0;
  if (libdeflate_zlib_decompress(inflater.get(), data.data(), data.size(), out.data(), out.size(),
                                 &size) != LIBDEFLATE_SUCCESS) {
    throw ImageError("the PNG is corrupt: its data does not decompress");
  }
  return size;
}

// Writes `raw` as one IDAT chunk without a valid CRC. `raw` may lie ahead in the same memory.
std::uint8_t* put_stored(std::uint8_t* out, Bytes raw) {
  const std::uint32_t checksum = libdeflate_adler32(1, raw.data(), raw.size());
  const std::size_t length =
      2 + raw.size() + divide_up(raw.size(), kStoredBlock) * kStoredOverhead + 4;
  out = put(out, __builtin_bswap32(length));
  out = std::copy_n("IDAT\x78\x01", 6, out);
  while (!raw.empty()) {
    const auto size = static_cast<std::uint16_t>(std::min(raw.size(), kStoredBlock));
    out = put<std::uint8_t>(out, size == raw.size() ? 1 : 0);
    out = put<std::uint16_t>(put(out, size), ~size);
    std::memmove(out, raw.data(), size);
    out += size;
    raw = raw.subspan(size);
  }
  return put<std::uint32_t>(put(out, __builtin_bswap32(checksum)), 0);
}

class PngDecoder final : public Decoder {
 public:
  explicit PngDecoder(Bytes file) : file_(file) {
    check(spng_get_ihdr(open_context(file).get(), &header_));
    const bool grey = header_.color_type == SPNG_COLOR_TYPE_GRAYSCALE && header_.bit_depth <= 8;
    set_header(header_.width, header_.height, grey ? 1 : 3);
  }

  ImageView decode(Rect region, int /*shrink*/, DecodeScratch& scratch) override {
    const Context context = open_context(uncompressed(scratch));
    check(spng_set_crc_action(context.get(), SPNG_CRC_USE, SPNG_CRC_USE));
    // libspng is quick only where it need not convert.
    const bool rgba =
        header_.color_type == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA && header_.bit_depth == 8;
    const int format = rgba ? SPNG_FMT_RGBA8 : channels() == 1 ? SPNG_FMT_G8 : SPNG_FMT_RGB8;
    // Only an interlaced image has rows above the region's bottom in its later data.
    const int rows = header_.interlace_method != 0 ? size().height : region.bottom();
    Canvas pixels = scratch.pixels.packed({size().width, rows}, rgba ? 4 : channels());

    check(spng_decode_image(context.get(), nullptr, 0, format, SPNG_DECODE_PROGRESSIVE));
    spng_row_info next{};
    while (spng_get_row_info(context.get(), &next) == SPNG_OK &&
           static_cast<int>(next.row_num) < rows) {
      check(spng_decode_row(context.get(), pixels.row(static_cast<int>(next.row_num)),
                            pixels.row_stride));
    }
    pixels = pixels.crop(region);
    if (rgba) {
      for (int y = 0; y < region.size.height; ++y) {
        narrow_pixels<3>(pixels.row(y), pixels.row(y), region.size.width);
      }
      pixels.pixel_stride = pixels.channels = 3;
    }
    return pixels.view();
  }

 private:
  // What the data inflates to, if the image is not interlaced. Interlacing only adds to it.
  [[nodiscard]] std::size_t raw_bytes() const {
    constexpr std::array<std::size_t, 7> kSamples{1, 0, 3, 1, 2, 0, 4};  // by colour type
    const std::size_t bits = kSamples.at(header_.color_type) * header_.bit_depth * header_.width;
    return (divide_up<std::size_t>(bits, 8) + 1) * header_.height;
  }

  Bytes uncompressed(DecodeScratch& scratch) const {
    const Chunks chunks = read_chunks(file_, scratch.pixels);
    // Room for the extra rows of interlacing, and for encoders that write a little too much.
    const std::size_t room = raw_bytes() + 4 * std::size_t{header_.height} + kStoredBlock;
    const std::size_t lead = kHeaderBytes + chunks.palette.size() + 2 * kChunkOverhead +
                             divide_up(room, kStoredBlock) * kStoredOverhead;
    std::uint8_t* const png = scratch.work.reserve(lead + room);
    const Bytes raw{png + lead, inflate(chunks.data, {png + lead, room})};
    if (raw.size() < raw_bytes()) check(SPNG_EIDAT_TOO_SHORT);
    std::uint8_t* out = std::copy_n(file_.data(), kHeaderBytes, png);
    out = std::copy(chunks.palette.begin(), chunks.palette.end(), out);
    return {png, put_stored(out, raw)};
  }

  Bytes file_;
  spng_ihdr header_{};
};

}  // namespace

std::unique_ptr<Decoder> open_png(Bytes file) { return std::make_unique<PngDecoder>(file); }

}  // namespace stoker
