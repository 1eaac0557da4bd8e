#include <fmt/format.h>
#include <libdeflate.h>
#include <spng.h>

#include <algorithm>
#include <new>
#include <optional>

#include "stoker/image/codec/codecs.h"
#include "stoker/image/codec/png_filter.h"

// libspng reads every kind of PNG. The kinds that photos come in, 8-bit grey, RGB and RGBA without
// interlacing, take a faster way: libdeflate, and filters undone only as far
// as the crop reaches.

namespace stoker {
namespace {

void check(int status) {
  if (status == SPNG_IO_EOF) throw ImageError("the PNG is truncated");
  if (status != SPNG_OK) {
    throw ImageError(fmt::format("the PNG is corrupt: {}", spng_strerror(status)));
  }
}

// The content of all IDAT chunks. Its own checksum makes those of the chunks needless.
Bytes image_data(Bytes file, Buffer& joined) {
  constexpr std::size_t kSignature = 8;
  constexpr std::size_t kFraming = 12;  // a chunk's length, type and CRC
  std::uint8_t* const data = joined.reserve(file.size());
  std::uint8_t* end = data;
  for (Bytes rest = file.subspan(kSignature);;) {
    if (rest.size() < 8) check(SPNG_IO_EOF);
    const std::size_t length = __builtin_bswap32(load<std::uint32_t>(rest.data()));
    const std::string_view type = as_text(rest.subspan(4, 4));
    if (type == "IEND" || (type != "IDAT" && end != data)) return {data, end};
    if (length + kFraming > rest.size()) check(SPNG_IO_EOF);
    if (type == "IDAT") end = std::copy_n(&rest[8], length, end);
    rest = rest.subspan(length + kFraming);
  }
}

// Returns whether `data` inflates to exactly `bytes` bytes.
bool inflate(Bytes data, std::uint8_t* out, std::size_t bytes) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  return libdeflate_zlib_decompress(inflater.get(), data.data(), data.size(), out, bytes,
                                    nullptr) == LIBDEFLATE_SUCCESS;
}

class PngDecoder final : public Decoder {
 public:
  explicit PngDecoder(Bytes file) : file_(file) {
    if (!context_) throw std::bad_alloc();
    check(spng_set_png_buffer(context_.get(), file.data(), file.size()));
    check(spng_get_ihdr(context_.get(), &header_));
    const bool grey = header_.color_type == SPNG_COLOR_TYPE_GRAYSCALE && header_.bit_depth <= 8;
    set_header(header_.width, header_.height, grey ? 1 : 3);
  }

  ImageView decode(Rect region, int /*shrink*/, DecodeScratch& scratch) override {
    const std::optional<Canvas> rows = inflate_photo(scratch);
    if (!rows) {
      const Canvas pixels = scratch.pixels.packed(size(), channels());
      const int format = channels() == 1 ? SPNG_FMT_G8 : SPNG_FMT_RGB8;
      check(spng_decode_image(context_.get(), pixels.data, pixels.bytes(), format, 0));
      return pixels.crop(region).view();
    }
    unfilter(rows->crop({0, 0, {region.right(), region.bottom()}}));
    Canvas pixels = rows->crop(region);
    if (pixels.channels == 4) {
      for (int y = 0; y < region.size.height; ++y) {
        narrow_pixels<3>(pixels.row(y), pixels.row(y), region.size.width);
      }
      pixels.pixel_stride = pixels.channels = 3;
    }
    return pixels.view();
  }

 private:
  // The filtered rows. Nothing for another kind or an irregular file, which libspng then judges.
  std::optional<Canvas> inflate_photo(DecodeScratch& scratch) const {
    constexpr std::array kChannels{1, 0, 3, 0, 0, 0, 4};  // by colour type
    const int stored = kChannels.at(header_.color_type);
    if (stored == 0 || header_.bit_depth != 8 || header_.interlace_method != 0) return {};
    Canvas rows = Canvas::packed(nullptr, size(), stored);
    ++rows.row_stride;
    const std::size_t bytes = rows.row_stride * size().height;
    std::uint8_t* const inflated = scratch.pixels.reserve(bytes);
    if (!inflate(image_data(file_, scratch.work), inflated, bytes)) return {};
    rows.data = inflated + 1;
    for (int y = 0; y < size().height; ++y) {
      if (rows.row(y)[-1] > SPNG_FILTER_PAETH) return {};
    }
    return rows;
  }

  Bytes file_;
  std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)> context_{spng_ctx_new(0), spng_ctx_free};
  spng_ihdr header_{};
};

}  // namespace

std::unique_ptr<Decoder> open_png(Bytes file) { return std::make_unique<PngDecoder>(file); }

}  // namespace stoker
