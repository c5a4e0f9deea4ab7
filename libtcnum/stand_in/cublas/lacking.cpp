// Every other function of cuBLAS. NVIDIA's own must never be handed one of the stand-in's handles.
#include "stand_in/cublas/status.hpp"

namespace tcnum::detail::cublas {
namespace {

[[gnu::noinline]] Status lack(const char* symbol) {
  stand_in::report_lack(routine_of(symbol));
  return Status::not_supported;
}

[[gnu::noinline]] Status lack_legacy(const char* symbol) {
  stand_in::report_failure(
      concat("the program calls ", symbol, " of cublas.h, which is not emulated; use cublas_v2.h"));
  return Status::not_supported;
}

}  // namespace

// clang-format off
// These say under which symbols a function goes.
#define ONE(name) TCNUM_ENTRY Status cublas##name() { return lack(__func__); }
#define OLD(name) TCNUM_ENTRY Status cublas##name() { return lack_legacy(__func__); }
#define WIDE(name) ONE(name) ONE(name##_64)
#define BLAS(name) ONE(name) WIDE(name##_v2)
#define XT(name) ONE(Xt##name)
#define LT(name) ONE(Lt##name)

// And these, for which types.
#define SD(FORM, name) FORM(S##name) FORM(D##name)
#define CZ(FORM, name) FORM(C##name) FORM(Z##name)
#define ALL(FORM, name) SD(FORM, name) CZ(FORM, name)

// Level 1.
SD(BLAS, asum) BLAS(Scasum) BLAS(Dzasum) BLAS(Csrot) BLAS(Zdrot)
ALL(BLAS, rot) ALL(BLAS, rotg) SD(BLAS, rotm) SD(BLAS, rotmg)
BLAS(Isamax) BLAS(Idamax) BLAS(Icamax) BLAS(Izamax) BLAS(Isamin) BLAS(Idamin) BLAS(Icamin) BLAS(Izamin)
WIDE(AsumEx) WIDE(AxpyEx) WIDE(CopyEx) WIDE(DotEx) WIDE(DotcEx) WIDE(IamaxEx) WIDE(IaminEx) WIDE(Nrm2Ex)
WIDE(RotEx) ONE(RotgEx) WIDE(RotmEx) ONE(RotmgEx) WIDE(ScalEx) WIDE(SwapEx)

// Level 2.
ALL(BLAS, gbmv) SD(BLAS, ger) CZ(BLAS, gerc) CZ(BLAS, geru)
SD(BLAS, sbmv) SD(BLAS, spmv) SD(BLAS, spr) SD(BLAS, spr2) ALL(BLAS, symv) ALL(BLAS, syr) ALL(BLAS, syr2)
CZ(BLAS, hbmv) CZ(BLAS, hemv) CZ(BLAS, her) CZ(BLAS, her2) CZ(BLAS, hpmv) CZ(BLAS, hpr) CZ(BLAS, hpr2)
ALL(BLAS, tbmv) ALL(BLAS, tbsv) ALL(BLAS, tpmv) ALL(BLAS, tpsv) ALL(BLAS, trmv) ALL(BLAS, trsv)
#define GEMVS(types) WIDE(types##gemvBatched) WIDE(types##gemvStridedBatched)
GEMVS(S) GEMVS(D) GEMVS(C) GEMVS(Z) GEMVS(HSH) GEMVS(HSS) GEMVS(TSS) GEMVS(TST)

// Level 3, and what goes beyond the BLAS.
CZ(WIDE, gemm3m) WIDE(Cgemm3mBatched) WIDE(Cgemm3mEx) WIDE(Cgemm3mStridedBatched) ONE(Uint8gemmBias)
SD(WIDE, gemmGroupedBatched) WIDE(GemmGroupedBatchedEx)
ALL(WIDE, syrkx) CZ(WIDE, herkx) WIDE(CsyrkEx) WIDE(Csyrk3mEx) WIDE(CherkEx) WIDE(Cherk3mEx)
ALL(WIDE, dgmm) ALL(WIDE, trsmBatched) ALL(ONE, tpttr) ALL(ONE, trttp)
ALL(ONE, gelsBatched) ALL(ONE, geqrfBatched) ALL(ONE, getrfBatched) ALL(ONE, getriBatched)
ALL(ONE, getrsBatched) ALL(ONE, matinvBatched)
ONE(GetLoggerCallback) ONE(Xerbla)

// The interface without handles, where the one with them is emulated.
OLD(Init) OLD(Shutdown) OLD(Alloc) OLD(Free) OLD(GetError) OLD(GetVersion) OLD(SetKernelStream)
ALL(OLD, axpy) ALL(OLD, copy) ALL(OLD, scal) ALL(OLD, swap) OLD(Csscal) OLD(Zdscal)
SD(OLD, dot) CZ(OLD, dotc) CZ(OLD, dotu) SD(OLD, nrm2) OLD(Scnrm2) OLD(Dznrm2) ALL(OLD, gemv)
ALL(OLD, gemm) ALL(OLD, symm) ALL(OLD, syrk) ALL(OLD, syr2k) ALL(OLD, trmm) ALL(OLD, trsm)
CZ(OLD, hemm) CZ(OLD, herk) CZ(OLD, her2k)

// cublasXt, which spreads a call over several GPUs.
XT(Create) XT(Destroy) XT(DeviceSelect) XT(GetBlockDim) XT(GetNumBoards) XT(GetPinningMemMode) XT(MaxBoards)
XT(SetBlockDim) XT(SetCpuRatio) XT(SetCpuRoutine) XT(SetPinningMemMode)
ALL(XT, gemm) ALL(XT, spmm) ALL(XT, symm) ALL(XT, syrk) ALL(XT, syr2k) ALL(XT, syrkx) ALL(XT, trmm)
ALL(XT, trsm) CZ(XT, hemm) CZ(XT, herk) CZ(XT, her2k) CZ(XT, herkx)

// cublasLt's transforms, and what it tells of its own kernels.
LT(MatrixTransform) LT(MatrixTransformDescCreate) LT(MatrixTransformDescDestroy)
LT(MatrixTransformDescGetAttribute) LT(MatrixTransformDescInit_internal) LT(MatrixTransformDescSetAttribute)
LT(MatmulAlgoCapGetAttribute) LT(MatmulAlgoConfigGetAttribute) LT(MatmulAlgoGetIds)
LT(HeuristicsCacheGetCapacity)

#undef ONE
#undef OLD
#undef WIDE
#undef BLAS
#undef XT
#undef LT
#undef SD
#undef CZ
#undef ALL
#undef GEMVS
// clang-format on

}  // namespace tcnum::detail::cublas
