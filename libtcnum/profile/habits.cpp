#include "profile/habits.hpp"

#include "model/field_table.hpp"

namespace tcnum::detail {
namespace {

const FieldTable<Habits>& habit_table() {
  static const FieldTable<Habits> table = {
      {"--tf32-conversion", "MODE", "", &Habits::tf32_conversion},
      {"--fp8-promotion", "S", "", &Habits::fp8_promotion},
      {"--c-epilogue", "ORDER", "", &Habits::c_epilogue},
      {"--f16-accumulation", "", "", &Habits::f16_accumulation},
      {"--f16-gradients", "FORMAT", "", &Habits::f16_gradients},
  };
  return table;
}

}  // namespace

Habits parse_habits(std::string_view line) {
  Habits habits;
  for (const auto& [name, value] : split_options(line))
    set_by_table(habit_table(), "a library", habits, name, value);
  validate(Schedule{.promote_every = habits.fp8_promotion});
  return habits;
}

std::string to_string(const Habits& habits) { return join(words_of(habit_table(), habits), " "); }

Habits reported_habits(const Architecture* architecture) {
  if (architecture == nullptr) return {.fp8_promotion = 128};
  Habits habits{.tf32_conversion = architecture->vendor == Vendor::amd ? Rounding::rz : Rounding::rne,
                .f16_accumulation = architecture->vendor == Vendor::nvidia};
  const std::string& name = architecture->name;
  // Before Hopper, NVIDIA's conversion instruction can only round ties away from zero.
  if (name == "Ampere" || name == "Ada") habits.tf32_conversion = Rounding::rna;
  // Their FP8 units keep fewer bits than f32 does.
  if (name == "Ada" || name == "Hopper") habits.fp8_promotion = 128;
  if (name == "Hopper") habits.c_epilogue = EpilogueOrder::late_c;
  // This unit flushes subnormals, which small gradients are in f16 but not in bf16.
  if (name == "CDNA2") habits.f16_gradients = bf16;
  return habits;
}

}  // namespace tcnum::detail
