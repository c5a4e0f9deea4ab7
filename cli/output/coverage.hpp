// The report of `tcnum emulate`, on standard error.
#pragma once

#include <map>
#include <string>

#include "tcnum/emulate.hpp"

namespace tcnum::cli {

class Coverage {
 public:
  Coverage(const Ledger& ledger, std::string gpu);

  bool has_failed() const { return !at(Ledger::Section::failure).empty(); }
  void print() const;
  void print_as_json() const;

 private:
  using Counts = std::map<std::string, std::uint64_t>;

  Counts at(Ledger::Section section) const;
  /// What the host computed with the bits that any IEEE machine gives.
  Counts same() const;

  std::string gpu_;
  std::map<Ledger::Section, Counts> sections_;
};

}  // namespace tcnum::cli
