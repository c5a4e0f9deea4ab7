#include "console.hpp"

#include <fmt/core.h>
#include <unistd.h>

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
bool progress_is_drawn = false;
int live_progress_count = 0;
std::string recorded_command_line = "tcnum";

/// Of the printable character that starts `text`, in UTF-8; 0 if it is none.
std::size_t printable_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return first >= 0x20 && first != 0x7F ? 1 : 0;
  const auto& utf8 = std::use_facet<std::codecvt<char32_t, char, std::mbstate_t>>(std::locale::classic());
  std::mbstate_t state{};
  const char* end = nullptr;
  char32_t c = 0;
  char32_t* written = nullptr;
  utf8.in(state, text.data(), text.data() + text.size(), end, &c, &c + 1, written);
  const bool reorders_text = (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
  return c < 0xA0 || reorders_text ? 0 : static_cast<std::size_t>(end - text.data());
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

void erase_progress() {
  if (progress_is_drawn) std::fputs("\r\033[K", stderr);
  progress_is_drawn = false;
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
  erase_progress();
  const std::string safe = escaped(text, "\n\t");
  if (std::fwrite(safe.data(), 1, safe.size(), stdout) != safe.size() || std::fflush(stdout) != 0)
    throw Error("cannot write to standard output: " + std::generic_category().message(errno));
}

void print_line(std::string_view text) { print(std::string(text) + "\n"); }

void note(std::string_view text) {
  erase_progress();
  std::fputs(("tcnum: " + escaped(text, "\n") + "\n").c_str(), stderr);
}

void note_evidence(const Instruction& row) {
  static std::set<std::string> noted;
  if (row.evidence < Evidence::reported || !noted.insert(to_string(row)).second) return;
  if (row.evidence == Evidence::reported)
    return note(to_string(row) +
                " is only reported: it follows a published description, and no vector tests it");
  std::string names;
  for (const Reading& reading : row.readings)
    names += names.empty() ? reading.name + " (the default)" : ", " + reading.name;
  note(to_string(row) + " is disputed: sources disagree and no vector decides; --reading takes " + names);
}

const std::string& command_line() { return recorded_command_line; }

void record_command_line(std::span<char* const> arguments) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("-_.,:/=@+", c) != nullptr;
  };
  for (const std::string_view word : arguments) {
    const char* quote = !word.empty() && std::all_of(word.begin(), word.end(), is_plain) ? "" : "'";
    recorded_command_line.append(" ").append(quote);
    for (const char c : word) recorded_command_line += c == '\'' ? R"('\'')" : std::string(1, c);
    recorded_command_line += quote;
  }
}

Progress::Progress(std::string label)
    : label_(printable(label)), start_(std::chrono::steady_clock::now()), shown_(start_) {
  if (live_progress_count++ == 0 && !ctrl_c_pressed)
    handle_ctrl_c([](int /*unused*/) { ctrl_c_pressed = true; });
}

Progress::~Progress() {
  erase_progress();
  if (--live_progress_count == 0) handle_ctrl_c(SIG_DFL);
}

bool Progress::update(double fraction) {
  using std::chrono_literals::operator""ms;
  static const bool on_terminal = isatty(STDERR_FILENO) != 0;
  const auto now = std::chrono::steady_clock::now();
  if (on_terminal && now - start_ >= 1000ms && now - shown_ >= 100ms) {
    shown_ = now;
    fraction = std::clamp(fraction, 0.0, 1.0);
    const double elapsed = std::chrono::duration<double>(now - start_).count();
    const std::string left =
        fraction > 0.01 ? fmt::format(", {:.0f} s left", elapsed * (1 - fraction) / fraction) : "";
    constexpr std::size_t width = 30;
    const std::string bar(static_cast<std::size_t>(fraction * width), '#');
    std::fputs(
        fmt::format("\r{} [{:<{}}] {:3.0f}%{}\033[K", label_, bar, width, 100 * fraction, left).c_str(),
        stderr);
    progress_is_drawn = true;
  }
  return !interrupted();
}

bool interrupted() { return ctrl_c_pressed; }

}  // namespace tcnum::cli
