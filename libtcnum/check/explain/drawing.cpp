#include "check/explain/drawing.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "check/explain/findings.hpp"
#include "format/arithmetic.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

struct BitRow {
  std::string label;
  Number value;
  int kept_to = no_exponent;  ///< Bits below this exponent are lost.
  std::string note = {};
};

int lowest_bit(const Number& x) { return x.exponent + width_of(x.significand & (0 - x.significand)) - 1; }

bool has_bits(const Number& x) { return x.is_finite() && !x.is_zero(); }

/// The exponent of the last place that an event keeps.
int last_place(const Model& model, const Event& event) {
  if (event.step == Step::align)
    return event.after.is_zero() ? std::max(event.exponent, lead(event.before) + 1) : event.exponent;
  if (event.before == event.after || !has_bits(event.before) || !event.after.is_finite()) return no_exponent;
  if (event.after.is_zero()) return lead(event.before) + 1;
  const std::optional<Format> format = format_of_step(model, event.step);
  return format && !format->is_integer() ? tag(event.before, *format) - format->fraction_bits : no_exponent;
}

std::string change_of(const Event& event) {
  return event.before == event.after ? "" : concat(" -> ", decimal(event.after));
}

/// The terms as they enter, each marked with its own alignment, and then the sums in their order.
std::vector<BitRow> rows_of(const Model& model, const ExplainedBlock& block) {
  std::vector<BitRow> rows;
  std::map<Index, std::size_t> row_of_term;
  std::string factors;
  const auto add_row = [&](std::string label, const Event& event, const std::string& prefix = {}) {
    rows.push_back({std::move(label), event.before, last_place(model, event),
                    concat(prefix, decimal(event.before), change_of(event))});
  };
  for (const Event& event : block.events) {
    if (event.step == Step::block) {
      row_of_term[Event::addend] = rows.size();
      add_row("c", event);
    } else if (event.step == Step::operand_a) {
      factors = concat(decimal(event.after), " * ");
    } else if (event.step == Step::operand_b) {
      factors += concat(decimal(event.after), model.scaling ? " * scales = " : " = ");
    } else if (event.step == Step::product && event.k >= 0) {
      row_of_term[event.k] = rows.size();
      add_row(concat("k = ", event.k), event, factors);
    } else if (event.step == Step::align && event.k != Event::several) {
      BitRow& row = rows[row_of_term.at(event.k)];
      row.kept_to = std::max(row.kept_to, last_place(model, event));
      row.note += change_of(event);
    } else if (event.step == Step::align || event.step == Step::partial) {
      if (!event.before.is_zero() || !event.after.is_zero())
        add_row(event.before.is_zero() ? "padding" : "partial", event);
    } else if (event.step == Step::result) {
      rows.push_back({"sum", event.before, last_place(model, event), decimal(event.before)});
      rows.push_back({"result", event.after, no_exponent, decimal(event.after)});
    }
  }
  return rows;
}

/// The bits from 2^top down to 2^bottom, and one more column for the mark of a longer number.
std::string bits_of(const BitRow& row, int top, int bottom) {
  std::string text(static_cast<std::size_t>(top - bottom) + 2, ' ');
  const Number& x = row.value;
  if (!has_bits(x)) return text;
  for (int place = lead(x); place >= std::max(bottom, lowest_bit(x)); --place) {
    const bool one = ((x.significand >> (place - x.exponent)) & 1) != 0;
    text[static_cast<std::size_t>(top - place)] =
        place >= row.kept_to ? (one ? '1' : '0') : (one ? 'x' : '.');
  }
  if (lowest_bit(x) < bottom) text.back() = '>';
  return text;
}

}  // namespace

std::string draw_block(const Model& model, const ExplainedBlock& block) {
  const std::vector<BitRow> rows = rows_of(model, block);
  int top = no_exponent;
  int bottom = -no_exponent;
  std::size_t label_width = 0;
  for (const BitRow& row : rows) {
    label_width = std::max(label_width, row.label.size());
    if (!has_bits(row.value)) continue;
    top = std::max(top, lead(row.value));
    bottom = std::min(bottom, lowest_bit(row.value));
  }
  constexpr int most_columns = 64;
  if (top == no_exponent) top = bottom = 0;
  bottom = std::max(bottom, top - most_columns + 1);

  const std::string first = concat("2^", top);
  const std::string last = concat("2^", bottom);
  const int gap = top - bottom + 1 - static_cast<int>(first.size() + last.size());
  std::string text = concat(std::string(label_width + 5, ' '), first,
                            gap > 0 ? std::string(static_cast<std::size_t>(gap), ' ') + last : "", "\n");
  for (const BitRow& row : rows) {
    const char* sign = row.value.is_zero() || row.value.is_nan() ? " " : row.value.negative ? "-" : "+";
    text += concat("  ", row.label, std::string(label_width + 1 - row.label.size(), ' '), sign, " ",
                   bits_of(row, top, bottom), " ", row.note, "\n");
  }
  return text;
}

}  // namespace tcnum::detail
