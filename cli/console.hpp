// Everything that a command says. Results go to standard output, and all else to standard error.
//
// Ctrl-C ends the program at once: an OutputFile is not in place before it is complete. A command that must
// first tidy up, or report what it has, holds a Progress, whose callback then returns false.
#pragma once

#include <chrono>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "tcnum/catalog.hpp"

namespace tcnum::cli {

/// Writes to standard output, with control characters escaped but for newlines and tabs. Throws if it cannot.
void print(std::string_view text);

/// print() with a newline. For JSON too.
void print_line(std::string_view text);

/// One line on standard error, after "tcnum: ".
void note(std::string_view text);

/// For text from a file or a file's name: one line, with control characters and invalid UTF-8 escaped.
std::string printable(std::string_view text);

/// Says that a row is only reported, or disputed, if it is; once for each row.
void note_evidence(const Instruction& row);

/// "tcnum" and its arguments, quoted for a shell where they need it: what a file records as its origin.
const std::string& command_line();
/// For main().
void record_command_line(std::span<char* const> arguments);

/// A line on a terminal that appears once the work has taken a second, and is erased at the end.
class Progress {
 public:
  explicit Progress(std::string label);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Takes the fraction done. Returns false after Ctrl-C; a second Ctrl-C ends the program.
  bool update(double fraction);
  /// update(), for Execution::progress.
  std::function<bool(double)> callback() {
    return [this](double fraction) { return update(fraction); };
  }

 private:
  std::string label_;
  std::chrono::steady_clock::time_point start_;
  std::chrono::steady_clock::time_point shown_;
};

/// Whether Ctrl-C was pressed while a Progress existed.
bool interrupted();

}  // namespace tcnum::cli
