#include "ops/gemm/cuda/backend.hpp"

#include "ops/gemm/cuda/steps.hpp"
#include "plan/bind.hpp"
#include "plan/tiles.hpp"
#include "support/float_environment.hpp"

namespace tcnum::detail::cuda {
namespace {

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
  return {problem.plan.constants,
          values(problem.chain_c ? problem.chain_c->view : problem.epilogue.c),
          values(problem.epilogue.bias),
          scales(problem.a_scale),
          scales(problem.b_scale),
          d,
          session.allocate<double>(problem.plan.depth * slab_size)};
}

/// Chains that each start from zero, and are added to the same value in f32. The engine runs them as one.
struct PromotedChains {
  /// A longer chain gains nothing, and would stretch a pass.
  static constexpr Index longest = 1024;

  /// Takes as many from the start of `steps` as follow each other in k.
  explicit PromotedChains(std::span<const PlanStep> steps) {
    for (; steps.size() >= 3 && is_promotion(steps); steps = steps.subspan(3), step_count += 3) {
      const Segment& next = steps[1].segment;
      if (step_count == 0) {
        segment = {next.begin, 0, 0};
        length = next.padded;
        level = steps[2].level;
      }
      const bool follows = steps[2].level == level && next.begin == segment.begin + segment.padded &&
                           segment.length == segment.padded && segment.padded % length == 0;
      if (!follows || next.padded > length) return;
      segment.length += next.length;
      segment.padded += next.padded;
    }
  }

  static bool is_promotion(std::span<const PlanStep> steps) {
    return steps[0].action == Action::start && steps[0].x.value != Scaled::Value::c &&
           steps[1].action == Action::chain && steps[1].segment.padded > 0 &&
           steps[1].segment.padded <= longest && steps[2].action == Action::add && steps[2].format == f32;
  }

  std::size_t step_count = 0;
  Segment segment;
  Index length = 0;  ///< Of a chain.
  int level = 0;
};

/// The steps between two chains share a launch.
void run_plan(const Session& session, DeviceEngine& engine, const DeviceInputs& inputs, const Plan& plan,
              StepsJob job) {
  const auto launch = [&] {
    if (job.count > 0) session.for_each(job.slab.size(), job);
    job.count = 0;
  };
  const auto run_chains = [&](const Segment& segment, int level, Index promote_every) {
    launch();
    engine.run(inputs, job.slab, segment,
               Accumulators::dense(job.stack + level * job.slab.size(), job.slab.shape), promote_every);
  };
  for (std::span<const PlanStep> steps = plan.steps; !steps.empty();) {
    const PlanStep& step = steps.front();
    const PromotedChains promoted(steps);
    if (promoted.step_count > 0) {
      run_chains(promoted.segment, promoted.level, promoted.length);
    } else if (step.action == Action::chain) {
      run_chains(step.segment, step.level, 0);
    } else {
      if (job.count == StepsJob::capacity) launch();
      job.carriers[job.count] = Carrier(step.format);
      job.steps[job.count++] = step;
    }
    steps = steps.subspan(std::max<std::size_t>(promoted.step_count, 1));
  }
  launch();
}

}  // namespace

BindableOperands::BindableOperands(const Unit& unit, const Operands& given, const Execution& execution,
                                   const std::optional<MutableMatrixView>& d)
    : operands_(given) {
  if (!is_wanted(execution) || !execution.cuda.device_memory) return;
  validate(unit);
  require_kernels(unit);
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
  require_kernels(problem.inputs.unit);
  const FloatEnvironment environment;
  Session session(execution.cuda);
  Report report{Backend::cuda, session.device().name()};
  const Shape& shape = problem.shape;
  if (shape.size() == 0) return report;

  const bool waits = session.waits_for(d);
  const DeviceInputs inputs = inputs_on_device(session, problem.inputs);
  DeviceEngine engine(session, inputs.unit, waits, execution.progress,
                      static_cast<double>(shape.size()) * static_cast<double>(problem.k), limits);
  const MutableMatrixView workspace =
      delivery == Delivery::direct ? session.workspace_for(d) : session.copy_of(d);
  const Shape slab = choose_slab(shape, limits);
  StepsJob job = prepare_steps(session, problem, slab.size(), workspace);

  std::vector<Event> moments;
  if (waits) moments.emplace_back(session.device()).record(session.stream());
  const Tiles slabs(shape, slab);
  for (Index n = 0; n < slabs.count(); ++n) {
    job.slab = {slabs[n].origin, slabs[n].shape};
    run_plan(session, engine, inputs, problem.plan, job);
  }
  if (waits) moments.emplace_back(session.device()).record(session.stream());

  session.deliver(workspace, d);
  report.reference_blocks = engine.marked_blocks();
  if (waits) report.kernel_seconds = moments[1].seconds_since(moments[0]);
  return report;
}

}  // namespace tcnum::detail::cuda
