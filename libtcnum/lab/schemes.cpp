// The study of multiword schemes.
#include <algorithm>
#include <iterator>

#include "lab/setup.hpp"
#include "plan/multiword.hpp"
#include "tcnum/multiword.hpp"

namespace tcnum::detail::lab {
namespace {

/// An item of the option "scheme". A general one has no `published`, and takes each way of accumulating.
struct NamedScheme {
  std::string name;
  Format format;
  std::optional<MultiwordScheme> published = {};
  int words = 0;
  int products = 0;

  /// Whether it was named without a number of words, and can take one.
  bool is_open() const { return words == 0 && (!published || facts_of(*published).takes_words); }
};

/// Such as "bf16x6". The count fills a triangle of pairs if it can, and otherwise a square.
NamedScheme parse_general_scheme(const std::string& name) {
  const std::size_t times = name.rfind('x');
  const int products =
      times == std::string::npos ? 0 : parse_integer<int>(name.substr(times + 1)).value_or(0);
  for (const bool square : {false, true}) {
    for (int words = 1; words <= 32; ++words) {
      if (products == (square ? words * words : words * (words + 1) / 2))
        return {name, parse_format(name.substr(0, times)), {}, words, products};
    }
  }
  fail(detail::quoted(name),
       " is not a format, 'x' and a triangular or square number of products, such as bf16x6");
}

/// With the option "words", a general scheme may be a format alone.
NamedScheme parse_open_scheme(const std::string& name) {
  return name.find('x') == std::string::npos ? NamedScheme{name, parse_format(name)}
                                             : parse_general_scheme(name);
}

/// Such as "ozaki2", which may go on with a format and a number of words, as in "ozaki2:f16:12".
NamedScheme parse_published_scheme(const std::string& name) {
  const std::vector<std::string_view> parts = split_words(name, ":");
  const auto scheme = parse<MultiwordScheme>(parts.empty() ? name : parts.front());
  const std::optional<Format> usual = facts_of(scheme).format;
  if (!usual) fail(scheme, " is a way of accumulating; give it in the option accumulate");
  NamedScheme named{name, *usual, scheme};
  for (const std::string_view part : std::span(parts).subspan(1)) {
    if (const auto words = parse_integer<int>(part)) {
      if (!facts_of(scheme).takes_words) fail("the number of words of ", scheme, " cannot be chosen");
      named.words = *words;
    } else {
      named.format = parse_format(part);
    }
  }
  return named;
}

struct SchemeVariant {
  Design design;
  std::string scheme;
  std::string accumulate;
};

/// Replaces each open scheme by a copy for each of these numbers of words.
std::vector<NamedScheme> with_each_count(const std::vector<NamedScheme>& schemes,
                                         const std::vector<Index>& counts) {
  if (std::ranges::none_of(schemes, &NamedScheme::is_open))
    fail(
        "option words needs a scheme whose number of words is left open, such as ozaki2 in the option "
        "published, or bf16 in the option scheme");
  std::vector<NamedScheme> all;
  for (const NamedScheme& scheme : schemes) {
    if (!scheme.is_open()) {
      all.push_back(scheme);
      continue;
    }
    for (const Index count : counts) all.emplace_back(scheme).words = static_cast<int>(count);
  }
  return all;
}

std::vector<NamedScheme> named_schemes(const Setup& setup) {
  const bool varies_words = setup.is_given("words");
  // To name either kind is to leave out the other's defaults.
  const bool takes_all = !setup.is_given("scheme") && !setup.is_given("published");
  std::vector<NamedScheme> schemes;
  for (const auto& [option, parser] :
       {std::pair("scheme", varies_words ? &parse_open_scheme : &parse_general_scheme),
        {"published", &parse_published_scheme}}) {
    if (takes_all || setup.is_given(option))
      std::ranges::copy(setup.each(option, parser), std::back_inserter(schemes));
  }
  for (const char* option : {"accumulate", "rounding"}) {
    if (setup.is_given(option) && !takes_all && !setup.is_given("scheme"))
      fail("option ", option,
           " has no effect on a published scheme; leave it out, or give the option scheme too");
  }
  return varies_words ? with_each_count(schemes, setup.integers("words", 1)) : schemes;
}

/// Each scheme on each design whose operands are in its format. A GPU that was named without a format must
/// have such a unit.
std::vector<SchemeVariant> scheme_variants(const Setup& setup) {
  std::vector<SchemeVariant> variants;
  for (const NamedScheme& scheme : named_schemes(setup)) {
    for (Design design : setup.designs({scheme.format})) {
      Schedule& schedule = design.schedule;
      if (schedule.multiword || schedule.words > 0 || schedule.word_products > 0)
        fail(design.name,
             " has a multiword schedule, but this study takes its schemes from the options scheme and "
             "published");
      if (design.unit.model.a != scheme.format) continue;
      schedule.multiword = scheme.published;
      schedule.words = scheme.words;
      schedule.word_products = scheme.products;
      if (scheme.published) {
        variants.push_back({design, scheme.name, "published"});
        continue;
      }
      for (const Accumulate accumulate : setup.choices<Accumulate>("accumulate")) {
        Schedule& own =
            variants.emplace_back(SchemeVariant{design, scheme.name, to_string(accumulate)}).design.schedule;
        own.multiword = static_cast<MultiwordScheme>(accumulate);
        own.convert = own.convert.value_or(setup.choice<Rounding>("rounding"));
        if (accumulate != Accumulate::inside && own.addend == Addend::automatic)
          own.addend = Addend::epilogue;
      }
    }
  }
  if (variants.empty()) fail("no design takes the format of any of the schemes");
  for (const SchemeVariant& variant : variants) {
    validate(variant.design.schedule);
    check_words(variant.design);
  }
  return variants;
}

Table run_multiword(const Setup& setup) {
  std::vector<SchemeVariant> variants = scheme_variants(setup);
  const auto& given = setup.input().operands;
  const Format data = given ? given->a.format : parse_format(setup.text("data"));
  const Format plain = holds(f32, data) ? f32 : f64;
  variants.push_back({{fma_chain(plain, plain), {}, concat("fma ", plain)}, "none", "inside"});

  const std::vector<Index> lengths = setup.lengths();
  std::vector<Sample> samples;
  for (const Index k : lengths) samples.push_back(setup.sample(variants.back().design.unit, k, data));
  Table table{concat("Error of multiword products of ", data, ": ", setup.describe_data()), {}};
  const bool shows_bits = std::ranges::any_of(variants, follows_cublas, &SchemeVariant::design);
  for (const auto& [design, scheme, accumulate] : variants) {
    for (std::size_t n = 0; n < lengths.size(); ++n) {
      const Execution execution = setup.begin_part(table.rows(), std::ssize(variants) * std::ssize(lengths));
      const Operands operands = samples[n].operands(design.unit);
      const std::string label = concat(
          design.name, ", ", scheme, accumulate == "published" ? "" : " " + accumulate,
          setup.is_given("words") && design.schedule.words > 0 ? concat(", ", design.schedule.words, " words")
                                                               : "",
          ", K = ", lengths[n]);
      const Prediction made = setup.settle(design, operands, label, execution);
      const auto plan = plan_multiword(made.unit, made.schedule);
      append(table, {{"design", design.name},
                     {"scheme", scheme},
                     {"words", Index{plan ? plan->words : 1}},
                     {"products", plan ? plan->cost() : 1},
                     {"accumulate", accumulate},
                     {"k", lengths[n]}});
      if (shows_bits) {
        for (const auto& [name, value] : choices_of_cublas(made)) append(table, {{name, value}});
      }
      const Matrix d = made.matmul(operands, execution);
      // Operands that a scheme first rounds to f32 count as they were given.
      append_errors(table, measure_errors(d, made.unit, operands, made.schedule, Against::given, execution));
    }
  }
  return table;
}

}  // namespace

StudyEntry multiword_study() {
  return {{"multiword", "Error of precise products that are built from several imprecise ones",
           joined({design_options("H100", ""),
                   {{"scheme", "tf32x1,tf32x3,f16x3,bf16x3,bf16x6,bf16x9,s8x10",
                     "General schemes, each a format and a number of products"},
                    {"accumulate", "inside,separate,outside", "Where their words' products are added"},
                    {"rounding", "rne", "Of each of their floating-point words"},
                    {"published", "cutlass-3xtf32,triton-tf32x3,ootomo-yokota,bf16x9,ozaki1:4,ozaki2:8",
                     "Published schemes, each as NAME[:FORMAT][:WORDS]"},
                    {"words", "",
                     "Numbers of words, for each scheme that is named without one, such as ozaki2 or bf16"},
                    {"data", "f32", "The format of random operands"}},
                   data_options("1024", "32")}),
           true},
          run_multiword,
          {"design", "scheme", "words", "products", "accumulate", "k"}};
}

}  // namespace tcnum::detail::lab
