#include "stoker/image/decoder.h"

#include <array>
#include <utility>

#include "stoker/image/codec/codecs.h"

namespace stoker {
namespace {

using namespace std::string_view_literals;

class PixelDecoder final : public Decoder {
 public:
  PixelDecoder(const ImageView& pixels, std::shared_ptr<void> owner)
      : pixels_(pixels), owner_(std::move(owner)) {
    set_header(pixels.size.width, pixels.size.height, pixels.channels);
  }

  ImageView decode(Rect region, int /*shrink*/, DecodeScratch& /*scratch*/) override {
    return pixels_.crop(region);
  }

 private:
  ImageView pixels_;
  std::shared_ptr<void> owner_;
};

struct Format {
  std::string_view magic;
  std::unique_ptr<Decoder> (*open)(Bytes);
};

constexpr std::array kFormats{
    Format{"\xFF\xD8\xFF", open_jpeg},
    Format{"\x89PNG\r\n\x1A\n", open_png},
    Format{"RIFF", open_webp},
    Format{"BM", open_bmp},
    Format{"P5", open_pnm},
    Format{"P6", open_pnm},
    Format{"II*\0"sv, open_tiff},
    Format{"MM\0*"sv, open_tiff},
};

const char* why_not_an_image(std::string_view file) {
  if (file.empty()) return "the file is empty";
  if (file.starts_with("version https://git-lfs")) {
    return "the file is a Git LFS pointer, not an image; run `git lfs pull`";
  }
  if (file.starts_with("\0\5\26\7"sv)) return "the file is macOS metadata, not an image";
  const std::size_t first = file.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (first != std::string_view::npos && file[first] == '<') {
    return "the file is HTML or XML, not an image; did a download fail?";
  }
  return "the file is not an image of any known format";
}

}  // namespace

std::unique_ptr<Decoder> open_image(Bytes file, const ForeignDecoder& foreign) {
  std::unique_ptr<Decoder> decoder;
  for (const Format& format : kFormats) {
    if (as_text(file).starts_with(format.magic)) decoder = format.open(file);
  }
  if (!decoder && foreign && !file.empty()) decoder = foreign(file);
  if (!decoder) throw ImageError(why_not_an_image(as_text(file)));
  return decoder;
}

std::unique_ptr<Decoder> open_pixels(const ImageView& pixels, std::shared_ptr<void> owner) {
  return std::make_unique<PixelDecoder>(pixels, std::move(owner));
}

}  // namespace stoker
