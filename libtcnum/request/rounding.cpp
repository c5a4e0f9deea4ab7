#include "tcnum/rounding.hpp"

#include "model/field_table.hpp"

namespace tcnum {
namespace {

/// Its help lists only the modes that it takes.
FieldRow<Conversion> fraction_rounding_row() {
  FieldRow<Conversion> row("--fraction-rounding", "MODE", "", &Conversion::fraction_rounding);
  row.option.help = "Of the dropped fraction, to that many bits (rne): rne, rna, rz";
  return row;
}

}  // namespace

const FieldTable<Conversion>& field_table(const Conversion* /*unused*/) {
  static const FieldTable<Conversion> table(
      "a rounding",
      {{"--rounding", "MODE", "Where an inexact value goes (rne)", &Conversion::rounding},
       {"--overflow", "RULE", "What a value past the largest becomes (ieee)", &Conversion::overflow},
       {"--seed", "N", "For stochastic rounding; without it, each call draws its own", &Conversion::seed},
       {"--random-bits", "N", "How many bits a stochastic rounding draws (64)", &Conversion::random_bits},
       fraction_rounding_row(),
       {"--subnormals", "true|false", "Without them, a tiny value rounds to zero or the least normal number",
        &Conversion::subnormals}});
  return table;
}

ResolvedConversion resolve(const Changes<Conversion>& given, const Format& to) {
  Conversion how = given.over({});
  validate(how);

  std::vector<Note> notes;
  const Changes<Conversion> unusual(how);
  const auto note_idle = [&](std::string_view field, std::string_view need) {
    if (!unusual.has(field)) return;
    const OptionSpec& spec = table_of<Conversion>().option(field);
    notes.push_back(
        {spec.keyword, std::string(spec.name), detail::concat("has no effect here: it needs ", need)});
  };
  if (how.rounding != Rounding::stochastic) {
    for (const char* field : {"seed", "random_bits", "fraction_rounding"})
      note_idle(field, "a stochastic rounding");
  } else if (how.random_bits == 64) {
    note_idle("fraction_rounding", "fewer than 64 random bits");
  }
  if (to.is_integer() || to.fraction_bits == 0) note_idle("subnormals", "a format that has them");

  if (how.rounding == Rounding::stochastic && !given.has("seed")) how.seed = fresh_seed();
  return {how, std::move(notes)};
}

}  // namespace tcnum
