// Everything in the tcnum::tcnum library but wmma.hpp, which declares some of CUDA's names.
#pragma once

#include "tcnum/accumulator.hpp"
#include "tcnum/attention.hpp"
#include "tcnum/catalog.hpp"
#include "tcnum/complex.hpp"
#include "tcnum/convolution.hpp"
#include "tcnum/matmul.hpp"
#include "tcnum/operations.hpp"
#include "tcnum/profile.hpp"
#include "tcnum/progress.hpp"
#include "tcnum/quantize.hpp"
#include "tcnum/random.hpp"
#include "tcnum/registers.hpp"
#include "tcnum/request.hpp"
#include "tcnum/rounding.hpp"
#include "tcnum/sfu.hpp"
#include "tcnum/trace.hpp"
