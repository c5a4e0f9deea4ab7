// Everything that a command says. Results go to standard output, and all else to standard error.
//
// Ctrl-C ends the program at once: an OutputFile is not in place before it is complete. A command that must
// first tidy up, or report what it has, holds a DeferredInterrupt.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tcnum/catalog.hpp"
#include "tcnum/progress.hpp"
#include "tcnum/schedule.hpp"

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

/// The same for a published multiword scheme that no GPU has confirmed.
void note_evidence(const Schedule& schedule);

/// "tcnum" and its arguments, quoted for a shell where they need it: what a file records as its origin.
const std::string& command_line();
/// For main().
void record_command_line(std::span<char* const> arguments);

/// The word as a shell must be given it.
std::string shell_word(std::string_view word);

/// While one lives, Ctrl-C makes the library's calls throw Cancelled. A second Ctrl-C ends the program.
class DeferredInterrupt {
 public:
  DeferredInterrupt();
  DeferredInterrupt(const DeferredInterrupt&) = delete;
  DeferredInterrupt& operator=(const DeferredInterrupt&) = delete;
  ~DeferredInterrupt();
};

/// Whether Ctrl-C was pressed while a DeferredInterrupt existed.
bool interrupted();

}  // namespace tcnum::cli
