#include "fuzz/targets.hpp"

#include <algorithm>

#include "check/verify/kernels.hpp"
#include "io/arrays/mat.hpp"
#include "io/arrays/numerals.hpp"
#include "io/arrays/safetensors.hpp"
#include "io/plain_text.hpp"
#include "tcnum/model_file.hpp"
#include "tcnum/profile_file.hpp"
#include "tcnum/ptx.hpp"

namespace tcnum::test {
namespace {

void insist(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(claim);
}

detail::Input input_of(std::string_view bytes) { return detail::Input::from_bytes(std::string(bytes)); }

void fuzz_npy(std::string_view bytes) {
  const Matrix matrix = detail::read_npy(input_of(bytes)).matrix;
  insist(matrix.bytes().size() <= bytes.size(), "an array is no larger than its file");
  const Shape& shape = matrix.shape();
  std::string written;
  detail::write_npy([&](std::string_view part) { written += part; }, matrix,
                    std::vector{shape.batches, shape.rows, shape.columns});
  const Matrix again = detail::read_npy(input_of(written)).matrix;
  insist(detail::reinterpreted(again, matrix.format()) == matrix, "what is written reads back");
}

void fuzz_npz(std::string_view bytes) { detail::read_npz(input_of(bytes), "", "a"); }

/// Version 7.3 is left out, since matio reads it.
void fuzz_mat(std::string_view bytes) {
  if (!detail::is_mat_hdf5(bytes)) detail::read_mat(detail::mat_variables(input_of(bytes), {}), "", "a");
}

void fuzz_safetensors(std::string_view bytes) {
  const detail::Safetensors file(input_of(bytes));
  for (const std::string& name : file.names())
    insist(file.read(name).matrix.bytes().size() <= 2 * bytes.size(),
           "a tensor is no larger than its file allows");
  // A few bytes can ask for a convolution of any size, so only a file without padding is computed.
  if (file.has("q") || (file.has("y") && !file.metadata().contains("padding")))
    detail::verify_kernel(file, {}, {});
  if (!file.has("d")) return;
  const VectorFile vectors = detail::read_vectors(input_of(bytes));
  unit_of(vectors);
  schedule_of(vectors);
}

void convert_numerals(const detail::Numerals& numerals, std::size_t choice) {
  // A sparse file may be far smaller than its matrix, and filling that would only slow the search.
  if (numerals.shape.size() > 1 << 16) return;
  const Format format = named_formats()[choice % named_formats().size()];
  const Matrix matrix = numerals.convert(format, {static_cast<Rounding>(choice % 7)}).matrix;
  if (matrix.shape().size() == 0) return;
  std::string written;
  write_text([&](std::string_view part) { written += part; }, matrix, true);
  insist(detail::parse_text(written).convert(format, {}).matrix == matrix, "printed codes read back");
}

void fuzz_text(std::string_view bytes) {
  convert_numerals(detail::parse_text(detail::plain_text(bytes)), bytes.size());
}

void fuzz_matrix_market(std::string_view bytes) {
  convert_numerals(detail::parse_matrix_market(detail::plain_text(bytes)), bytes.size());
}

void fuzz_octave(std::string_view bytes) {
  const auto numerals = detail::parse_octave(detail::plain_text(bytes), "", "a");
  if (!numerals) throw Error("it is not Octave's");
  convert_numerals(*numerals, bytes.size());
}

void fuzz_hex(std::string_view bytes) {
  convert_numerals(detail::parse_hex_words(detail::plain_text(bytes), "", "a"), bytes.size());
}

void fuzz_model(std::string_view bytes) {
  const Unit unit = unit_from_json(bytes);
  insist(unit_from_json(to_json(unit)) == unit, "a model reads back");
}

void fuzz_profile(std::string_view bytes) {
  const Profile profile = profile_from_json(bytes);
  for (const Index m : {1, 17, 4096}) {
    for (const Format& in : {bf16, tf32}) validate(profile.predict({m, 64, 512, in}).schedule);
  }
}

/// With the names of formats, GPUs and instructions.
void fuzz_options(std::string_view bytes) {
  const auto words = detail::split_words(bytes);
  const Request options = parse_request(std::vector<std::string>(words.begin(), words.end()));
  choose_schedule(options);
  choose_unit(options);
}

/// Each kernel is decoded, and runs for a moment with every pointer at one array.
void fuzz_ptx(std::string_view bytes) {
  // Messages may show a file's name, in any script.
  std::string text(bytes);
  for (char& c : text) c = static_cast<char>(c & 0x7F);
  const ptx::Module module(text);
  for (const std::string& kernel : module.kernels()) {
    std::vector<std::uint32_t> words(1024);
    std::vector<ptx::Argument> arguments;
    for (const ptx::Parameter& parameter : module.signature(kernel).parameters)
      arguments.emplace_back(words).bytes.resize(parameter.bytes);
    const ptx::Launch launch{
        .block = {128}, .shared_bytes = 4096, .execution = {.progress = [](double) { return false; }}};
    try {
      module.launch(kernel, launch, arguments);
    } catch (const Cancelled&) {
      return;
    } catch (const ptx::KernelError&) {
      return;
    }
  }
}

}  // namespace

bool FuzzTarget::run(std::string_view bytes) const {
  try {
    parse(bytes);
    return true;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    insist(std::all_of(message.begin(), message.end(),
                       [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }),
           "a message holds no raw bytes");
    return false;
  }
}

std::span<const FuzzTarget> fuzz_targets() {
  static constexpr FuzzTarget targets[] = {{"npy", fuzz_npy},         {"npz", fuzz_npz},
                                           {"mat", fuzz_mat},         {"safetensors", fuzz_safetensors},
                                           {"text", fuzz_text},       {"matrix_market", fuzz_matrix_market},
                                           {"octave", fuzz_octave},   {"hex", fuzz_hex},
                                           {"model", fuzz_model},     {"profile", fuzz_profile},
                                           {"options", fuzz_options}, {"ptx", fuzz_ptx}};
  return targets;
}

}  // namespace tcnum::test
