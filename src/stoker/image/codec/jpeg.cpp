#include <fmt/format.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <numeric>
#include <string>

#include "stoker/image/codec/codecs.h"
#include "stoker/image/codec/jpeg_scan.h"

// libjpeg's headers need <cstdio>, and this order.
#include <jpeglib.h>
//
#include <jerror.h>

#ifndef LIBJPEG_TURBO_VERSION
#error "Stoker needs libjpeg-turbo, not another libjpeg"
#endif

namespace stoker {
namespace {

// Each scan of a progressive file costs a pass over the image. Encoders write about ten.
constexpr int kMaxScans = 500;

// Note: replacing libjpeg's entropy decoder.
// libjpeg calls its stages through tables of function pointers, and `jpeglib.h` exposes the entropy
// stage's table without its layout. It has begun with these two members since libjpeg 6b.
// Everything else, from the header to the colour conversion, stays with the library.
struct EntropyStage {
  void (*start_pass)(j_decompress_ptr);
  boolean (*decode_mcu)(j_decompress_ptr, JBLOCKROW*);
};

// Warnings after which libjpeg invents pixels. The others are about stray bytes and metadata.
bool loses_pixels(int code) {
  return code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
         code == JWRN_ARITH_BAD_CODE || code == JWRN_MUST_RESYNC;
}

HuffmanSpec spec_of(const JHUFF_TBL& table) {
  HuffmanSpec spec;
  std::copy_n(&table.bits[1], spec.counts.size(), spec.counts.begin());
  const int symbols = std::accumulate(spec.counts.begin(), spec.counts.end(), 0);
  std::copy_n(&table.huffval[0], symbols, spec.symbols.begin());
  return spec;
}

// In place, with Pillow's arithmetic. Adobe's files, the only ones there are, store 255 for no ink.
void cmyk_to_rgb(std::uint8_t* pixels, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const unsigned white = pixels[i * 4 + 3];
    for (std::size_t c = 0; c < 3; ++c) {
      pixels[i * 3 + c] = white - ((255 - pixels[i * 4 + c]) * white + 127) / 255;
    }
  }
}

class JpegDecoder final : public Decoder {
 public:
  explicit JpegDecoder(Bytes file) {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = [](j_common_ptr info) { of(info).fail(); };
    errors_.emit_message = [](j_common_ptr info, int level) {
      if (level < 0 && loses_pixels(info->err->msg_code)) of(info).fail();
    };
    progress_.progress_monitor = [](j_common_ptr info) {
      if (of(info).info_.input_scan_number > kMaxScans) of(info).fail();
    };
    guarded([&] {
      jpeg_create_decompress(&info_);
      jpeg_mem_src(&info_, file.data(), file.size());
      jpeg_read_header(&info_, TRUE);
    });
    if (info_.data_precision != 8 || info_.out_color_space == JCS_UNKNOWN) {
      throw ImageError(fmt::format("a JPEG of {} bits and {} channels is not supported",
                                   info_.data_precision, info_.num_components));
    }
    set_header(info_.image_width, info_.image_height, info_.num_components == 1 ? 1 : 3);
    // A lossless JPEG, which libjpeg-turbo 3 reads, has none.
    has_blocks_ = info_.progressive_mode != FALSE || info_.Se == DCTSIZE2 - 1;
  }

  [[nodiscard]] int max_shrink() const override {
    // Before version 3, libjpeg-turbo upsamples a shrunk crop wrongly at rarer ratios, such as
    // 4:1:0.
    return has_blocks_ && info_.max_h_samp_factor <= 2 && info_.max_v_samp_factor <= 2 ? 8 : 1;
  }

  ImageView decode(Rect region, int shrink, DecodeScratch& scratch) override {
    info_.scale_denom = shrink;
    bool buffered = false;
    guarded([&] {
      buffered = jpeg_has_multiple_scans(&info_) != FALSE;
      if (buffered) info_.progress = &progress_;
      jpeg_start_decompress(&info_);
    });
    if (has_blocks_ && !buffered && info_.arith_code == FALSE) take_over_scan(scratch.work);

    // A part will do only where the whole file gets read anyway, so that all damage is seen.
    const bool partly = scan_ || (buffered && has_blocks_ && !smooths_blocks());
    const Rect window = partly ? limit_to(region) : Rect{0, 0, shrunk(size(), shrink)};
    Canvas pixels = scratch.pixels.packed(window.size, info_.output_components);
    read_rows(pixels);
    if (scan_) scan_->finish();
    if (pixels.channels == 4) {
      cmyk_to_rgb(pixels.data, window.size.area());
      pixels = Canvas::packed(pixels.data, window.size, 3);
    }
    return pixels.crop({region.left - window.left, region.top - window.top, region.size}).view();
  }

 private:
  struct Info : jpeg_decompress_struct {
    Info() : jpeg_decompress_struct{} {}
    Info(const Info&) = delete;
    Info& operator=(const Info&) = delete;
    ~Info() { jpeg_destroy_decompress(this); }
  };

  template <class AnyInfo>
  static JpegDecoder& of(AnyInfo* info) {
    return *static_cast<JpegDecoder*>(info->client_data);
  }

  // libjpeg fails by longjmp, so `calls` must hold nothing that has a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(escape_) != 0) throw ImageError(reason());
    calls();
  }

  [[noreturn]] void fail() { std::longjmp(escape_, 1); }

  std::string reason() {
    if (info_.input_scan_number > kMaxScans) {
      return fmt::format("the JPEG has more than the limit of {} scans", kMaxScans);
    }
    if (errors_.msg_code == JWRN_JPEG_EOF) return "the JPEG is truncated";
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), message.data());
    return fmt::format("the JPEG is corrupt or unsupported: {}", message.data());
  }

  // libjpeg guesses coefficients that a progressive file leaves out from the neighbouring blocks.
  [[nodiscard]] bool smooths_blocks() const {
    if (info_.coef_bits == nullptr) return false;
    const auto incomplete = [](const auto& bits) {
      return std::any_of(&bits[0], &bits[10], [](int missing) { return missing != 0; });
    };
    return std::any_of(info_.coef_bits, info_.coef_bits + info_.num_components, incomplete);
  }

  void take_over_scan(Buffer& work) {
    thread_local std::array<HuffmanTable, NUM_HUFF_TBLS> dc_tables;
    thread_local std::array<HuffmanTable, NUM_HUFF_TBLS> ac_tables;
    std::vector<JpegScan::BlockCoding> blocks;
    for (int block = 0; block < info_.blocks_in_MCU; ++block) {
      const int component = info_.MCU_membership[block];
      const int dc = info_.cur_comp_info[component]->dc_tbl_no;
      const int ac = info_.cur_comp_info[component]->ac_tbl_no;
      // jpeg_start_decompress has checked that these tables exist and are valid.
      dc_tables[dc].assign(spec_of(*info_.dc_huff_tbl_ptrs[dc]), false);
      ac_tables[ac].assign(spec_of(*info_.ac_huff_tbl_ptrs[ac]), true);
      blocks.push_back({component, &dc_tables[dc], &ac_tables[ac]});
    }
    scan_ = std::make_unique<JpegScan>(
        Bytes{info_.src->next_input_byte, info_.src->bytes_in_buffer}, std::move(blocks),
        std::size_t{info_.MCUs_per_row} * info_.MCU_rows_in_scan,
        static_cast<int>(info_.restart_interval), work);
    reinterpret_cast<EntropyStage*>(info_.entropy)->decode_mcu = decode_mcu;
  }

  static boolean decode_mcu(j_decompress_ptr info, JBLOCKROW* blocks) {
    JpegDecoder& self = of(info);
    const bool kept = self.column_ >= self.first_column_ && self.column_ < self.end_column_;
    self.scan_->next(kept ? blocks : nullptr);
    if (++self.column_ == info->MCUs_per_row) self.column_ = 0;
    return TRUE;
  }

  // Narrows the output to a window around `region`, and moves to its first row.
  Rect limit_to(Rect region) {
    // Upsampling treats the window's sides as the image's, so keep them away from the region.
    const int margin = info_.max_h_samp_factor > 1 ? 2 * info_.max_h_samp_factor : 0;
    JDIMENSION left = std::max(region.left - margin, 0);
    JDIMENSION width = std::min<JDIMENSION>(region.right() + margin, info_.output_width) - left;
    guarded([&] { jpeg_crop_scanline(&info_, &left, &width); });
    const JDIMENSION blocks_across = info_.num_components == 1 ? 1 : info_.max_h_samp_factor;
    const JDIMENSION mcu_width = blocks_across * DCTSIZE / info_.scale_denom;
    first_column_ = left / mcu_width;
    end_column_ = divide_up(left + width, mcu_width);
    guarded([&] { jpeg_skip_scanlines(&info_, region.top); });
    return {static_cast<int>(left), region.top, {static_cast<int>(width), region.size.height}};
  }

  void read_rows(const Canvas& pixels) {
    for (int y = 0; y < pixels.size.height;) {
      std::array<JSAMPROW, 16> rows{};
      const int count = std::min<int>(rows.size(), pixels.size.height - y);
      for (int i = 0; i < count; ++i) rows[i] = pixels.row(y + i);
      guarded([&] { y += static_cast<int>(jpeg_read_scanlines(&info_, rows.data(), count)); });
      if (scan_) scan_->check();
    }
  }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  Info info_;
  std::jmp_buf escape_{};
  bool has_blocks_ = true;
  std::unique_ptr<JpegScan> scan_;
  JDIMENSION column_ = 0;  // these three count MCUs
  JDIMENSION first_column_ = 0;
  JDIMENSION end_column_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> open_jpeg(Bytes file) { return std::make_unique<JpegDecoder>(file); }

}  // namespace stoker
