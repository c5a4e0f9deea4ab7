#include "hardware/ptx.hpp"

#include "model/traits.hpp"
#include "support/text.hpp"
#include "tcnum/device.hpp"

namespace tcnum {
namespace detail {
namespace {

constexpr std::array<std::string_view, role_count> role_names = {"a",       "metadata", "a_scale", "b",
                                                                 "b_scale", "c",        "d"};

/// wgmma reads B from shared memory in blocks of 8 columns by 16 bytes of k.
constexpr int core_matrix_bytes = 128;

/// A run of registers, "%a0" to "%a3".
struct RegisterArray {
  std::string name;
  int count = 0;
  int bytes = 4;

  std::string operator[](int i) const { return concat("%", name, i); }
  std::string type() const { return concat(".b", 8 * bytes); }
  std::string vector() const {
    std::string list;
    for (int i = 0; i < count; ++i) list += concat(i == 0 ? "" : ", ", (*this)[i]);
    return "{" + list + "}";
  }
};

RegisterArray registers_of(const Form& form, Role role) {
  // wmma's fragments of f16 operands hold some elements more than once.
  const bool is_redundant = form.family == PtxFamily::wmma && form.row.model.a == f16 && role < role_c;
  return {std::string(role_names[role]), is_redundant ? 8 : form.fragment(role).registers,
          form.fragment(role).register_bytes};
}

/// One kernel's text.
class Listing {
 public:
  Listing(std::string_view name, const std::vector<std::string>& parameters)
      : text_(concat("\n.visible .entry ", name, "(\n    .param ", join(parameters, ",\n    .param "),
                     ") {\n")) {
    line(".reg .b32 %thread");
    line("mov.u32 %thread, %tid.x");
  }

  template <class... Parts>
  void line(const Parts&... parts) {
    text_ += concat("  ", parts..., ";\n");
  }
  void label(std::string_view name) { text_ += concat(name, ":\n"); }

  void declare(const RegisterArray& registers) {
    line(".reg ", registers.type(), " %", registers.name, "<", registers.count, ">");
  }
  /// Register i lies `first + i * stride` bytes from `address`.
  void load(const RegisterArray& registers, std::string_view address, int stride, int first = 0) {
    declare(registers);
    for (int i = 0; i < registers.count; ++i)
      line("ld.global", registers.type(), " ", registers[i], ", [", address, "+", first + i * stride, "]");
  }
  void store(const RegisterArray& registers, std::string_view address, int stride, int first = 0) {
    for (int i = 0; i < registers.count; ++i)
      line("st.global", registers.type(), " [", address, "+", first + i * stride, "], ", registers[i]);
  }
  /// Declares `%name` as the global address that the parameter `name` holds.
  void pointer(std::string_view name) {
    line(".reg .b64 %", name);
    line("ld.param.u64 %", name, ", [", name, "]");
    line("cvta.to.global.u64 %", name, ", %", name);
  }
  void shared_memory(int bytes) {
    line(".shared .align ", core_matrix_bytes, " .b8 staged[", bytes, "]");
    line(".reg .b32 %staged, %slot");
    line("mov.u32 %staged, staged");
  }

  std::string finish() const { return text_ + "  ret;\n}\n"; }

 private:
  std::string text_;
};

/// Copies every warp's registers of B to each 8 columns in shared memory, and makes %descriptor point there.
void stage_b(Listing& out, const RegisterArray& b, int n) {
  const int column_bytes = b.count * core_matrix_bytes;
  out.shared_memory(column_bytes * n / 8);
  out.line("mad.lo.u32 %slot, %lane, 4, %staged");
  for (int i = 0; i < b.count * n / 8; ++i)
    out.line("st.shared.b32 [%slot+", i * core_matrix_bytes, "], ", b[i % b.count]);
  out.line("fence.proxy.async");
  out.line("bar.sync 0");
  // Three fields in units of 16 bytes: the address, the step along k, and the step along n.
  const Index steps = Index{core_matrix_bytes / 16} << 16 | Index{column_bytes / 16} << 32;
  out.line(".reg .b64 %descriptor");
  out.line("bfe.u32 %slot, %staged, 4, 14");
  out.line("cvt.u64.u32 %descriptor, %slot");
  out.line("or.b64 %descriptor, %descriptor, ", steps);
}

void declare_lane(Listing& out) {
  out.line(".reg .b32 %lane");
  out.line("rem.u32 %lane, %thread, ", warp_size);
}

/// wmma's own load of a tile, or for D its store.
void move_tile(Listing& out, const Form& form, Role role, std::string_view address) {
  const Instruction& row = form.row;
  const Format format = role == role_d   ? d_format(row.model.accumulation)
                        : role == role_c ? c_format(row.model.accumulation)
                                         : row.model.a;
  const std::string kind = concat(role_names[role], ".sync.aligned.", role == role_b ? "col" : "row", ".m",
                                  row.m, "n", row.n, "k", row.k, ".global.", ptx_type(format));
  const RegisterArray registers = registers_of(form, role);
  if (role == role_d) return out.line("wmma.store.", kind, " [", address, "], ", registers.vector());
  out.declare(registers);
  out.line("wmma.load.", kind, " ", registers.vector(), ", [", address, "]");
}

/// d = c + a * b, where wgmma's c is d. Every selector is 0.
void issue(Listing& out, const Form& form, const RegisterArray& d, const RegisterArray& c, int n) {
  const Model& model = form.row.model;
  const std::string start =
      concat(form.opcode(n), " ", d.vector(), ", ", registers_of(form, role_a).vector());
  const char* sparse = form.row.is_sparse() ? ", %metadata0, 0" : "";
  if (form.family == PtxFamily::wgmma) {
    // Add to d; then, where the form has the choice, negate neither operand and do not transpose B.
    const char* choices = model.a.is_integer() ? ", 1" : model.a.bytes() == 2 ? ", 1, 1, 1, 0" : ", 1, 1, 1";
    out.line(start, ", %descriptor", sparse, choices);
  } else {
    out.line(start, ", ", registers_of(form, role_b).vector(), ", ", c.vector(), sparse,
             model.scaling ? ", %a_scale0, {0, 0}, %b_scale0, {0, 0}" : "");
  }
}

/// Runs `issue_all` and, as wgmma is asynchronous, waits for it.
void complete(Listing& out, const Form& form, auto issue_all) {
  if (form.family == PtxFamily::wgmma) out.line("wgmma.fence.sync.aligned");
  issue_all();
  if (form.family != PtxFamily::wgmma) return;
  out.line("wgmma.commit_group.sync.aligned");
  out.line("wgmma.wait_group.sync.aligned 0");
}

/// Whether the compiler turns the instruction into several, most of which do not depend on c.
bool is_compiled(const Form& form) {
  const Summation& summation = form.row.model.summation;
  return std::holds_alternative<Interleaved>(summation) || std::holds_alternative<Sequential>(summation) ||
         std::holds_alternative<Pairwise>(summation) ||
         (form.capability >= 90 && form.layout.elements_per_byte == 2 && form.row.model.a.is_integer());
}

/// A kernel with the parameters of ptx.hpp, in which %zeros points to the thread's own first word.
Listing start_timing(std::string_view name) {
  Listing out(name, {".u64 zeros", ".u64 clocks", ".u32 rounds"});
  out.pointer("zeros");
  out.pointer("clocks");
  out.line("mad.wide.u32 %zeros, %thread, 8, %zeros");
  declare_lane(out);
  return out;
}

/// The timed loop. `results` are stored, or the compiler would drop their work.
std::string finish_timing(Listing& out, const std::vector<RegisterArray>& results, auto step) {
  out.line(".reg .b32 %rounds");
  out.line(".reg .b64 %before, %after");
  out.line(".reg .pred %more");
  out.line("ld.param.u32 %rounds, [rounds]");
  out.line("bar.sync 0");
  out.line("mov.u64 %before, %clock64");
  out.label("round");
  out.line(".pragma \"nounroll\"");
  for (int i = 0; i < steps_per_round; ++i) step();
  out.line("sub.u32 %rounds, %rounds, 1");
  out.line("setp.ne.u32 %more, %rounds, 0");
  out.line("@%more bra.uni round");
  out.line("mov.u64 %after, %clock64");
  out.line("mad.wide.u32 %clocks, %thread, 16, %clocks");
  out.line("st.global.v2.u64 [%clocks], {%before, %after}");
  int first = 0;
  for (const RegisterArray& each : results) {
    out.store(each, "%zeros", timing_stride, first);
    first += each.count * timing_stride;
  }
  return out.finish();
}

}  // namespace

PtxHeader header_of(const Form& form) {
  const Model& model = form.row.model;
  const bool narrow_mma = form.family != PtxFamily::wgmma && model.a.bytes() == 1 && !model.a.is_integer();
  const bool specific = form.family == PtxFamily::wgmma ||
                        form.row.name.find("kind::") != std::string::npos ||
                        (narrow_mma && form.row.is_sparse() && model.accumulation.format == f16);
  const bool has_finest_powers =
      model.scaling && model.scaling->format == ue8m0 && form.row.name.find("::4X") != std::string::npos;
  const int version = has_finest_powers                                  ? 91
                      : form.capability == 110 || form.capability == 88  ? 90
                      : form.capability == 103 || form.capability == 121 ? 88
                      : narrow_mma || form.capability >= 100             ? 87
                      : form.capability > 80                             ? 84
                      : form.capability == 80                            ? 71
                      : model.a == b1                                    ? 70
                                                                         : 65;
  return {version, concat("sm_", form.capability, specific ? "a" : "")};
}

std::string to_string(const PtxHeader& header) {
  return concat(".version ", header.version / 10, ".", header.version % 10, "\n.target ", header.target,
                "\n.address_size 64\n");
}

std::string run_kernel(const Form& form, std::string_view name) {
  std::vector<std::string> parameters;
  for (const std::string_view role : role_names) parameters.push_back(concat(".u64 ", role, "_at"));
  parameters.insert(parameters.end(), {".u32 rows", ".u32 columns"});
  Listing out(name, parameters);
  declare_lane(out);

  // Tiles are numbered by batch, row and column. %row and %column run on through the batches.
  out.line(".reg .b32 %rows, %columns, %tile, %batch, %row, %column");
  out.line("ld.param.u32 %rows, [rows]");
  out.line("ld.param.u32 %columns, [columns]");
  out.line("mov.u32 %tile, %ctaid.x");
  out.line("div.u32 %row, %tile, %columns");
  out.line("div.u32 %batch, %row, %rows");
  out.line("rem.u32 %column, %tile, %columns");
  out.line("mad.lo.u32 %column, %batch, %columns, %column");

  for (int i = 0; i < role_count; ++i) {
    const auto role = static_cast<Role>(i);
    const Fragment& fragment = form.fragment(role);
    if (fragment.registers == 0) continue;
    const std::string address = concat("%", role_names[role], "_at");
    const char* index = !varies_by_column(role) ? "%row" : !varies_by_row(role) ? "%column" : "%tile";
    out.pointer(address.substr(1));
    out.line("mad.wide.u32 ", address, ", ", index, ", ", fragment.bytes(), ", ", address);
    if (form.family == PtxFamily::wmma) {
      if (role != role_d) move_tile(out, form, role, address);
      continue;
    }
    out.line("mad.wide.u32 ", address, fragment.threads == warp_size ? ", %lane, " : ", %thread, ",
             fragment.register_bytes, ", ", address);
    if (role != role_d)
      out.load(registers_of(form, role), address, fragment.threads * fragment.register_bytes);
  }

  const RegisterArray c = registers_of(form, role_c);
  const RegisterArray d = form.family == PtxFamily::wgmma ? c : registers_of(form, role_d);
  if (form.family == PtxFamily::wgmma) {
    stage_b(out, registers_of(form, role_b), form.row.n);
  } else {
    out.declare(d);
  }
  complete(out, form, [&] { issue(out, form, d, c, form.row.n); });
  if (form.family == PtxFamily::wmma) {
    move_tile(out, form, role_d, "%d_at");
  } else {
    out.store(d, "%d_at", form.threads() * d.bytes);
  }
  return out.finish();
}

std::string timing_kernel(const Form& form, std::string_view name, int in_flight, int n) {
  Listing out = start_timing(name);
  int first = 0;
  const auto load_zeros = [&](const RegisterArray& registers) {
    out.load(registers, "%zeros", timing_stride, first);
    first += registers.count * timing_stride;
  };
  std::vector<RegisterArray> results(in_flight, registers_of(form, role_c));
  for (int i = 0; i < in_flight; ++i) {
    results[i].name = concat("d", i, "_");
    results[i].count *= n / form.row.n;
    load_zeros(results[i]);
  }
  for (const Role role : {role_a, role_metadata, role_a_scale, role_b, role_b_scale}) {
    if (form.fragment(role).registers > 0) load_zeros(registers_of(form, role));
  }
  load_zeros({"zero", 1});
  if (form.row.is_sparse()) out.line("or.b32 %metadata0, %metadata0, 0x44444444");
  if (form.family == PtxFamily::wgmma) stage_b(out, registers_of(form, role_b), n);

  // Adding a zero that the compiler cannot see keeps it from lifting most of the work out of the loop.
  const auto renew_operands = [&] {
    for (const RegisterArray& operand : {registers_of(form, role_a), registers_of(form, role_b)}) {
      for (int i = 0; i < operand.count; ++i) out.line("add.u32 ", operand[i], ", ", operand[i], ", %zero0");
    }
  };
  return finish_timing(out, results, [&] {
    complete(out, form, [&] {
      for (const RegisterArray& d : results) {
        if (is_compiled(form)) renew_operands();
        issue(out, form, d, d, n);
      }
    });
  });
}

std::string ldmatrix_kernel(int matrices, std::string_view name, int in_flight) {
  constexpr int row_bytes = 16;
  constexpr int chain_bytes = warp_size * row_bytes;
  Listing out = start_timing(name);
  out.shared_memory(in_flight * chain_bytes);
  out.line("mad.lo.u32 %slot, %lane, 4, %staged");
  // Each lane names a row, and receives the word at its own place in the first matrix. That word holds the
  // address of the lane's row, so that each load gives the next one its address.
  std::vector<RegisterArray> results;
  for (int i = 0; i < in_flight; ++i) {
    const RegisterArray& d = results.emplace_back(RegisterArray{concat("d", i, "_"), matrices});
    out.declare(d);
    out.line("mad.lo.u32 ", d[0], ", %lane, ", row_bytes, ", %staged");
    out.line("add.u32 ", d[0], ", ", d[0], ", ", i * chain_bytes);
    out.line("st.shared.b32 [%slot+", i * chain_bytes, "], ", d[0]);
  }
  return finish_timing(out, results, [&] {
    for (const RegisterArray& d : results)
      out.line("ldmatrix.sync.aligned.m8n8.x", matrices, ".shared.b16 ", d.vector(), ", [", d[0], "]");
  });
}

}  // namespace detail

std::string to_ptx(const Instruction& instruction) {
  const detail::Form form(instruction);
  return to_string(detail::header_of(form)) + detail::run_kernel(form, "run");
}

}  // namespace tcnum
