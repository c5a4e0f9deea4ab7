// Runs a kernel from its PTX on the CPU, with a GPU's bits. docs/guides/ptx.md has the rules and the limits.
// Part of tcnum::ptx.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tcnum/execution.hpp"
#include "tcnum/unit.hpp"

namespace TCNUM_EXPORT tcnum {
namespace ptx {

using tcnum::to_string;

/// What a kernel can tell of a GPU, and what a launch must keep within.
struct Card {
  std::string architecture;  ///< Its name in the catalog.
  int capability = 0;        ///< 90 for sm_90.
  int multiprocessors = 0;
  int threads_per_multiprocessor = 0;
  int blocks_per_multiprocessor = 0;
  std::size_t shared_bytes_per_block = 0;  ///< The most that a kernel may ask for.
  std::size_t shared_bytes_per_multiprocessor = 0;

  friend bool operator==(const Card&, const Card&) = default;
};

/// By any name that find_architecture() takes. Throws unless it is NVIDIA's, from sm_75 on.
Card find_card(std::string_view gpu);

struct Target {
  std::string gpu = {};  ///< Empty means the one that the PTX names.
  /// Each takes the place of the matrix instructions that have its formats.
  std::vector<Unit> units = {};
  bool fuses = true;  ///< False stands for ptxas's option --fmad=false.
};

struct Dim3 {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  std::uint64_t size() const { return std::uint64_t{x} * y * z; }

  friend bool operator==(const Dim3&, const Dim3&) = default;
};

/// Memory that a kernel may touch. Its addresses are the host's. Allocations may overlap.
struct Allocation {
  const void* data = nullptr;
  std::size_t bytes = 0;
  bool is_writable = true;
  std::string name = {};  ///< For messages.
};

/// The bytes of one parameter, and the memory that they point into.
struct Argument {
  std::vector<std::byte> bytes;
  std::vector<Allocation> memory = {};

  /// A pointer to an array, which the kernel may write unless its elements are const.
  template <class T, std::size_t size>
  Argument(std::span<T, size> array)
      : Argument(static_cast<const void*>(array.data()),
                 {{array.data(), array.size_bytes(), !std::is_const_v<T>}}) {}
  template <class T>
  Argument(std::vector<T>& array) : Argument(std::span(array)) {}
  template <class T>
  Argument(const std::vector<T>& array) : Argument(std::span(array)) {}
  /// A number, a pointer or a struct.
  template <class T>
  requires std::is_trivially_copyable_v<T> Argument(const T& value, std::vector<Allocation> reached = {})
      : bytes(reinterpret_cast<const std::byte*>(&value), reinterpret_cast<const std::byte*>(&value + 1)),
        memory(std::move(reached)) {}
  Argument() = default;
};

struct Launch {
  Dim3 grid = {};
  Dim3 block = {};
  std::size_t shared_bytes = 0;      ///< Beyond those that the kernel declares.
  std::optional<Dim3> cluster = {};  ///< Unset means the kernel's own, or else one block.
  /// Any that the kernel reaches through pointers that are stored in memory.
  std::vector<Allocation> memory = {};
  bool detects_races = true;
  /// Its threads and its progress. A callback that returns false stops the kernel.
  Execution execution = {};
};

/// Where an instruction comes from.
struct Location {
  int ptx_line = 0;
  std::string file = {};  ///< Of the user's source. Empty if the PTX does not name it.
  int line = 0;

  friend bool operator==(const Location&, const Location&) = default;
};

/// Such as "kernel.py:12 (line 340 of the PTX)".
std::string to_string(const Location& location);

/// A reason why the bits may not be the card's.
struct Remark {
  enum class Kind : std::uint8_t {
    assumed,     ///< Nothing measured covers it.
    may_differ,  ///< The card itself varies, or its compiler's choice is not certain.
  };

  Kind kind = Kind::assumed;
  std::string instruction = {};  ///< Empty if it concerns the whole kernel.
  std::string text = {};
  Location location = {};  ///< The first at which it arose.

  friend bool operator==(const Remark&, const Remark&) = default;
};

std::string to_string(const Remark& remark);

struct LaunchReport {
  std::string output = {};  ///< Of printf, block by block.
  /// For each opcode that ran, at how many places of the kernel.
  std::map<std::string, int> instructions = {};
  std::vector<Remark> remarks = {};  ///< Only of instructions that ran, and each once.

  friend bool operator==(const LaunchReport&, const LaunchReport&) = default;
};

/// A kernel did what a GPU would not survive, or would not do alike each time. Memory keeps what the blocks
/// wrote until then, in the order of the grid.
class KernelError : public Error {
 public:
  enum class Kind : std::uint8_t { address, alignment, race, deadlock, trap, assertion, misuse };

  KernelError(Kind what, const std::string& text, Location where, std::string printed = {})
      : Error(text), kind(what), location(std::move(where)), output(std::move(printed)) {}

  Kind kind;
  Location location;
  std::string output;  ///< Of printf, until then.
};

struct Parameter {
  std::string name;
  std::string type;  ///< Such as "u64", or "b8" for a struct.
  std::size_t bytes = 0;
};

/// What a kernel declares.
struct Signature {
  std::string name;
  std::vector<Parameter> parameters = {};
  std::size_t shared_bytes = 0;
  int most_threads = 1024;  ///< Of a block.
};

/// A PTX file and its variables. Copies share them. Launches may come from several threads.
class Module {
 public:
  /// Throws an Error that names the line, if the text is no PTX or the GPU cannot run its target.
  explicit Module(std::string_view text, const Target& target = {});

  const Card& card() const;
  std::vector<std::string> kernels() const;

  /// A kernel is named as in the PTX or, if that is unique, as in its C++ source. This and launch() throw
  /// before the kernel starts, with the name and the line, if it has an instruction that is not supported.
  const Signature& signature(std::string_view kernel) const;
  LaunchReport launch(std::string_view kernel, const Launch& launch,
                      const std::vector<Argument>& arguments) const;

  /// Those in .global and .const, and the memory of one.
  std::vector<std::string> variables() const;
  std::span<std::byte> variable(std::string_view name) const;

 private:
  struct Contents;
  std::shared_ptr<Contents> contents_;
};

using tcnum::operator<<;
EnumNames enum_names(Remark::Kind);
EnumNames enum_names(KernelError::Kind);

}  // namespace ptx
}  // namespace tcnum
