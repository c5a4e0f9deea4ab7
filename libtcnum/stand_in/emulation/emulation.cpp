#include "stand_in/emulation/emulation.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "tcnum/profile_file.hpp"

namespace tcnum::detail::stand_in {
namespace {

/// A process that outlives the command finds no file, and keeps its own account.
Ledger& map_ledger() {
  const char* const path = std::getenv(ledger_variable);
  const int file = path == nullptr ? -1 : open(path, O_RDWR | O_CLOEXEC);
  struct stat about = {};
  void* place = MAP_FAILED;
  if (file >= 0 && fstat(file, &about) == 0 && about.st_size == sizeof(Ledger))
    place = mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (file >= 0) close(file);
  return place == MAP_FAILED ? immortal<Ledger>() : *static_cast<Ledger*>(place);
}

class Account {
 public:
  /// Returns whether this process has not counted that text before.
  bool add(Section section, std::string_view text, std::uint64_t times) {
    text = text.substr(0, sizeof(Ledger::Entry::text) - 1);
    if (section == Section::failure) std::atomic_ref(ledger.failures) += times;
    const std::lock_guard lock(mutex_);
    const auto [known, is_new] = entries_.try_emplace({section, std::string(text)}, nullptr);
    if (is_new) known->second = entry_for(section, text);
    if (known->second != nullptr) std::atomic_ref(known->second->count) += times;
    return is_new;
  }

  Ledger& ledger = map_ledger();

 private:
  /// Null if the ledger is full.
  Ledger::Entry* entry_for(Section section, std::string_view text) {
    const std::atomic_ref wanted(ledger.wanted);
    for (Ledger::Entry& entry : std::span(ledger.entries, std::min(wanted.load(), Ledger::capacity))) {
      if (std::atomic_ref(entry.count) > 0 && entry.section == section && entry.text == text) return &entry;
    }
    const std::uint64_t place = wanted++;
    if (place >= Ledger::capacity) return nullptr;
    Ledger::Entry& entry = ledger.entries[place];
    entry.section = section;
    text.copy(entry.text, text.size());
    return &entry;
  }

  std::mutex mutex_;
  std::map<std::pair<Section, std::string>, Ledger::Entry*> entries_;
};

EmulatedGpu gpu_from_environment() {
  const char* const name = std::getenv(emulated_gpu_variable);
  if (name == nullptr) fail("this stand-in for CUDA works only under `tcnum emulate`");
  const char* const file = std::getenv(emulated_profile_variable);
  EmulatedGpu gpu{name, ptx::find_card(name), file == nullptr ? Profile(name) : read_profile_file(file)};
  if (const int measured = gpu.profile.provenance().multiprocessors; measured > 0)
    gpu.card.multiprocessors = measured;
  ++std::atomic_ref(immortal<Account>().ledger.processes);
  return gpu;
}

bool is_strict() { return std::getenv(strict_variable) != nullptr; }

}  // namespace

const EmulatedGpu& emulated_gpu() {
  static const EmulatedGpu* const gpu = new EmulatedGpu(gpu_from_environment());
  return *gpu;
}

void count(Section section, std::string_view text, std::uint64_t times) {
  immortal<Account>().add(section, text, times);
}

void assume(std::string_view what) {
  if (is_strict()) fail("strict is set, but ", what);
  count(Section::assumption, what);
}

void note_may_differ(std::string_view name, std::string_view why) {
  if (is_strict()) fail("strict is set, but ", name, " may differ, as ", why);
  count(Section::may_differ, name);
  count(Section::reason, concat(name, ", as ", why));
}

void report_failure(std::string_view text) {
  if (immortal<Account>().add(Section::failure, text, 1))
    std::fputs(concat("tcnum: ", text, "\n").c_str(), stderr);
}

void report_lack(std::string_view function) {
  report_failure(concat("the program calls ", function,
                        ", which is not emulated; run that part on a GPU, or leave it out"));
}

}  // namespace tcnum::detail::stand_in

void tcnum_emulate_count(int section, const char* text, std::uint64_t count) {
  tcnum::detail::stand_in::count(static_cast<tcnum::Ledger::Section>(section), text, count);
}
