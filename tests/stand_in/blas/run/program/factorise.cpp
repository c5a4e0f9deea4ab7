// Factorises one matrix with the LAPACK routine that is named, and writes the factors' bytes.
#include <cstdio>
#include <string_view>
#include <vector>

extern "C" {
void sgetrf_(const int* m, const int* n, float* a, const int* lda, int* pivots, int* info);
void dgetrf_(const int* m, const int* n, double* a, const int* lda, int* pivots, int* info);
void spotrf_(const char* uplo, const int* n, float* a, const int* lda, int* info, std::size_t uplo_length);
void sgeqrf_(const int* m, const int* n, float* a, const int* lda, float* tau, float* work, const int* size,
             int* info);
}

int main(int argc, char** argv) {
  const int n = 256;
  const int size = n * n;
  std::vector<float> a(size);
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j)
      a[i * n + j] = (i == j ? 20.0F : 0.0F) + static_cast<float>((i * j + i + j) % 509 - 254) / 999;
  }
  std::vector<float> tau(n);
  std::vector<float> work(size);
  std::vector<int> pivots(n);
  int info = -1;
  const std::string_view routine = argc > 1 ? argv[1] : "";
  if (routine == "sgetrf") sgetrf_(&n, &n, a.data(), &n, pivots.data(), &info);
  if (std::vector<double> wide(a.begin(), a.end()); routine == "dgetrf")
    dgetrf_(&n, &n, wide.data(), &n, pivots.data(), &info);
  if (routine == "spotrf") spotrf_("L", &n, a.data(), &n, &info, 1);
  if (routine == "sgeqrf") sgeqrf_(&n, &n, a.data(), &n, tau.data(), work.data(), &size, &info);
  return info == 0 && std::fwrite(a.data(), sizeof(float), a.size(), stdout) == a.size() ? 0 : 1;
}
