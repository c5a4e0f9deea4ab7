// Everything in the tcnum::tcnum library.
#pragma once

#include "tcnum/accumulator.hpp"
#include "tcnum/catalog.hpp"
#include "tcnum/matmul.hpp"
#include "tcnum/presets.hpp"
#include "tcnum/profile.hpp"
#include "tcnum/progress.hpp"
#include "tcnum/quantize.hpp"
#include "tcnum/trace.hpp"
#include "tcnum/warnings.hpp"
