#include "ops/gemm/cuda/backend.hpp"

#include "ops/gemm/cuda/steps.hpp"
#include "plan/bind.hpp"
#include "plan/tiles.hpp"
#include "support/float_environment.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"

namespace tcnum::detail::cuda {
namespace {

void require_fused(const Unit& unit) {
  if (std::holds_alternative<Fused>(unit.model.summation)) return;
  fail("the CUDA back end takes fused models only, and this one's summation is ", unit.model.summation,
       "; run it on the CPU, with the back end auto");
}

/// Copies what the steps read to the device, and takes the memory that they will need.
StepsJob prepare_steps(Session& session, const Problem& problem, Index slab_size,
                       const MutableMatrixView& d) {
  const auto values = [&](const std::optional<MatrixView>& view) {
    return view ? std::optional(ValueView{session.to_device(*view)}) : std::nullopt;
  };
  const auto scales = [&](std::optional<BlockScales> placed) {
    if (placed) placed->view = session.to_device(placed->view);
    return placed;
  };
  session.load(steps_image);
  return {problem.plan.constants,
          values(problem.chain_c ? problem.chain_c->view : problem.epilogue.c),
          values(problem.epilogue.bias),
          scales(problem.a_scale),
          scales(problem.b_scale),
          d,
          session.allocate<double>(problem.plan.depth * slab_size)};
}

/// The steps between two chains share a launch.
void run_plan(const Session& session, const DeviceEngine& engine, const Plan& plan, StepsJob job) {
  const auto launch = [&] {
    if (job.count > 0) session.for_each(job.slab.size(), job);
    job.count = 0;
  };
  for (const PlanStep& step : plan.steps) {
    if (step.action == Action::chain || job.count == StepsJob::capacity) launch();
    if (step.action == Action::chain) {
      engine.run(job.slab, step.segment, job.stack + step.level * job.slab.size());
    } else {
      job.carriers[job.count] = Carrier(step.format);
      job.steps[job.count++] = step;
    }
  }
  launch();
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
  if (unit.model.scaling) check_block_scales(unit, given);
  if (!unit.is_sparse()) return;
  MatrixView& read_by_binding = given.a_index ? *operands_.a_index : operands_.a;
  pattern_ = session.to_host(read_by_binding);
  // A batch stride of 0 keys stochastic conversion differently, so it must survive the copy.
  const bool repeats = read_by_binding.strides.batch == 0;
  read_by_binding = pattern_;
  if (repeats) read_by_binding.strides.batch = 0;
}

Report run(const Problem& problem, const Execution& execution, const MutableMatrixView& d,
           const Limits& limits, Delivery delivery) {
  require_fused(problem.inputs.unit);
  const FloatEnvironment environment;
  Session session(execution.cuda);
  Report report{Backend::cuda, session.device().name()};
  const Shape& shape = problem.shape;
  if (shape.size() == 0) return report;

  const auto progress = progress_or_scope(execution.progress);
  double products_done = 0;
  const auto on_pass = [&](Index products) {
    if (!progress) return;
    session.device().synchronize(session.stream());
    products_done += static_cast<double>(products);
    if (!progress(products_done / (static_cast<double>(shape.size()) * static_cast<double>(problem.k))))
      throw Cancelled();
  };
  const DeviceEngine engine(session, problem.inputs, shape, problem.order, limits, on_pass);
  const MutableMatrixView workspace =
      delivery == Delivery::direct ? session.workspace_for(d) : session.copy_of(d);
  StepsJob job = prepare_steps(session, problem, engine.slab_shape().size(), workspace);

  Event start(session.device());
  Event stop(session.device());
  start.record(session.stream());
  const Tiles slabs(shape, engine.slab_shape());
  for (Index n = 0; n < slabs.count(); ++n) {
    job.slab = {slabs[n].origin, slabs[n].shape};
    run_plan(session, engine, problem.plan, job);
  }
  stop.record(session.stream());

  session.deliver(workspace, d);
  report.reference_blocks = engine.marked_blocks();
  report.kernel_seconds = stop.seconds_since(start);
  return report;
}

}  // namespace tcnum::detail::cuda
