#include "helpers/units.hpp"

#include <algorithm>
#include <cctype>

#include "tcnum/catalog.hpp"
#include "tcnum/convert.hpp"
#include "tcnum/error.hpp"

namespace tcnum::test {
namespace {

template <class T>
bool is_valid(const T& value) {
  try {
    validate(value);
    return true;
  } catch (const Error&) {
    return false;
  }
}

template <class T>
std::optional<T> sometimes(Random& random, int one_in, const T& value) {
  return random.one_in(one_in) ? std::optional(value) : std::nullopt;
}

/// Hardware's two favourites come up more often.
Rounding random_rounding(Random& random) {
  return random.one_in(3) ? random.pick({Rounding::rz, Rounding::rne}) : random.pick_from(fixed_roundings);
}

Subnormals random_subnormals(Random& random) {
  return random.pick({Subnormals::keep, Subnormals::keep, Subnormals::flush, Subnormals::flush_positive});
}

int random_divisor(Random& random, int of) {
  for (;;) {
    if (const int divisor = random.between(1, of); of % divisor == 0) return divisor;
  }
}

/// Mostly near the accumulator's precision, where a bit more or less shows in the result.
int random_width(Random& random, const Model& model) {
  if (random.one_in(4)) return random.pick({0, 1, 104, random.between(0, 104)});
  if (random.one_in(4)) return random.between(21, 40);  // Around the widths of a float and of 32-bit lanes.
  return std::max(0, model.accumulation.format.fraction_bits + random.between(-6, 6));
}

std::optional<Code> random_nan(Random& random, const Format& format) {
  const Code sign = random.bits() & format.sign_mask();
  const Code payload = random.bits() >> (64 - format.fraction_bits) << format.padding_bits;
  const Code above = format.max_code() + (Code{1} << format.padding_bits);
  const Code code = sign | above | (format.has_infinity() ? payload : 0);
  return format.has_nan() && decode(format, code).is_nan() ? sometimes(random, 2, code) : std::nullopt;
}

// Each of these draws the fields of one way of summing, and may adapt the model to it.

void draw(Random& random, Fused& way, const Model& model) {
  const int least = model.accumulation.format.min_exponent();
  way = {random_width(random, model),
         sometimes(random, 2, random.pick({least + random.between(-12, 2), random.between(-10, 4)})),
         random_rounding(random)};
}

void draw(Random& random, Grouped& way, Model& model) {
  model.a = random.pick({e2m1, e2m1, e2m3, e3m2, e4m3, e5m2, e4m3fnuz});
  model.b = random.pick({model.a, e2m1, e2m3, e5m2});
  model.multiplication.format.reset();
  way.run = random_divisor(random, model.block_size);
  model.scaling = {random.pick({ue8m0, ue4m3, e5m2}),
                   way.run * random_divisor(random, model.block_size / way.run)};
  draw(random, way.fused, model);
}

void draw(Random& random, Interleaved& way, Model& model) {
  model.block_size += model.block_size % 2;
  way.widened = random.pick({f16, bf16, f32, f64, model.a});
  way.run = random_divisor(random, model.block_size / 2);
  draw(random, way.fused, model);
  way.pass_rounding = random_rounding(random);
}

void draw(Random& random, Staged& way, const Model& model) {
  way = {.group_size = random_divisor(random, model.block_size),
         .strided_groups = random.one_in(2),
         .product_bits = random_width(random, model),
         .product_rounding = random_rounding(random),
         .merge_bits = random_width(random, model),
         .sum_bits = random_width(random, model),
         .addend_bits = random_width(random, model),
         .addend_cutoff = sometimes(random, 2, random_width(random, model)),
         .normalised_bits = sometimes(random, 2, random_width(random, model))};
}

void draw(Random& random, Windowed& way, const Model& model) {
  way = {random_divisor(random, model.block_size), random_width(random, model), random_width(random, model)};
}

void draw(Random& random, Complemented& way, const Model& model) {
  way = {random_width(random, model), random_width(random, model)};
}

void draw(Random& random, Pairwise& way, Model& model) {
  model.block_size = 1 << random.between(0, 5);
  way = {random.pick({model.a, model.accumulation.format, random_format(random)}), random_rounding(random),
         random_subnormals(random), sometimes(random, 3, random_divisor(random, model.block_size)),
         random.pick({Overflow::ieee, Overflow::ieee, Overflow::infinity, Overflow::saturate})};
}

void draw(Random& random, Sequential& way, Model& model) {
  way = {random.pick({model.a, model.accumulation.format, random_format(random)}),
         random_rounding(random),
         random_subnormals(random),
         random.one_in(2) ? 1 : random_divisor(random, model.block_size),
         random.one_in(3),
         random.one_in(3)};
  if (random.one_in(3)) model.nans.rule = NanRule::stepwise;
}

void draw(Random& random, Exact& /*unused*/, Model& model) {
  if (random.one_in(16)) model.block_size = max_block_size + random.between(1, 20);
}

Model random_model(Random& random, Summation way) {
  Model model;
  model.a = random_format(random, random.pick({8, 16, 16, 64}));
  model.b = random.one_in(3) ? random_format(random) : model.a;
  model.block_size = random.one_in(24) ? max_block_size : random.pick({1, 2, 3, 4, 4, 6, 8, 8, 12, 16, 32});
  const Format accumulator = random.pick({f32, f32, f16, random_format(random), random_format(random)});
  if (random.one_in(2)) {
    model.multiplication = {random_subnormals(random),
                            sometimes(random, 2, random.pick({accumulator, random_format(random)})),
                            random_rounding(random), random_subnormals(random),
                            static_cast<ProductOverflow>(random.between(0, 2))};
  }
  model.accumulation = {accumulator,
                        sometimes(random, 5, random_format(random)),
                        random_rounding(random),
                        random.pick({Overflow::ieee, Overflow::infinity, Overflow::saturate}),
                        random_subnormals(random),
                        random_subnormals(random),
                        static_cast<ZeroSign>(random.between(0, 2))};
  model.accumulation.addend_format = sometimes(random, 12, random.pick({f16, bf16, e5m2}));
  model.accumulation.result_format = sometimes(random, 12, random.pick({f16, bf16, e5m2}));
  model.nans = {static_cast<NanRule>(random.between(0, 2)), random_nan(random, accumulator),
                random_nan(random, accumulator)};
  std::visit([&](auto& fields) { draw(random, fields, model); }, way);
  model.summation = way;
  return model;
}

/// Feeds a model with one to three blocks an instruction, perhaps sparse or scaled.
Unit random_instruction(Random& random, const Model& model) {
  Unit unit(model, model.block_size * random.pick({1, 1, 2, 3}));
  if (random.one_in(6)) {
    unit.sparsity = random.pick({Sparsity::two_of_four, Sparsity::one_of_two, Sparsity::four_of_eight});
    unit.k *= 2;
    if (model.scaling) unit.model.scaling->block *= 2;
  }
  if (!model.scaling && random.one_in(6) && !model.a.is_integer()) {
    unit.model.scaling = {random.pick({ue8m0, ue8m0, ue4m3, e4m3}), random_divisor(random, unit.k)};
  }
  return unit;
}

/// A value near the present one, or an empty string for a field that is best left alone.
std::string nearby_value(Random& random, const Unit& unit, const Field& field) {
  const std::string& name = field.name;
  const auto halved_or_doubled = [&] {
    return std::to_string(std::stoi(field.text()) * random.pick({1, 4}) / 2);
  };
  if (name.ends_with("run") && !field.is_set()) return random.pick<std::string>({"1", "2", "4"});
  if (name == "k" || name.ends_with("chains") || name.ends_with("size") || name.ends_with("run") ||
      name.ends_with("block"))
    return halved_or_doubled();
  if (name == "seed") return {};
  if (name.ends_with("floor")) return random.pick<std::string>({"none", "-140", "-126", "-14", "0"});
  if (name.ends_with("cutoff") || name.ends_with("normalised_bits"))
    return random.pick<std::string>({"none", "12", "24", "30"});
  if (std::holds_alternative<std::int64_t>(field.value))
    return std::to_string(std::stoi(field.text()) + random.between(-4, 4));
  if (const auto* flag = std::get_if<bool>(&field.value)) return *flag ? "false" : "true";
  if (name.ends_with("rounding")) return to_string(random_rounding(random));
  if (name.ends_with("subnormals")) return to_string(static_cast<Subnormals>(random.between(0, 2)));
  if (name == "multiplication.overflow") return to_string(static_cast<ProductOverflow>(random.between(0, 2)));
  if (name.ends_with("overflow")) return to_string(static_cast<Overflow>(random.between(0, 3)));
  if (name == "accumulation.zero_sign") return to_string(static_cast<ZeroSign>(random.between(0, 2)));
  if (name == "nans.rule") return to_string(static_cast<NanRule>(random.between(0, 2)));
  if (name == "a" || name == "b")
    return to_string(random_format(random, std::clamp(unit.model.a.bits(), 4, 16)));
  if (name.ends_with("format") || name.ends_with("rounded_to"))
    return to_string(random.pick({f32, f16, bf16, Format::ieee(8, random.between(8, 22))}));
  return {};
}

std::string identifier(const std::string& text) {
  std::string name;
  for (const char c : text) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) {
      name += c;
    } else if (!name.ends_with('_')) {
      name += '_';
    }
  }
  return name;
}

}  // namespace

const std::vector<NamedUnit>& catalog_units() {
  static const std::vector<NamedUnit> all = [] {
    std::vector<NamedUnit> units;
    const auto add = [&](const std::string& name, const Unit& unit) {
      const auto same = [&](const NamedUnit& known) { return known.unit == unit; };
      if (std::none_of(units.begin(), units.end(), same)) units.push_back({identifier(name), unit});
    };
    for (const Architecture& architecture : architectures()) {
      for (const Instruction& row : architecture.instructions) {
        std::string name = to_string(row);
        if (name.ends_with("f8f6f4") || name.find("_iu") != std::string::npos)
          name += " " + to_string(row.model.a) + " " + to_string(row.model.b);
        add(name, row);
        for (const Reading& reading : row.readings) add(name + " " + reading.name, row.reading(reading.name));
      }
    }
    return units;
  }();
  return all;
}

Format random_format(Random& random, int most_bits) {
  for (;;) {
    Format format =
        random.pick({f64, f32, tf32, f16, bf16, e5m2, e4m3, e4m3fnuz, e5m2fnuz, e3m2, e2m3, e2m1});
    if (random.one_in(3)) {
      const int exponent_bits = random.between(2, std::min(11, most_bits - 2));
      format = Format::ieee(exponent_bits, random.between(1, std::min(52, most_bits - 1 - exponent_bits)));
      if (random.one_in(2)) format.encoding = random.pick({Encoding::fn, Encoding::fnuz, Encoding::finite});
      if (random.one_in(3)) format.bias += random.between(-6, 6) * random.pick({1, 1, 20});
      if (random.one_in(8)) format.padding_bits = random.between(1, 5);
    }
    if (format.bits() - format.padding_bits <= most_bits && is_valid(format)) return format;
  }
}

Unit random_unit(Random& random, const Summation& way) {
  for (;;) {
    if (const Unit unit = random_instruction(random, random_model(random, way)); is_valid(unit)) return unit;
  }
}

Unit random_variant(Random& random, const Summation& way) {
  // Most rows have operands of 8 bits, so the width is drawn first.
  int bytes = 0;
  for (int attempt = 0;; ++attempt) {
    if (attempt % 4096 == 0) bytes = random.pick({1, 2, 2, 4});
    const Unit& row = random.pick_from(catalog_units()).unit;
    if (row.model.summation.index() != way.index() || !has_narrow_operands(row) ||
        row.model.a.bytes() != bytes)
      continue;
    Unit unit = row;
    for (int changes = random.between(1, 3); changes > 0;) {
      const std::vector<Field> all = fields(unit);
      const Field& field = random.pick_from(all);
      const std::string value = nearby_value(random, unit, field);
      if (value.empty()) continue;
      set_field(unit, field.name, value);
      --changes;
    }
    if (unit.model.accumulation.format != row.model.accumulation.format)
      unit.model.nans = {row.model.nans.rule};
    if (unit != row && is_valid(unit)) return unit;
  }
}

Unit random_integer_unit(Random& random) {
  const auto integers = [&](int bits) { return Format::integer(bits, !random.one_in(3)); };
  for (;;) {
    const Model model{.a = integers(random.pick({2, 4, 8, 8, 16, 32})),
                      .b = integers(random.pick({4, 8, 8, 13, 32})),
                      .block_size = random.pick({1, 3, 4, 16, 32}),
                      .summation = Exact{},
                      .accumulation = {.format = integers(random.pick({8, 16, 20, 32, 32})),
                                       .overflow = random.pick({Overflow::wrap, Overflow::saturate})}};
    if (const Unit unit = random_instruction(random, model); is_valid(unit)) return unit;
  }
}

Schedule random_schedule(Random& random, const Unit& unit, Index k) {
  // A run may start only where a sparse group or a scale's block does.
  const int whole = unit.model.scaling ? unit.model.scaling->block : unit.sparse_group();
  const auto length = [&] {
    const int step = random.pick({whole, unit.k, unit.k});
    return Index{step} * random.between(1, std::max(2, static_cast<int>(k) / step / 2));
  };
  Schedule schedule;
  if (random.one_in(3)) {
    schedule.split_k_size = length();
  } else if (random.one_in(2)) {
    schedule.split_k_count = random.between(1, 7);
    schedule.split_k_tile = random.one_in(2) ? length() : 0;
    schedule.split_k_interleaved = random.one_in(2);
    schedule.split_k_balanced = !schedule.split_k_interleaved && random.one_in(2);
  }
  const bool floating = !unit.model.a.is_integer();
  if (floating) schedule.partial_format = sometimes(random, 4, random.pick({f16, bf16, f32}));
  schedule.reduction = static_cast<Reduction>(random.between(0, 10));
  if (random.one_in(4)) {
    schedule.lanes = random.between(2, 6);
    schedule.lane_run = random.one_in(2) ? length() : 0;
    schedule.lane_reduction = random.pick({Reduction::in_order, Reduction::reversed, Reduction::tree,
                                           Reduction::halves, Reduction::paired_halves});
  }
  if (random.one_in(3)) schedule.promote_every = length();
  if (random.one_in(3) && !schedule.split_k_interleaved && k % whole == 0) schedule.residue_first = length();

  if (random.one_in(3)) schedule.alpha = random.pick({-1.0, 0.1, 3.0, 0x1p-20});
  if (random.one_in(3)) schedule.beta = random.pick({0.0, -1.0, 0.3, 2.0});
  schedule.addend = random.pick({Addend::automatic, Addend::automatic, Addend::epilogue,
                                 schedule.beta == 1 ? Addend::chain : Addend::automatic});
  if (const auto order = random.between(0, 4); order < 4)
    schedule.epilogue = static_cast<EpilogueOrder>(order);
  schedule.out = sometimes(random, 3, random.pick({f16, bf16, e4m3, f32, f64}));
  if (schedule.out) {
    schedule.out_rounding = random.pick({Rounding::rne, random_rounding(random)});
    schedule.out_overflow = random.pick({Overflow::ieee, Overflow::saturate});
  }
  return schedule;
}

Schedule random_faulty_schedule(Random& random, const Unit& unit, Index k) {
  Schedule schedule = random_schedule(random, unit, k);
  if (k > 1 && random.one_in(5)) schedule.drop_last = random.between(1, static_cast<int>(k) - 1);
  return schedule;
}

bool has_narrow_operands(const Unit& unit) {
  const auto narrow = [](const Format& format) { return format.bits() <= 16 || format == tf32; };
  return narrow(unit.model.a) && narrow(unit.model.b);
}

}  // namespace tcnum::test
