#include "tcnum/matrix_file.hpp"

#include <algorithm>
#include <utility>
#include <variant>

#include "format/arithmetic.hpp"
#include "io/arrays/mat.hpp"
#include "io/arrays/numerals.hpp"
#include "io/arrays/safetensors.hpp"
#include "io/plain_text.hpp"
#include "tcnum/matmul.hpp"
#include "tcnum/quantize.hpp"

namespace tcnum {
namespace {

using detail::Array;
using detail::concat;
using detail::fail;
using detail::Input;
using detail::Numerals;
using StoredMatrix = std::variant<Array, Numerals>;

/// PATH[:SELECTOR][@FORMAT], or TEXT[@FORMAT].
struct OperandSpec {
  std::string_view source;
  bool is_file = true;
  std::string_view selector = {};
  std::string_view format = {};
};

bool is_present(std::string_view path) {
  std::error_code missing;
  return path == "-" || std::filesystem::exists(path, missing);
}

bool is_typed_matrix(std::string_view text) {
  const auto words = detail::split_words(text, " \t\n,;");
  return !words.empty() &&
         (words[0].find_first_of("[{") != std::string::npos || detail::is_numeral(words[0]));
}

/// Paths may hold ':' and '@' too, so what exists decides where the path ends.
OperandSpec split_spec(std::string_view spec) {
  if (is_present(spec)) return {spec};
  OperandSpec parts{spec};
  if (const std::size_t at = spec.rfind('@');
      at != std::string::npos && spec.find_first_of("/:", at) == std::string::npos) {
    parts = {.source = spec.substr(0, at), .format = spec.substr(at + 1)};
    if (is_present(parts.source)) return parts;
  }
  const std::string_view rest = parts.source;
  for (std::size_t colon = rest.rfind(':'); colon != std::string::npos && colon > 0;
       colon = rest.rfind(':', colon - 1)) {
    if (is_present(rest.substr(0, colon)))
      return {rest.substr(0, colon), true, rest.substr(colon + 1), parts.format};
  }
  parts.is_file = !is_typed_matrix(rest);
  return parts;
}

constexpr std::string_view by_columns_mark = ":by-columns";

/// The file's size gives that of an element.
Array read_raw(const Input& input, std::vector<Index> extents, bool by_columns,
               const std::optional<Format>& pairs) {
  if (by_columns && extents.size() > 1) std::swap(extents.back(), extents[extents.size() - 2]);
  const Shape shape = detail::shape_of(extents);
  const auto read = [&] {
    if (pairs && input.size() == static_cast<std::uint64_t>((shape.size() + 1) / 2))
      return detail::read_pairs(input, 0, *pairs, shape);
    for (const int bytes : {1, 2, 4, 8}) {
      if (input.size() != static_cast<std::uint64_t>(shape.size() * bytes)) continue;
      const Matrix words = detail::read_elements(input, 0, detail::unsigned_format(bytes), shape);
      return pairs ? unpack_pairs(words, *pairs) : words;
    }
    fail("it has ", input.size(), " bytes, which is not ", detail::join(extents, "x"),
         " elements of 1, 2, 4 or 8 bytes",
         2 * input.size() == static_cast<std::uint64_t>(shape.size())
             ? "; for FP4 packed two to a byte, add @e2m1x2"
             : "");
  };
  return {by_columns && extents.size() > 1 ? Matrix(read().view().transposed()) : read(),
          std::min(static_cast<int>(extents.size()), 3),
          false,
          {},
          extents};
}

void refuse_foreign_file(std::string_view path, std::string_view extension, const Input& input) {
  const std::string start = input.start();
  // Before version 1.6, PyTorch wrote no zip archive but pickles, of which the first is this number.
  if (extension == ".pt" || extension == ".pth" || start.starts_with("\x80\x02\x8A\x0A\x6C\xFC\x9C\x46"))
    detail::refuse_pytorch_file(path);
  for (const std::string& name :
       detail::is_zip(start) ? detail::zip_members(input) : std::vector<std::string>()) {
    if (name.ends_with("/data.pkl")) detail::refuse_pytorch_file(path);
    if (name == "[Content_Types].xml" || name == "content.xml") fail("it is a spreadsheet; save it as CSV");
  }
  if (extension == ".bin" || extension == ".raw") fail("raw elements need a shape, as in FILE:ROWSxCOLUMNS");
  if (detail::is_pickle(start))
    fail("it is a pickle, which only Python can load; load it there, and save the array with np.save");
  if (start.starts_with("BZh91") || start.starts_with("\xFD"
                                                      "7zXZ"))
    fail("it is compressed, and not by gzip; unpack it");
  if (detail::is_hdf5_or_octaves_binary(start))
    fail("it is HDF5 or Octave's binary; save the matrix as .mat, .npy or text");
}

void check_cell_count(std::string_view text) {
  std::uint64_t cells = 0;
  bool in_word = false;
  bool cell_is_empty = true;
  for (const char c : text) {
    const bool ends_cell = c == '\n' || c == '\t' || c == ',' || c == ';' || c == '|';
    const bool was_in_word = std::exchange(in_word, !ends_cell && c != ' ');
    if ((ends_cell ? cell_is_empty : in_word && !was_in_word) && ++cells > detail::max_text_cells)
      fail("it has more than ", detail::max_text_cells,
           " words and empty cells, the limit for compressed text; unpack it, or use .npz");
    cell_is_empty = ends_cell || (cell_is_empty && !in_word);
  }
}

Numerals read_text(Input input, std::string_view extension, std::string_view selector,
                   std::string_view default_name, bool is_unpacked) {
  // What came from a pipe or from gzip is freed at once.
  std::string text = is_unpacked ? input.read_all(detail::max_unpacked_text, "compressed text")
                                 : input.read_all(detail::max_text_file, "text");
  input = Input::from_bytes({});
  text = detail::plain_text(text);
  if (is_unpacked) check_cell_count(text);
  const bool has_prefixes = detail::trimmed(text).starts_with("0x");
  if ((extension == ".hex" || extension == ".mem") && !has_prefixes)
    return detail::parse_hex_words(text, selector, default_name);
  if (auto saved = detail::parse_octave(text, selector, default_name)) return std::move(*saved);
  if (!selector.empty()) fail("it holds one array, so ", detail::quoted(selector), " selects nothing");
  const bool has_banner = detail::lower_case(detail::trimmed(text).substr(0, 14)) == "%%matrixmarket";
  if (has_banner || extension == ".mtx") return detail::parse_matrix_market(text);
  return detail::parse_text(text, extension == ".csv" || extension == ".tsv");
}

StoredMatrix read_stored_file(const OperandSpec& spec, std::string_view default_name,
                              const std::optional<Format>& pairs) {
  std::filesystem::path path = spec.source == "-" ? "/dev/stdin" : spec.source;
  std::string extension = detail::lower_case(path.extension().native());
  Input input = Input::from_file(path);

  const bool by_columns = spec.selector.ends_with(by_columns_mark);
  const auto extents = detail::parse_extents(
      spec.selector.substr(0, spec.selector.size() - (by_columns ? by_columns_mark.size() : 0)));
  // Raw elements may start with any bytes.
  const bool is_unpacked = detail::is_gzip(input.start()) && (extents.empty() || extension == ".gz");
  if (is_unpacked) {
    input = Input::from_bytes(detail::gunzip(input));
    extension = detail::lower_case(std::exchange(path, {}).stem().extension().native());
  }
  const std::string start = input.start();
  const bool is_npy = start.starts_with("\x93NUMPY");
  constexpr std::string_view structured[] = {".npz", ".safetensors", ".mat", ".hex", ".mem"};
  if (!extents.empty() && !is_npy && std::ranges::count(structured, extension) == 0)
    return read_raw(input, extents, by_columns, pairs);
  if (detail::is_safetensors(start)) {
    const detail::Safetensors file(input);
    return file.read(detail::choose_tensor(file.names(), spec.selector, default_name));
  }
  if (start.empty()) fail("it is empty");
  if (is_npy && !spec.selector.empty())
    fail("it holds one array, so ", detail::quoted(spec.selector), " selects nothing");
  if (is_npy) return detail::read_npy(input);
  refuse_foreign_file(spec.source, extension, input);
  if (detail::is_zip(start)) return detail::read_npz(input, spec.selector, default_name);
  if (detail::is_mat(start, extension))
    return detail::read_mat(detail::mat_variables(input, is_regular_file(path) ? path : ""), spec.selector,
                            default_name);
  if (extension == ".npy" || extension == ".npz" || extension == ".safetensors")
    fail("it does not start as a ", extension, " file does");
  return read_text(std::move(input), extension, spec.selector, default_name, is_unpacked);
}

Numerals parse_typed_matrix(std::string_view typed) {
  const std::string text = detail::plain_text(typed);
  // Within brackets, "1,2;3,4" is two rows, as whoever types it means.
  const bool bare = text.find_first_of("[{") == std::string::npos;
  return detail::parse_text(bare ? concat("[", text, "]") : text);
}

Matrix as_codes(const Matrix& words, const Format& format) {
  Matrix codes = detail::reinterpreted(words, format);
  // The sign bit of e4m3, as which ue4m3 is stored, is ignored by the hardware.
  if (format.bits() == 8 * format.bytes() || format == ue4m3) return codes;
  for_each_position(codes.shape(), [&](const Position& at) {
    if (codes.code(at) <= detail::low_bits(format.bits())) return;
    fail("element ", at, " is ", to_hex(format, codes.code(at)), ", but a code of ", format, " has ",
         format.bits(), " bits; store one code in the low bits of each element",
         format.bits() == 4 ? concat(", or add @", format, "x2 for two in a byte") : "");
  });
  return codes;
}

/// Whether typed elements stand for codes of `target`.
bool holds_codes(const Matrix& matrix, const Format& target) {
  const Format& own = matrix.format();
  if (own == e4m3 && target == ue4m3) return true;
  if (target.is_integer() || !own.is_integer() || own.bits() != 8 * target.bytes() || own.bytes() == 8)
    return false;
  // PyTorch's users view bf16 as int16 to save it.
  if (!own.is_signed || (own.bytes() <= 2 && count_changed(matrix, target) > 0))
    fail("its ", own, " elements could be values or codes of ", target, "; add @", own, " or @", target,
         " to say which");
  return false;
}

}  // namespace

struct MatrixFile::State {
  std::string name;
  StoredMatrix stored;
  std::optional<Format> declared;
};

MatrixFile::MatrixFile(std::string_view spec, std::string_view default_name) {
  const std::string name = detail::quoted_path(spec);
  state_ = detail::in_context(name, [&] {
    const OperandSpec parts = split_spec(spec);
    const bool is_packed = parts.format.ends_with("x2");
    std::optional<Format> declared;
    if (!parts.format.empty())
      declared = parse_format(parts.format.substr(0, parts.format.size() - (is_packed ? 2 : 0)));
    if (is_packed && declared->bits() != 4) fail("only codes of 4 bits are packed two to a byte");
    StoredMatrix stored = parts.is_file
                              ? read_stored_file(parts, default_name, is_packed ? declared : std::nullopt)
                              : parse_typed_matrix(parts.source);
    if (auto* numerals = std::get_if<Numerals>(&stored)) {
      if (is_packed) fail("text cannot be packed; write one number for each element, and drop the x2");
      if (!declared) declared = numerals->format;
    } else if (Array& array = std::get<Array>(stored); declared) {
      const bool still_packed = is_packed && array.matrix.format() != *declared;
      array = {still_packed ? unpack_pairs(array.matrix, *declared) : as_codes(array.matrix, *declared),
               array.dimensions,
               true,
               {},
               array.extents};
    }
    return std::make_shared<const State>(State{name, std::move(stored), declared});
  });
}

const Shape& MatrixFile::shape() const {
  const auto* array = std::get_if<Array>(&state_->stored);
  return array != nullptr ? array->matrix.shape() : std::get<Numerals>(state_->stored).shape;
}

int MatrixFile::dimensions() const {
  return std::visit([](const auto& stored) { return stored.dimensions; }, state_->stored);
}

Extents MatrixFile::extents() const {
  const std::vector<Index> last{shape().batches, shape().rows, shape().columns};
  const auto* array = std::get_if<Array>(&state_->stored);
  if (array == nullptr || array->extents.size() <= 3)
    return Extents(std::vector(last.end() - dimensions(), last.end()));
  // Unpacking or transposing may have changed the last two.
  Extents all(array->extents);
  std::copy(last.begin() + 1, last.end(), all.values.end() - 2);
  return all;
}

std::optional<Format> MatrixFile::format() const {
  const auto* array = std::get_if<Array>(&state_->stored);
  return array != nullptr && array->typed ? array->matrix.format() : state_->declared;
}

std::vector<std::string> MatrixFile::warnings() const {
  std::vector<std::string> all;
  if (const auto* numerals = std::get_if<Numerals>(&state_->stored)) {
    for (const std::string& warning : numerals->warnings) all.push_back(concat(state_->name, ": ", warning));
  }
  return all;
}

int MatrixFile::element_bytes() const {
  const auto* array = std::get_if<Array>(&state_->stored);
  return array != nullptr ? array->matrix.format().bytes() : 0;
}

MatrixFile::Contents MatrixFile::read(const std::optional<Format>& target, const Conversion& how) const {
  return detail::in_context(state_->name, [&]() -> Contents {
    if (target) validate(*target);
    validate(how);
    const auto& declared = state_->declared;
    if (const auto* numerals = std::get_if<Numerals>(&state_->stored))
      return declared ? numerals->convert(declared, declared == target ? how : Conversion{})
                      : numerals->convert(target, how);
    const Array& array = std::get<Array>(state_->stored);
    if (!array.typed && !target) {
      fail("the file does not say what its ", 8 * element_bytes(),
           "-bit elements are; add @FORMAT to the operand, as in x.npy@bf16, or give their format as ",
           detail::OptionName{"--in"});
    }
    // NumPy has a dtype of its own for f16, and no other type is saved as e5m2 is.
    if (array.likely && target != array.likely && (target == f16 || array.likely == e5m2)) {
      fail("its dtype is the one that np.save gives ", *array.likely, ", not ", *target, "; add @",
           *array.likely, " to the operand to convert its values, or @", *target, " if it holds such codes");
    }
    if (!array.typed || (target && !declared && holds_codes(array.matrix, *target)))
      return {as_codes(array.matrix, *target)};
    return {array.matrix};
  });
}

Matrix read_matrix(std::string_view spec, const std::optional<Format>& target) {
  return MatrixFile(spec).read(target).matrix;
}

}  // namespace tcnum
