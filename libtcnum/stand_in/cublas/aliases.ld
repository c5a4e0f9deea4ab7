/* Functions of cuBLAS that another one serves. */

/* These change no result. */
cublasLtDisableCpuInstructionsSetMask = cublasLoggerConfigure;
cublasLtHeuristicsCacheSetCapacity = cublasLoggerConfigure;
cublasLtLoggerForceDisable = cublasLoggerConfigure;
cublasLtLoggerOpenFile = cublasLoggerConfigure;
cublasLtLoggerSetCallback = cublasLoggerConfigure;
cublasLtLoggerSetFile = cublasLoggerConfigure;
cublasLtLoggerSetLevel = cublasLoggerConfigure;
cublasLtLoggerSetMask = cublasLoggerConfigure;
cublasSetLoggerCallback = cublasLoggerConfigure;

/* cublasLt has its own names for these. */
cublasLtCreate = cublasCreate_v2;
cublasLtDestroy = cublasDestroy_v2;
cublasLtGetCudartVersion = cublasGetCudartVersion;
cublasLtGetProperty = cublasGetProperty;
cublasLtGetStatusName = cublasGetStatusName;
cublasLtGetStatusString = cublasGetStatusString;
