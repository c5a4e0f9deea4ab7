// A conversion as a user asks for it. The command, C and Python all settle one here.
#pragma once

#include <vector>

#include "tcnum/request.hpp"

namespace TCNUM_EXPORT tcnum {

const FieldTable<Conversion>& field_table(const Conversion*);

struct ResolvedConversion {
  Conversion how;
  std::vector<Note> notes;  ///< Of the fields that have no effect.
};

/// The conversion to `to` that has these fields. A stochastic one that was given no seed gets a fresh one.
ResolvedConversion resolve(const Changes<Conversion>& given, const Format& to = f32);

}  // namespace tcnum
