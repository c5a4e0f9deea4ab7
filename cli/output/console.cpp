#include "output/console.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <locale>
#include <set>
#include <system_error>

#include "tcnum/error.hpp"

namespace tcnum::cli {
namespace {

std::atomic<bool> ctrl_c_pressed = false;
std::string recorded_command_line = "tcnum";

/// Of the printable character that starts `text`, in UTF-8; 0 if it is none.
std::size_t printable_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return first >= 0x20 && first != 0x7F ? 1 : 0;
  const auto& utf8 = std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  std::mbstate_t state{};
  const auto* start = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* end = nullptr;
  char32_t c = 0;
  char32_t* written = nullptr;
  utf8.in(state, start, start + text.size(), end, &c, &c + 1, written);
  const bool reorders_text = (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  return c < 0xA0 || reorders_text ? 0 : static_cast<std::size_t>(end - start);
}

std::string escaped(std::string_view text, std::string_view allowed) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = allowed.find(text[0]) != std::string::npos ? 1 : printable_length(text);
    if (length > 0) {
      safe += text.substr(0, length);
    } else {
      safe += fmt::format("\\x{:02X}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return safe;
}

/// Leaves a signal that the parent process ignores ignored, as for a job in the background.
void handle_ctrl_c(void (*handler)(int)) {
  struct sigaction action {};
  if (sigaction(SIGINT, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) return;
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace

std::string printable(std::string_view text) { return escaped(text, ""); }

void print(std::string_view text) {
  ProgressBar::erase();
  const std::string safe = escaped(text, "\n\t");
  if (std::fwrite(safe.data(), 1, safe.size(), stdout) != safe.size() || std::fflush(stdout) != 0)
    throw Error("cannot write to standard output: " + std::generic_category().message(errno));
}

void print_line(std::string_view text) { print(std::string(text) + "\n"); }

void note(std::string_view text) {
  ProgressBar::erase();
  std::fputs(("tcnum: " + escaped(text, "\n") + "\n").c_str(), stderr);
}

void print_notes(const std::vector<Note>& notes) {
  static std::set<std::string> printed;
  for (const Note& each : notes) {
    if (printed.insert(to_string(each)).second)
      note(each.option.empty() ? each.text : each.option + " " + each.text);
  }
}

void note_basis(const std::string& subject, Basis basis) {
  if (basis < Basis::assumed) note(subject + " is " + to_string(basis));
}

std::vector<std::string> texts_of(const std::vector<Note>& notes) {
  std::vector<std::string> texts;
  for (const Note& each : notes) texts.push_back(to_string(each));
  return texts;
}

const std::string& command_line() { return recorded_command_line; }

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("-_.,:/=@+", c) != nullptr;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string escaped = "'";
  for (const char c : word) escaped += c == '\'' ? R"('\'')" : std::string(1, c);
  return escaped + "'";
}

void record_command_line(std::span<char* const> arguments) {
  for (const std::string_view word : arguments) recorded_command_line += " " + shell_word(word);
}

DeferredInterrupt::DeferredInterrupt() {
  handle_ctrl_c([](int /*unused*/) { ctrl_c_pressed = true; });
}

DeferredInterrupt::~DeferredInterrupt() { handle_ctrl_c(SIG_DFL); }

bool interrupted() { return ctrl_c_pressed; }

}  // namespace tcnum::cli
