// Matrices in files. Part of tcnum::io; docs/reference/files.md has the formats and the limits.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tcnum/error.hpp"
#include "tcnum/extents.hpp"

namespace TCNUM_EXPORT tcnum {

/// An operand as its file holds it. Text and untyped bytes have no values until a format is chosen, so
/// reading takes two steps. Copies share the data.
class MatrixFile {
 public:
  /// `spec` is `x.npy`, `x.npz:name`, `x.safetensors:name`, `x.mat:name`, `x.mtx`, `x.hex`, a text file, raw
  /// bytes as `x.bin:64x32`, or the text itself, such as "[1 2; 3 4]" or "0.5". A final `@FORMAT` says what
  /// the elements are. `default_name` picks the tensor of an archive that holds several, if `spec` does not.
  explicit MatrixFile(std::string_view spec, std::string_view default_name = {});

  const Shape& shape() const;
  /// 0 to 3. A vector is one row, and all the dimensions before the last two make the batch.
  int dimensions() const;
  /// As the file has them, however many.
  Extents extents() const;
  /// Unset for text, and for bytes whose type the file does not give.
  std::optional<Format> format() const;
  /// The size of an element in the file; 0 for text.
  int element_bytes() const;

  /// What was left out of the file, and each place where another reading fits. Show these to the user.
  std::vector<std::string> warnings() const;

  struct Contents {
    Matrix matrix;
    Index rounded = 0;    ///< How many numbers of a text changed in value.
    Index too_large = 0;  ///< How many of those lie beyond the format's largest finite number.
  };

  /// The elements of an operand that is meant for `target`. Text is rounded once, straight to it. Untyped
  /// bytes, and unsigned integers as wide as a floating-point `target`, are its codes. Anything else keeps
  /// its own format. Without a target, text is read as f64 and untyped bytes are refused.
  Contents read(const std::optional<Format>& target = {}, const Conversion& how = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// MatrixFile(spec).read(target).matrix
Matrix read_matrix(std::string_view spec, const std::optional<Format>& target = {});

/// Writes .npy, .npz, .safetensors, .mat or .hex (as the tensor `d`), .mtx, raw .bin, or text (.txt, .csv,
/// .tsv) by the path's extension. An existing file is replaced only by a complete one. There are two
/// dimensions, or three if there is not one batch or `batched` is set.
void write_matrix(const std::filesystem::path& path, const MatrixView& matrix, bool batched = false);

/// The same elements in row-major order, with these dimensions where the kind of file takes any number.
void write_array(const std::filesystem::path& path, const MatrixView& matrix, const Extents& sizes);

/// Throws if write_matrix() is sure to, so that a long computation is not in vain. Writes nothing.
void check_matrix_output(const std::filesystem::path& path, const Shape& shape);

/// Passes on, in pieces, the text of a .txt file: values, or codes in hexadecimal.
void write_text(const std::function<void(std::string_view)>& sink, const MatrixView& matrix,
                bool as_codes = false);

}  // namespace tcnum
