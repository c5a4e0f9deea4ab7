#include "gemm/cuda/backend.hpp"

#include "format/float_environment.hpp"
#include "format/text.hpp"
#include "gemm/bind.hpp"
#include "gemm/cuda/slab_runner.hpp"

namespace tcnum::detail::cuda {
namespace {

void require_fused(const Unit& unit) {
  if (std::holds_alternative<Fused>(unit.model.summation)) return;
  fail("the CUDA back end takes fused models only, and this one's summation is ", unit.model.summation,
       "; run it on the CPU, with the back end auto");
}

}  // namespace

bool is_wanted(const Execution& execution) {
  if (!execution.cuda.device_memory) return execution.backend == Backend::cuda;
  if (execution.backend == Backend::cuda || execution.backend == Backend::automatic) return true;
  fail("the operands are in device memory, which the back end ", execution.backend, " cannot read; use cuda");
}

BindableOperands::BindableOperands(const Unit& unit, const Operands& given, const Execution& execution,
                                   const std::optional<MutableMatrixView>& d)
    : operands_(given) {
  if (!is_wanted(execution) || !execution.cuda.device_memory) return;
  validate(unit);
  require_fused(unit);
  const Shape shape = check_shapes(unit, given);
  if (d) check_destination(*d, shape, d->format);
  const Session session(execution.cuda);
  session.check_on_device("A", given.a);
  session.check_on_device("B", given.b);
  for (const auto& [name, view] :
       {std::pair{"C", given.c}, std::pair{"a_index", given.a_index}, std::pair{"a_scale", given.a_scale},
        std::pair{"b_scale", given.b_scale}, std::pair{"the bias", given.bias}}) {
    if (view) session.check_on_device(name, *view);
  }
  if (d) session.check_on_device("D", *d);
  if (!unit.is_sparse()) return;
  MatrixView& read_by_binding = given.a_index ? *operands_.a_index : operands_.a;
  pattern_ = session.to_host(read_by_binding);
  // A batch stride of 0 keys stochastic conversion differently, so it must survive the copy.
  const bool repeats = read_by_binding.strides.batch == 0;
  read_by_binding = pattern_;
  if (repeats) read_by_binding.strides.batch = 0;
}

Report run(const Problem& problem, const Execution& execution, const MutableMatrixView& d,
           const Limits& limits) {
  require_fused(problem.inputs.unit);
  const FloatEnvironment environment;
  Session session(execution.cuda);
  Report report{Backend::cuda, session.device().name()};
  const Shape& shape = problem.shape;
  if (shape.size() == 0) return report;

  double products_done = 0;
  const auto on_pass = [&](Index products) {
    if (!execution.progress) return;
    session.device().synchronize(session.stream());
    products_done += static_cast<double>(products);
    if (!execution.progress(products_done /
                            (static_cast<double>(shape.size()) * static_cast<double>(problem.k))))
      throw Cancelled();
  };
  const DeviceEngine engine(session, problem.inputs, shape, problem.plan, limits, on_pass);
  const MutableMatrixView workspace = session.workspace_for(d);
  const SlabRunner runner(session, problem, engine, workspace);

  Event start(session.device());
  Event stop(session.device());
  start.record(session.stream());
  const Shape& most = engine.slab_shape();
  const Shape slabs{divide_up(shape.batches, most.batches), divide_up(shape.rows, most.rows),
                    divide_up(shape.columns, most.columns)};
  for_each_position(slabs, [&](const Position& place) {
    const Position origin{place.batch * most.batches, place.row * most.rows, place.column * most.columns};
    runner.run(
        {origin,
         {std::min(most.batches, shape.batches - origin.batch), std::min(most.rows, shape.rows - origin.row),
          std::min(most.columns, shape.columns - origin.column)}});
  });
  stop.record(session.stream());

  session.deliver(workspace, d);
  report.reference_blocks = engine.marked_blocks();
  report.kernel_seconds = stop.seconds_since(start);
  return report;
}

}  // namespace tcnum::detail::cuda
