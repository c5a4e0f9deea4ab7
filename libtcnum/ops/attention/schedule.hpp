#pragma once

#include "model/field_table.hpp"
#include "tcnum/attention.hpp"

namespace tcnum::detail {

const FieldTable<AttentionSchedule>& attention_table();

}  // namespace tcnum::detail
